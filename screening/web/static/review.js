// The form that signs a study. It follows the measures, saves the reader's draft, and signs only what is on the screen.

import { Corrections } from "./corrections.js";
import { OtherDrafts, setControl, wordsOf } from "./differences.js";
import { all, noteSigned, send } from "./page.js";
import { DraftSaver } from "./saving.js";

// A second press of Enter must not sign a study, or measures, that the reader has not had time to see.
const LEAST_LOOK_MILLISECONDS = 400;
const WAYS_OUT = { 401: "Sign in again", 403: "Reload", 409: "Reload" };

const element = (id) => document.getElementById(id);

export class Review {
  /** `showPictures` resolves to whether each could be shown. `onSigned` leaves the page. */
  constructor(form, { showPictures, onSigned }) {
    Object.assign(this, { form, onSigned, hasLooked: false, isBusy: false });
    // The names of the controls that the reader has set. The others follow the measures.
    this.touched = new Set();
    // A page that the reader has only looked at saves nothing.
    this.hasChanged = false;
    this.saver = new DraftSaver(form.dataset.study, (isSaved) => {
      element("draft-state").textContent = isSaved ? "Your draft is kept." : "Only this tab has your draft, until the service answers.";
    });
    this.corrections = new Corrections(form, {
      onNewViewers: showPictures,
      onChange: () => this.changed(),
      onMeasured: (error) => this.measured(error),
      onPlacing: () => {
        if (!this.hasOldFigures) this.showProblem();
        this.refresh();
      },
    });
    this.otherDrafts = new OtherDrafts(form, this.corrections, (draft) => {
      this.saver.replace(draft);
      this.hasChanged = true;
      this.save();
    });
    this.listen();
  }

