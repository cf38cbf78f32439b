// A reader's unsigned corrections, and the server's measures of them.

import { all, parse, send } from "./page.js";
import { Viewer, outlinesIn } from "./viewer.js";

const RETRY_MILLISECONDS = 2000;

const idOf = (element) => Number(element.closest("[data-photograph]").dataset.photograph);

function examinationIn(form) {
  const data = new FormData(form);
  const given = (name) => JSON.parse(data.get(name) || "null");
  const eye = (side) => ({
    pressure: form.elements[`${side}_pressure`].valueAsNumber,
    tonometry: data.get(`${side}_tonometry`) || null,
    field_defect: given(`${side}_field_defect`),
    other_findings: data.getAll(`${side}_other_findings`),
  });
  return { right: eye("right"), left: eye("left"), family_history: given("family_history") };
}

export class Draft {
  /** `onShown` is told of new viewers on the page, `onChange` of each change, and `onMeasured` gets an error or nothing. */
  constructor(form, { onShown, onChange, onMeasured }) {
    Object.assign(this, { form, onShown, onChange, onMeasured, history: [], version: 0, measured: 0 });
    // By photograph, as the server takes them. The object is replaced and never changed, so the history can keep it.
    this.corrections = {};
    this.shownGrouping = this.grouping;
    this.attach();
  }

  get list() {
    return Object.values(this.corrections).filter(({ eye, nerve_head, rejected }) => eye || nerve_head || rejected !== undefined);
  }

  /** Stands for the corrections that move a photograph between the panes, or within one. */
  get grouping() {
    return this.list.flatMap(({ photograph, eye, rejected }) => (eye || rejected !== undefined ? [photograph, eye, rejected] : [])).join();
  }

  /** Whether the page shows the measures of the draft as it now is. */
  get isMeasured() {
    return this.measured === this.version;
  }

  attach() {
    this.viewers = new Map();
    for (const svg of all("svg.viewer")) {
      const onChange = ({ disc, cup }) => this.correct(svg, { nerve_head: { disc: { points: disc }, cup: cup.length ? { points: cup } : null } });
      this.viewers.set(idOf(svg), new Viewer(svg, { onStart: () => this.remember(), onChange }));
    }
    const step = (control, changes) => (this.remember(), this.correct(control, changes));
    // The second click of a double click would undo the first, or reject the eye's next photograph.
    const onClick = (selector, act) => all(selector).forEach((button) => (button.onclick = ({ detail }) => detail < 2 && act(button)));
    for (const select of all("[data-eye]")) select.onchange = () => step(select, { eye: select.value || undefined });
    onClick("[data-cup]", (button) => this.viewers.get(idOf(button)).toggleCup());
    onClick("[data-reset]", (button) => step(button, { nerve_head: undefined }));
    onClick("[data-reject]", (button) => step(button, { rejected: button.dataset.reject === "true" }));
  }

  remember() {
    this.history.push(this.corrections);
  }

  /** Changes the photograph that an element belongs to. */
  correct(element, changes) {
    const photograph = idOf(element);
    this.corrections = { ...this.corrections, [photograph]: { ...this.corrections[photograph], photograph, ...changes } };
    this.change();
  }

  undo() {
    if (this.history.length) this.restore(Object.values(this.history.pop()));
  }

  /** Goes back to earlier corrections, as far as their photographs are still in the study. */
  restore(corrections) {
    const standing = corrections.filter(({ photograph }) => document.querySelector(`[data-photograph="${photograph}"]`));
    // The server keeps a draft without its nulls.
    const whole = (each) => ({ ...each, nerve_head: each.nerve_head && { cup: null, ...each.nerve_head } });
    this.corrections = Object.fromEntries(standing.map((each) => [each.photograph, whole(each)]));
    for (const { photograph, nerve_head, rejected } of standing) {
      if (nerve_head && !rejected) this.viewers.get(photograph)?.draw({ disc: nerve_head.disc.points, cup: nerve_head.cup?.points ?? [] });
    }
    this.change();
  }

  toJSON() {
    const { dataset, elements } = this.form;
    return { revision: Number(dataset.revision), corrections: this.list, eyes: elements.eyes.value, examination: examinationIn(this.form) };
  }

  change() {
    this.version += 1;
    this.showButtons();
    this.onChange();
    this.measure();
  }

  /** One request at a time; changes made meanwhile go in the next. A draft whose request fails stays unmeasured. */
  async measure() {
    if (this.busy || this.isMeasured) return;
    this.busy = true;
    let problem, version;
    while (version !== this.version) {
      version = this.version;
      try {
        const page = parse(await send("POST", `/studies/${this.form.dataset.study}/preview`, this));
        this.show(page, version === this.version);
        [this.measured, problem] = [version, undefined];
      } catch (error) {
        problem = error;
      }
    }
    this.busy = false;
    clearTimeout(this.retry);
    if (problem && !(problem.status < 500)) this.retry = setTimeout(() => this.measure(), RETRY_MILLISECONDS);
    this.onMeasured(problem);
  }

  show(page, isLatest) {
    if (isLatest && this.grouping !== this.shownGrouping) {
      this.shownGrouping = this.grouping;
      document.getElementById("panes").replaceWith(page.getElementById("panes").cloneNode(true));
      this.attach();
      this.onShown();
    }
    for (const part of all("[data-live]", page)) document.getElementById(part.id)?.replaceWith(part);
    // The server keeps the cup inside the disc, and has the outlines that a reset goes back to.
    for (const svg of isLatest ? all("svg.viewer", page) : []) {
      const viewer = this.viewers.get(idOf(svg));
      if (!viewer.grip) viewer.draw(outlinesIn(svg));
    }
    this.showButtons();
  }

  showButtons() {
    for (const button of all("[data-reset]")) button.hidden = !this.corrections[idOf(button)]?.nerve_head;
    for (const button of all("[data-cup]")) {
      const { disc, cup } = this.viewers.get(idOf(button)).outlines;
      button.textContent = !disc.length ? "Outline it" : cup.length ? "Remove the cup" : "Add a cup";
    }
  }
}
