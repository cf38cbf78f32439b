// A reader's unsigned corrections to the photographs. The server measures them, and sends back the parts of the page that change.

import { all, onSingleClick, parse, send } from "./page.js";
import { Viewer, outlinesIn } from "./viewer.js";

const RETRY_MILLISECONDS = 2000;

const photographOf = (element) => Number(element.closest("[data-photograph]").dataset.photograph);
const figuresOf = (photograph) => document.getElementById(`figures-${photograph}`);

function examinationIn(form) {
  const data = new FormData(form);
  const yesOrNo = (name) => JSON.parse(data.get(name) || "null");
  const eye = (side) => ({
    pressure: form.elements[`${side}_pressure`].valueAsNumber,
    tonometry: data.get(`${side}_tonometry`) || null,
    field_defect: yesOrNo(`${side}_field_defect`),
    other_findings: data.getAll(`${side}_other_findings`),
  });
  return { right: eye("right"), left: eye("left"), family_history: yesOrNo("family_history") };
}

export class Corrections {
  /**
   * `onNewViewers` is called when the photographs are laid out again, and `onChange` at each change.
   * `onMeasured` gets an error or nothing. `onPlacing` is called when the placing of new outlines begins or ends.
   */
  constructor(form, { onNewViewers, onChange, onMeasured, onPlacing }) {
    Object.assign(this, { form, onNewViewers, onChange, onMeasured, onPlacing });
    // This object is replaced and never changed, so that `history` can keep the earlier ones.
    this.byPhotograph = {};
    this.history = [];
    this.version = this.measuredVersion = 0;
    this.shownLayout = this.layout;
    // Resetting these photographs is itself a correction, since a reader's outlines of them were signed.
    this.signedOutlines = all("[data-corrected]").map(photographOf);
    this.attach();
    this.showButtons();
  }

  /** The corrections as the server takes them. */
  get list() {
    return Object.values(this.byPhotograph).filter(({ photograph, ...changes }) => Object.values(changes).some((each) => each !== undefined));
  }

  /** A text that changes whenever a correction may move a photograph to the other eye, or to another place in its own. */
  get layout() {
    return this.list.flatMap(({ photograph, eye, rejected }) => (eye || rejected !== undefined ? [photograph, eye, rejected] : [])).join();
  }

  /** Whether the figures on the page are those of the latest change. */
  get areMeasured() {
    return this.measuredVersion === this.version;
  }

  get isPlacing() {
    return [...this.viewers.values()].some((viewer) => viewer.placement);
  }

  /** What the page says of each photograph, in words, for comparing one draft with another. */
  get shown() {
    return Object.fromEntries(all("[data-shown]").map((part) => [photographOf(part), JSON.parse(part.dataset.shown)]));
  }

  /** The request for a preview, which is also the start of the request that signs. */
  toJSON() {
    const { dataset, elements } = this.form;
    // The server wants an absent cup as null, and release 0.2.0 saved its drafts without their nulls.
    const corrections = this.list.map((each) => ({ ...each, nerve_head: each.nerve_head && { cup: null, ...each.nerve_head } }));
    const seen = { revision: Number(dataset.revision), second_look: "secondLook" in dataset };
    return { ...seen, corrections, eyes: elements.eyes.value, examination: examinationIn(this.form) };
  }

  attach() {
    this.viewers = new Map(all("svg.viewer").map((svg) => [photographOf(svg), this.viewerFor(svg)]));
    const onClick = (selector, act) => all(selector).forEach((button) => onSingleClick(button, () => act(photographOf(button), button)));
    onClick("[data-eye][aria-pressed=false]", (photograph, { dataset }) => this.apply(photograph, { eye: dataset.eye }));
    onClick("[data-reject]", (photograph, { dataset }) => this.apply(photograph, { rejected: dataset.reject === "true" }));
    onClick("[data-reset]", (photograph) => {
      this.apply(photograph, { nerve_head: undefined, machine_outlines: this.signedOutlines.includes(photograph) || undefined });
    });
    onClick("[data-cup]", (photograph) => {
      const viewer = this.viewers.get(photograph);
      if (viewer.outlines.cup.length) viewer.removeCup();
      else viewer.placeMissing();
    });
  }