  listen() {
    this.form.addEventListener("input", ({ target }) => this.touch(target));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.sign();
    });
    // Pressing Amend again puts the form away, but never with a draft in it.
    element("signing").querySelector("summary").addEventListener("click", (event) => {
      if (element("signing").open && !this.isEmpty) event.preventDefault();
    });
    element("discard").addEventListener("click", () => this.discard());
    document.addEventListener("keydown", (event) => {
      const hasOwnUse = event.target.closest("a, summary, select, button, .confirm") || event.shiftKey || event.isComposing;
      if (event.key !== "Enter" || hasOwnUse || document.querySelector(":popover-open")) return;
      event.preventDefault();
      if (!event.repeat) this.sign();
    });
  }

  /** Brings back the reader's drafts, and allows signing once `pictures` are on the screen. */
  async start(pictures) {
    const drafts = this.saver.withUnsaved(JSON.parse(this.form.dataset.drafts));
    // A draft from before a signature or a new examination is only compared, or it would undo them unseen.
    const resumed = drafts.find(({ based_on }) => based_on === this.form.dataset.basedOn);
    this.otherDrafts.drafts = drafts.filter((draft) => draft !== resumed);
    if (resumed) this.resume(resumed);
    this.refresh();
    for (const draft of resumed ? [] : drafts) if (!this.otherDrafts.differencesFrom(draft).length) this.otherDrafts.discard(draft);
    this.saver.sendNow();
    if ((await pictures).includes(false)) this.showProblem(new Error("A photograph could not be shown. Look at it in the PACS before you sign."));
    this.allowSigningIn(LEAST_LOOK_MILLISECONDS - performance.now());
  }

  /** Puts a draft back in the form. After a new result, the grade and the action must be chosen again. */
  resume(draft) {
    const hasNewResult = draft.revision < Number(this.form.dataset.lastResult);
    this.touched = new Set(draft.touched.filter((name) => !(hasNewResult && ["grade", "action"].includes(name))));
    const controls = all("[name]", this.form).filter(({ name }) => this.touched.has(name));
    for (const control of controls) setControl(control, draft.values[control.name]);
    if (controls.some((control) => control.closest("#examination"))) element("examination").open = true;
    element("restored").hidden = false;
    element("restored").textContent = hasNewResult
      ? `The result has changed since your draft, which was ${this.wordsFor("grade", draft.values.grade[0])}. Choose the grade again.`
      : "Your unsigned draft is restored.";
    this.saver.replace(draft);
    // Bringing a draft back is no change to it, so it is not saved again.
    this.isBusy = true;
    this.corrections.restore(draft.corrections);
    this.isBusy = this.hasChanged = false;
  }

  get isEmpty() {
    return !this.corrections.list.length && !this.touched.size;
  }

  /** What the server says of the draft as last measured: the grade to start from, each grade's step, and the notes needed. */
  get choices() {
    return JSON.parse(document.querySelector("[data-choices]").dataset.choices);
  }

  /** What a note must say for the chosen grade and step, as `{why, must_be_new}`, or null. */
  get noteNeeded() {
    const { grade, action } = this.form.elements;
    return this.choices.notes[grade.value][action.value];
  }

  /** Gives the words of a radio button's label: by default, the chosen one's. */
  wordsFor(name, value = this.form.elements[name].value) {
    return wordsOf(this.form.querySelector(`[name=${name}][value="${value}"]`).labels[0]).toLowerCase();
  }

  touch(control) {
    const { signedGrade } = this.form.dataset;
    const amendsGrade = control.name === "grade" && signedGrade && control.value !== signedGrade;
    if (amendsGrade) this.touched.delete("action");
    this.touched.add(control.name);
    this.showProblem();
    if (control.closest("#examination")) element("examination").open = true;
    if (control.name === "eyes" || control.closest("#examination")) this.corrections.changed();
    else this.changed();
  }

  changed() {
    element("signing").open = true;
    this.hasChanged = true;
    this.refresh();
    this.save();
  }

  measured(error) {
    if (this.hasOldFigures && !error) this.allowSigningIn(LEAST_LOOK_MILLISECONDS);
    this.hasOldFigures = Boolean(error);
    document.querySelector("main").classList.toggle("unmeasured", this.hasOldFigures);
    if (error && !error.status) error.message = "The service is not answering, so the figures are out of date.";
    this.showProblem(error);
    this.refresh();
    if (!error) this.save();
  }

  /** Sets the controls that the reader has not set, and makes the button say what it will sign. */
  refresh() {
    const { grade, action, note } = this.form.elements;
    const { offered, starting_grade, default_steps } = this.choices;
    if (!this.touched.has("grade")) grade.value = starting_grade;
    // A draft may name a step that is no longer on offer, which leaves none chosen.
    if (!this.touched.has("action") || !action.value) action.value = default_steps[grade.value];
    // The form starts with the reader's own signed note, unless that cannot explain what they are now signing.
    if (!this.touched.has("note")) note.value = this.noteNeeded?.must_be_new ? "" : note.defaultValue;
    note.placeholder = this.noteNeeded ? `Say ${this.noteNeeded.why}` : "Optional";
    const verb = "amends" in this.form.dataset ? "Amend" : "Sign";
    const agrees = verb === "Sign" && grade.value === offered && action.value === default_steps[offered];
    element("sign").firstChild.textContent = agrees ? "Agree and sign" : `${verb} as ${this.wordsFor("grade")}, ${this.wordsFor("action")}`;
    element("sign").disabled = !this.hasLooked || this.isBusy || !this.corrections.areMeasured || this.corrections.isPlacing;
    element("draft").hidden = this.isEmpty;
    this.otherDrafts.show();
  }

  allowSigningIn(milliseconds) {
    this.hasLooked = false;
    setTimeout(() => {
      this.hasLooked = true;
      this.refresh();
    }, milliseconds);
  }

  /** Shows an error above the button or, given none, clears it. */
  showProblem(error) {
    const problem = element("problem");
    problem.hidden = !error;
    problem.textContent = error?.status === 401 ? "Your sign-in has ended. Your draft is kept." : (error?.message ?? "");
    const link = Object.assign(document.createElement("a"), { href: location.href.split("#")[0], textContent: WAYS_OUT[error?.status] });
    if (link.textContent) problem.append(" ", link);
    if (error) problem.scrollIntoView({ block: "nearest" });
  }

  save() {
    if (!this.hasChanged || this.isBusy) return;
    const data = new FormData(this.form);
    this.saver.save({
      revision: Number(this.form.dataset.revision),
      based_on: this.form.dataset.basedOn,
      values: Object.fromEntries(all("[name]", this.form).map(({ name }) => [name, data.getAll(name)])),
      touched: [...this.touched],
      corrections: this.corrections.list,
      shown: this.corrections.areMeasured ? this.corrections.shown : {},
    });
  }

  /** Deletes this page's draft, and those that it replaces. */
  deleteDraft() {
    this.saver.save({ revision: Number(this.form.dataset.revision), values: {}, touched: [], corrections: [] });
    return this.saver.sendNow();
  }

  async discard() {
    this.isBusy = true;
    await this.deleteDraft();
    location.reload();
  }

  async sign() {
    const { grade, note } = this.form.elements;
    if (this.corrections.isPlacing) return this.showProblem(new Error("Place the outlines, or cancel, before you sign."));
    this.corrections.measure();
    if (element("sign").disabled || !element("signing").open) return;
    // A pressure that is not a number would otherwise be signed as no pressure.
    if (!this.form.checkValidity()) element("examination").open = true;
    if (!this.form.reportValidity()) return;
    if (this.noteNeeded && !note.value.trim()) note.focus();
    this.isBusy = true;
    this.refresh();
    try {
      const step = JSON.parse(this.form.querySelector("[name=action]:checked").dataset.step);
      const decision = { ...this.corrections.toJSON(), ...step, grade: grade.value, note: note.value };
      await send("POST", `/api/studies/${this.form.dataset.study}/review`, decision);
    } catch (error) {
      this.isBusy = false;
      this.showProblem(error);
      this.refresh();
      return this.save();
    }
    for (const draft of this.otherDrafts.drafts) this.saver.replace(draft);
    if (this.hasChanged || Object.keys(this.saver.replaces).length) await this.deleteDraft();
    noteSigned(this.form.dataset.study, this.wordsFor("grade"));
    this.onSigned();
  }
}
