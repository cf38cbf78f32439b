// Placing new outlines on a photograph. Nothing is measured until the reader has placed every one of them.

import { centreOf, circle, distance } from "./geometry.js";

// A shorter drag, in the screen's pixels, is a click and places nothing.
const SHORTEST_DRAG = 8;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// An arrow key moves the circle by this share of the view's width. With Shift, it changes its size by this share.
const KEY_STEP = 0.01;
const KEY_GROWTH = 0.05;

export class Placement {
  /** `names` are the outlines to place, in order. `onEnd` gets all the outlines, or nothing if the reader cancels. */
  constructor(viewer, names, onEnd) {
    Object.assign(this, { viewer, names, onEnd, before: viewer.outlines });
    this.guide = viewer.svg.querySelector(".guide");
    this.banner = viewer.svg.parentNode.querySelector(".placing");
    this.banner.querySelector("[data-no-cup]").onclick = () => this.place([]);
    this.banner.querySelector("[data-cancel]").onclick = () => this.cancel();
    this.askForNext();
  }

  askForNext() {
    this.showGuide(null);
    this.banner.hidden = false;
    this.banner.querySelector("[data-name]").textContent = this.names[0];
    this.banner.querySelector("[data-no-cup]").hidden = this.names[0] !== "cup";
    this.viewer.svg.focus({ preventScroll: true });
  }

  /** Shows the circle that is about to be placed, as `{centre, radius}`, or none. */
  showGuide(shape) {
    this.shape = shape;
    this.guide.setAttribute("points", shape ? circle(shape.centre, shape.radius).join(" ") : "");
  }

  /** The two ends of the drag are the ends of the circle's diameter. */
  drag(pressed, event) {
    const ends = [pressed, event].map((each) => this.viewer.pointOf(each));
    const isClick = distance([pressed.x, pressed.y], [event.x, event.y]) < SHORTEST_DRAG;
    this.showGuide(isClick ? null : { centre: centreOf(ends), radius: distance(...ends) / 2 });
  }

  /** The circle first appears when an arrow key is pressed, so Space alone cannot place one. */
  pressKey(event) {
    if (event.key === "Escape") return this.cancel();
    if (event.key !== " " && !ARROWS[event.key]) return;
    event.preventDefault();
    if (event.key === " ") return this.placeGuide();
    const { centre: middle, span } = this.viewer;
    const { centre, radius } = this.shape ?? { centre: middle, radius: span[0] / 12 };
    const direction = ARROWS[event.key];
    if (event.shiftKey) this.showGuide({ centre, radius: radius * (1 - KEY_GROWTH * direction[1]) });
    else this.showGuide({ centre: centre.map((value, axis) => value + direction[axis] * KEY_STEP * span[0]), radius });
  }

  placeGuide() {
    if (this.shape) this.place(circle(this.shape.centre, this.shape.radius));
  }

  place(points) {
    this.viewer.draw({ ...this.viewer.outlines, [this.names.shift()]: points });
    if (!this.names.length) return this.end(this.viewer.outlines);
    this.viewer.frame(false);
    this.askForNext();
  }

  cancel() {
    this.viewer.draw(this.before);
    this.viewer.frame(false);
    this.end();
  }

  end(outlines) {
    this.showGuide(null);
    this.banner.hidden = true;
    this.onEnd(outlines);
  }
}