  viewerFor(svg) {
    return new Viewer(svg, {
      onStart: () => this.history.push(this.byPhotograph),
      onChange: ({ disc, cup }) => this.correct(photographOf(svg), { nerve_head: { disc: { points: disc }, cup: cup.length ? { points: cup } : null } }),
      onPlacing: () => {
        this.showButtons();
        this.onPlacing();
      },
    });
  }

  /** Makes a correction as one step that can be undone. */
  apply(photograph, changes) {
    this.history.push(this.byPhotograph);
    this.correct(photograph, changes);
  }

  correct(photograph, changes) {
    this.byPhotograph = { ...this.byPhotograph, [photograph]: { ...this.byPhotograph[photograph], photograph, ...changes } };
    this.changed();
  }

  undo() {
    if (this.isPlacing) this.viewers.forEach((viewer) => viewer.placement?.cancel());
    else if (this.history.length) this.restore(Object.values(this.history.pop()));
  }

  /** Goes back to earlier corrections, leaving out those of photographs that are no longer in the study. */
  restore(corrections) {
    const current = corrections.filter(({ photograph }) => figuresOf(photograph));
    this.byPhotograph = Object.fromEntries(current.map((each) => [each.photograph, each]));
    for (const { photograph, nerve_head, rejected } of current) {
      if (nerve_head && !rejected) this.viewers.get(photograph)?.draw({ disc: nerve_head.disc.points, cup: nerve_head.cup?.points ?? [] });
    }
    this.changed();
  }

  changed() {
    this.version += 1;
    this.showButtons();
    this.onChange();
    this.measure();
  }

  /** Asks for a preview. Only one request is out at a time, and changes that are made meanwhile go in the next. */
  async measure() {
    if (this.isAsking || this.areMeasured) return;
    this.isAsking = true;
    let problem, version;
    while (version !== this.version) {
      version = this.version;
      try {
        const preview = parse(await send("POST", `/studies/${this.form.dataset.study}/preview`, this));
        this.show(preview, version === this.version);
        this.measuredVersion = version;
        problem = undefined;
      } catch (error) {
        problem = error;
      }
    }
    this.isAsking = false;
    clearTimeout(this.retry);
    const wasRefused = problem?.status < 500;
    if (problem && !wasRefused) this.retry = setTimeout(() => this.measure(), RETRY_MILLISECONDS);
    this.onMeasured(problem);
  }

  show(preview, isLatest) {
    if (isLatest && this.layout !== this.shownLayout) {
      this.shownLayout = this.layout;
      document.getElementById("panes").replaceWith(preview.getElementById("panes").cloneNode(true));
      this.attach();
      this.onNewViewers();
    }
    for (const part of all("[data-live]", preview)) document.getElementById(part.id)?.replaceWith(part);
    // The server's outlines may differ from ours: it keeps the cup inside the disc, and it knows the machine's.
    for (const svg of isLatest ? all("svg.viewer", preview) : []) {
      const viewer = this.viewers.get(photographOf(svg));
      if (!viewer.isInUse) viewer.draw(outlinesIn(svg));
    }
    this.showButtons();
  }

  showButtons() {
    for (const button of all("[data-reset]")) {
      const photograph = photographOf(button);
      const { nerve_head, machine_outlines } = this.byPhotograph[photograph] ?? {};
      button.hidden = !nerve_head && (machine_outlines || !this.signedOutlines.includes(photograph));
    }
    for (const button of all("[data-cup]")) {
      const { outlines, placement } = this.viewers.get(photographOf(button));
      button.disabled = Boolean(placement);
      if (!placement) button.textContent = !outlines.disc.length ? "Outline it" : outlines.cup.length ? "Remove the cup" : "Add a cup";
    }
  }
}
