// One photograph: zooming, panning, and dragging its outlines. Positions are in the photograph's own pixels.

import { angleOf, centreOf, distance, extentOf, moved, pointAt, pulled, scaled } from "./geometry.js";
import { all } from "./page.js";
import { Placement } from "./placing.js";

// The close-up is this many discs wide.
const DISCS_ACROSS = 2.1;
// The narrowest and the widest view, as shares of the photograph's width.
const CLOSEST = 0.02;
const FARTHEST = 1.5;
// An outline has a handle at each clock hour.
const HOURS = Array.from({ length: 12 }, (_, hour) => (hour * Math.PI) / 6);
// How far round an outline a pull is felt, in radians.
const REACH = 0.5;
// A click that slips by less than this, in the screen's pixels, is not a correction.
const SHORTEST_DRAG = 4;

const dots = (points) => points.map((point) => `M${point}h0`).join("");

/** Reads the outlines that the server drew into an SVG, as `{disc, cup}`. An absent outline has no points. */
export function outlinesIn(svg) {
  const pointsOf = (group) => [...group.querySelector(".line").points].map(({ x, y }) => [x, y]);
  return Object.fromEntries(all(".outline", svg).map((group) => [group.dataset.outline, pointsOf(group)]));
}

export class Viewer {
  /**
   * `onStart` is called before each correction, and `onChange` with the outlines as it goes.
   * `onPlacing` is called when the placing of new outlines begins or ends.
   */
  constructor(svg, { onStart, onChange, onPlacing }) {
    Object.assign(this, { svg, onStart, onChange, onPlacing });
    this.size = [Number(svg.dataset.width), Number(svg.dataset.height)];
    this.hour = 0; // the handle that the arrow keys move
    this.pointers = new Map(); // the latest event of each finger or mouse that is down
    this.grip = null; // the outline that is being dragged
    this.placement = null;
    this.draw(outlinesIn(svg));
    svg.addEventListener("pointerdown", (event) => this.press(event));
    svg.addEventListener("pointermove", (event) => this.move(event));
    svg.addEventListener("lostpointercapture", (event) => this.release(event));
    svg.addEventListener("keydown", (event) => (this.placement ? this.placement.pressKey(event) : this.nudge(event)));
    svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.2)), this.pointOf(event));
    });
  }

  /** Whether the reader is in the middle of drawing, so that the outlines must not be redrawn under their hand. */
  get isInUse() {
    return Boolean(this.grip || this.placement);
  }

  /** Resolves to whether the picture could be shown. */
  load() {
    const image = this.svg.querySelector("image");
    this.loaded ??= new Promise((resolve) => {
      image.addEventListener("load", () => resolve(true));
      image.addEventListener("error", () => resolve(false));
      image.setAttribute("href", image.dataset.href);
    });
    return this.loaded;
  }

  draw(outlines) {
    this.outlines = outlines;
    for (const group of all(".outline", this.svg)) {
      const points = outlines[group.dataset.outline];
      const handles = points.length ? HOURS.map((angle) => pointAt(points, angle)) : [];
      for (const polygon of all("polygon", group)) polygon.setAttribute("points", points.join(" "));
      group.querySelector(".handles").setAttribute("d", dots(handles));
      group.querySelector(".chosen").setAttribute("d", dots(handles.slice(this.hour, this.hour + 1)));
      group.toggleAttribute("hidden", !points.length);
    }
  }

  /** Replaces the disc, the cup or both. */
  correct(changed) {
    this.draw({ ...this.outlines, ...changed });
    this.onChange(this.outlines);
  }

  removeCup() {
    this.onStart();
    this.correct({ cup: [] });
  }

  /** Asks the reader to place the outlines that the photograph lacks. */
  placeMissing() {
    const missing = ["disc", "cup"].filter((name) => !this.outlines[name].length);
    this.placement = new Placement(this, missing, (outlines) => {
      this.placement = null;
      if (outlines) {
        this.onStart();
        this.correct(outlines);
      }
      this.onPlacing();
    });
    this.onPlacing();
  }

  /** Shows the whole photograph, or else a close-up of its disc. */
  frame(whole) {
    const disc = this.outlines.disc;
    if (whole || !disc.length) this.show(this.size.map((side) => side / 2), this.size);
    else this.show(centreOf(disc), Array(2).fill(DISCS_ACROSS * Math.max(extentOf(disc, 0), extentOf(disc, 1))));
  }

  show(centre, span) {
    this.centre = centre.map((value, axis) => Math.min(Math.max(value, 0), this.size[axis]));
    this.span = span;
    this.svg.setAttribute("viewBox", [...this.centre.map((value, axis) => value - span[axis] / 2), ...span].join(" "));
  }

  /** Multiplies the view's width, so a factor under 1 zooms in. */
  zoom(factor, about = this.centre) {
    const share = (this.span[0] * factor) / this.size[0];
    if ((factor < 1 && share < CLOSEST) || (factor > 1 && share > FARTHEST)) return;
    this.show(scaled(this.centre, about, factor), this.span.map((side) => side * factor));
  }

  /** Gives the point of the photograph that lies under a pointer. */
  pointOf({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  press(event) {
    if (event.button !== 0) return;
    this.svg.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    this.grip = null;
    // A second finger turns the gesture into a pinch.
    this.pressed = this.pointers.size === 1 ? event : null;
    this.placement?.showGuide(null);
    if (!this.pressed || this.placement || !event.target.closest(".outline")) return;
    // Where the rim is thin both outlines are under the pointer, so take the nearer.
    const from = this.pointOf(event);
    const gap = (name) => Math.min(...this.outlines[name].map((point) => distance(point, from)));
    this.grip = { name: gap("cup") <= gap("disc") ? "cup" : "disc", from, outlines: this.outlines, hasMoved: false };
  }

  move(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    if (this.placement && this.pressed) return this.placement.drag(this.pressed, event);
    if (this.grip) return this.drag(event);
    const [from, to] = [this.pointOf(before), this.pointOf(event)];
    const otherFinger = [...this.pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    const pivot = otherFinger && this.pointOf(otherFinger);
    if (pivot) this.zoom(distance(from, pivot) / distance(to, pivot), pivot);
    else this.show(this.centre.map((value, axis) => value + from[axis] - to[axis]), this.span);
  }

  /** Pulls the part of the outline that is held. With Shift it moves the whole outline, and a disc takes its cup along. */
  drag(event) {
    const { name, from, outlines, hasMoved } = this.grip;
    if (!hasMoved && distance([event.x, event.y], [this.pressed.x, this.pressed.y]) < SHORTEST_DRAG) return;
    if (!hasMoved) this.onStart();
    this.grip.hasMoved = true;
    const offset = this.pointOf(event).map((value, axis) => value - from[axis]);
    if (event.shiftKey) return this.correct({ ...outlines, cup: moved(outlines.cup, offset), [name]: moved(outlines[name], offset) });
    const angle = angleOf(from, centreOf(outlines[name]));
    const outwards = offset[0] * Math.sin(angle) - offset[1] * Math.cos(angle);
    this.correct({ ...outlines, [name]: pulled(outlines[name], angle, outwards, REACH) });
  }

  release(event) {
    const hasCorrected = this.grip?.hasMoved;
    this.pointers.delete(event.pointerId);
    this.grip = null;
    if (hasCorrected) this.onChange(this.outlines);
    this.placement?.placeGuide();
  }

  /** Left and right choose a handle. Up and down move it by a hundredth of the disc's height. */
  nudge(event) {
    const name = event.target.dataset.outline;
    const [turn, push] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
    if (!name || turn === undefined) return;
    event.preventDefault();
    this.hour = (this.hour + turn + HOURS.length) % HOURS.length;
    if (!push) return this.draw(this.outlines);
    const outwards = (push * extentOf(this.outlines.disc, 1)) / 100;
    this.onStart();
    this.correct({ [name]: pulled(this.outlines[name], HOURS[this.hour], outwards, event.shiftKey ? Infinity : REACH) });
  }
}
