// One photograph: zooming, panning, and dragging its outlines. Everything is in the photograph's own pixels.

import { all } from "./page.js";

const DISCS_ACROSS = 2.1;
const HANDLES = 12;
// How far round an outline a pull is felt: the standard deviation, in radians.
const REACH = 0.5;

const centreOf = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const extentOf = (points, axis) => Math.max(...points.map((p) => p[axis])) - Math.min(...points.map((p) => p[axis]));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const angleOf = (point, centre) => Math.atan2(point[0] - centre[0], centre[1] - point[1]);
const between = (a, b) => Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));
const scaled = (point, centre, by) => point.map((value, axis) => centre[axis] + (value - centre[axis]) * by);
const circle = ([x, y], radius) => Array.from({ length: 72 }, (_, i) => [x + radius * Math.sin((i * Math.PI) / 36), y - radius * Math.cos((i * Math.PI) / 36)]);
const dots = (points) => points.map((point) => `M${point}h0`).join("");

/** Moves points only along their own radius, so the outline can never cross itself. */
function pulled(points, angle, outwards, reach) {
  const centre = centreOf(points);
  return points.map((point) => {
    const weight = Math.exp(-((between(angleOf(point, centre), angle) / reach) ** 2) / 2);
    return scaled(point, centre, Math.max(1 + (outwards * weight) / distance(point, centre), 0.15));
  });
}

/** The point of an outline nearest to each clock hour, from twelve. */
function handlesOf(points) {
  const centre = centreOf(points);
  return Array.from({ length: HANDLES }, (_, hour) => {
    const off = (point) => between(angleOf(point, centre), (hour * 2 * Math.PI) / HANDLES);
    return points.reduce((best, point) => (off(point) < off(best) ? point : best));
  });
}

/** The outlines that the server drew into an SVG, by name. An absent cup has no points. */
export function outlinesIn(svg) {
  const pointsOf = (group) => [...group.querySelector(".line").points].map(({ x, y }) => [x, y]);
  return Object.fromEntries(all(".outline", svg).map((group) => [group.dataset.outline, pointsOf(group)]));
}

export class Viewer {
  /** `onStart` is called before a correction, and `onChange` with the outlines as it goes. */
  constructor(svg, { onStart, onChange }) {
    Object.assign(this, { svg, onStart, onChange, hour: 0, pointers: new Map(), grip: null });
    this.size = [Number(svg.dataset.width), Number(svg.dataset.height)];
    this.draw(outlinesIn(svg));
    svg.addEventListener("pointerdown", (event) => this.press(event));
    svg.addEventListener("pointermove", (event) => this.move(event));
    svg.addEventListener("lostpointercapture", (event) => this.release(event));
    svg.addEventListener("keydown", (event) => this.nudge(event));
    svg.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 300, 0.2)), this.place(event));
    });
  }

  /** Resolves to whether the picture could be shown. */
  load() {
    const image = this.svg.querySelector("image");
    return (this.loaded ??= new Promise((resolve) => {
      image.addEventListener("load", () => resolve(true));
      image.addEventListener("error", () => resolve(false));
      image.setAttribute("href", image.dataset.href);
    }));
  }

  draw(outlines) {
    this.outlines = outlines;
    for (const group of all(".outline", this.svg)) {
      const points = outlines[group.dataset.outline];
      const handles = points.length ? handlesOf(points) : [];
      for (const polygon of all("polygon", group)) polygon.setAttribute("points", points.join(" "));
      group.querySelector(".handles").setAttribute("d", dots(handles));
      group.querySelector(".chosen").setAttribute("d", dots(handles.slice(this.hour, this.hour + 1)));
      group.toggleAttribute("hidden", !points.length);
    }
  }

  correct(name, points) {
    this.draw({ ...this.outlines, [name]: points });
    this.onChange(this.outlines);
  }

  /** Adds or removes the cup. A photograph with no outlines gets both, in the middle of the view, to be dragged. */
  toggleCup() {
    const { cup } = this.outlines;
    this.onStart();
    if (!this.outlines.disc.length) this.draw({ cup, disc: circle(this.centre, Math.min(...this.span, ...this.size) / 8) });
    const { disc } = this.outlines;
    this.correct("cup", cup.length ? [] : disc.map((point) => scaled(point, centreOf(disc), 0.4)));
  }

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

  zoom(by, about = this.centre) {
    const share = (this.span[0] * by) / this.size[0];
    if ((by < 1 && share < 0.02) || (by > 1 && share > 1.5)) return;
    this.show(scaled(this.centre, about, by), this.span.map((side) => side * by));
  }

  place({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [x, y];
  }

  press(event) {
    if (event.button !== 0) return;
    this.svg.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event);
    this.grip = null;
    if (this.pointers.size > 1 || !event.target.closest(".outline")) return;
    // Where the rim is thin the two grips overlap, so take the nearer outline.
    const from = this.place(event);
    const gap = (name) => Math.min(...this.outlines[name].map((point) => distance(point, from)));
    const name = gap("cup") <= gap("disc") ? "cup" : "disc";
    this.grip = { name, from, points: this.outlines[name], pressed: event, started: false };
  }

  move(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    if (this.grip) return this.drag(event);
    const [from, to] = [this.place(before), this.place(event)];
    const other = [...this.pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    if (other) this.zoom(distance(from, this.place(other)) / distance(to, this.place(other)), this.place(other));
    else this.show(this.centre.map((value, axis) => value + from[axis] - to[axis]), this.span);
  }

  drag(event) {
    const { name, from, points, pressed, started } = this.grip;
    // A click that slips by a pixel or two is no correction.
    if (!started && distance([event.x, event.y], [pressed.x, pressed.y]) < 4) return;
    if (!started) this.onStart();
    this.grip.started = true;
    const [to, centre] = [this.place(event), centreOf(points)];
    const shift = to.map((value, axis) => value - from[axis]);
    const angle = angleOf(from, centre);
    const outwards = shift[0] * Math.sin(angle) - shift[1] * Math.cos(angle);
    const moved = points.map(([x, y]) => [x + shift[0], y + shift[1]]);
    this.correct(name, event.shiftKey ? moved : pulled(points, angle, outwards, REACH));
  }

  release(event) {
    const corrected = this.grip?.started;
    this.pointers.delete(event.pointerId);
    this.grip = null;
    if (corrected) this.onChange(this.outlines);
  }

  nudge(event) {
    const name = event.target.dataset.outline;
    const [turn, push] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
    if (!name || turn === undefined) return;
    event.preventDefault();
    this.hour = (this.hour + turn + HANDLES) % HANDLES;
    if (!push) return this.draw(this.outlines);
    const [angle, outwards] = [(this.hour * 2 * Math.PI) / HANDLES, (push * extentOf(this.outlines.disc, 1)) / 100];
    this.onStart();
    this.correct(name, pulled(this.outlines[name], angle, outwards, event.shiftKey ? Infinity : REACH));
  }
}
