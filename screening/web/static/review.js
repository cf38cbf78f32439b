// The form that signs a study: it follows the measures, keeps the reader's draft, and signs only what is on the screen.

import { Draft } from "./draft.js";
import { Keeper } from "./keeping.js";
import { all, noteSigned, send } from "./page.js";

// A second press of Enter must not sign a study, or measures, that the reader has not seen.
const LEAST_LOOK_MILLISECONDS = 400;
const DRAFT_STATES = { kept: "Your draft is kept.", held: "Only this tab has your draft, until the service answers." };

const element = (id) => document.getElementById(id);
const isTick = (control) => ["radio", "checkbox"].includes(control.type);

export class Review {
  /** `showPictures` resolves to whether each could be shown. `onSigned` leaves the page. */
  constructor(form, { showPictures, onSigned }) {
    Object.assign(this, { form, onSigned, touched: new Set(), looked: false, busy: false });
    this.keeper = new Keeper(form.dataset.study, (state) => (element("draft-state").textContent = DRAFT_STATES[state]));
    this.draft = new Draft(form, {
      onShown: () => showPictures(),
      onChange: () => this.changed(),
      onMeasured: (error) => this.measured(error),
    });
    // A grade that a reader gave stands until another is chosen. The machine's follows the measures.
    this.gradeStands = form.elements.grade.value !== this.proposed;

    form.addEventListener("input", ({ target }) => this.touch(target));
    form.addEventListener("submit", (event) => (event.preventDefault(), this.sign()));
    // Pressing Amend again puts the form away, but never with a draft in it.
    element("signing").querySelector("summary").onclick = () => !element("signing").open || element("draft").hidden;
    element("discard").onclick = () => this.discard();
    document.addEventListener("keydown", (event) => {
      const hasOwnUse = event.target.closest("a, summary, select, button, .confirm") || event.shiftKey || event.isComposing;
      if (event.key !== "Enter" || hasOwnUse || document.querySelector(":popover-open")) return;
      event.preventDefault();
      if (!event.repeat) this.sign();
    });
  }

  /** Brings back any draft, and allows signing once `pictures` are on the screen. */
  async start(pictures) {
    const kept = this.keeper.newest(JSON.parse(this.form.dataset.draft || "null"));
    if (kept && kept.revision >= Number(this.form.dataset.lastSigned)) this.restore(kept);
    else this.keeper.flush();
    this.follow();
    if ((await pictures).includes(false)) this.complain(new Error("A photograph could not be shown. Look at it in the PACS before you sign."));
    this.allowIn(LEAST_LOOK_MILLISECONDS - performance.now());
  }

  get proposed() {
    return document.querySelector("[data-proposed]").dataset.proposed;
  }

  get gradeName() {
    return this.form.querySelector("[name=grade]:checked").nextSibling.data.toLowerCase();
  }

  get changesSignedGrade() {
    return ![this.form.elements.grade.value, ""].includes(this.form.dataset.signedGrade);
  }

  /** What a note must explain, if anything. */
  get noteAsks() {
    const { grade, action } = this.form.elements;
    const changes = this.changesSignedGrade || ![this.proposed, this.form.dataset.signedGrade].includes(grade.value);
    return changes ? "Say why the grade changes" : grade.value === "high" && action.value !== "refer" ? "Say why there is no referral" : "";
  }

  touch(control) {
    if (control.name === "grade" && this.changesSignedGrade) this.touched.delete("action");
    this.touched.add(control.name);
    this.complain();
    if (control.name === "eyes" || control.closest("#examination")) this.draft.change();
    else this.changed();
  }

  changed() {
    element("signing").open = true;
    this.follow();
    this.keep();
  }

  measured(error) {
    if (this.wasCutOff && !error) this.allowIn(LEAST_LOOK_MILLISECONDS);
    this.wasCutOff = Boolean(error);
    document.querySelector("main").classList.toggle("unmeasured", this.wasCutOff);
    if (error && !error.status) error.message = "The service is not answering, so the figures are out of date.";
    this.complain(error);
    this.follow();
    if (!error) this.keep();
  }

  /** Sets what the reader has not, and the button. */
  follow() {
    const { grade, action, note } = this.form.elements;
    if (!this.touched.has("grade") && !this.gradeStands) grade.value = this.proposed;
    const usual = JSON.parse(document.querySelector("[data-actions]").dataset.actions)[grade.value];
    if (!this.touched.has("action")) action.value = usual;
    // The reader's own signed note explains the grade that they signed, and no other.
    if (!this.touched.has("note")) note.value = this.changesSignedGrade ? "" : note.defaultValue;
    note.placeholder = this.noteAsks || "Optional";
    const verb = "amends" in this.form.dataset ? "Amend" : "Sign";
    const agrees = verb === "Sign" && grade.value === this.proposed && action.value === usual;
    element("sign").firstChild.textContent = agrees ? "Agree and sign" : `${verb} as ${this.gradeName}, ${action.value}`;
    element("sign").disabled = !this.looked || this.busy || !this.draft.isMeasured;
  }

  allowIn(milliseconds) {
    this.looked = false;
    setTimeout(() => ((this.looked = true), this.follow()), milliseconds);
  }

  complain(error) {
    const problem = element("problem");
    problem.hidden = !error;
    problem.textContent = error?.status === 401 ? "Your sign-in has ended. Your draft is kept." : (error?.message ?? "");
    const link = Object.assign(document.createElement("a"), { href: location.href.split("#")[0] });
    link.textContent = { 401: "Sign in again", 403: "Reload", 409: "Reload" }[error?.status] ?? "";
    if (link.textContent) problem.append(" ", link);
    if (error) problem.scrollIntoView({ block: "nearest" });
  }

  keep() {
    if (this.busy) return;
    const isEmpty = !this.draft.list.length && !this.touched.size;
    const [data, { revision, corrections }] = [new FormData(this.form), this.draft.toJSON()];
    const values = Object.fromEntries(all("[name]", this.form).map(({ name }) => [name, data.getAll(name)]));
    this.keeper.keep(isEmpty ? null : { revision, changed_at: Date.now(), values, touched: [...this.touched], corrections });
    element("draft").hidden = isEmpty;
  }

  /** A draft comes back whole beside a colleague's signature. After a new result, the grade must be chosen again. */
  restore({ revision, values, touched, corrections }) {
    const isOld = revision < Number(this.form.dataset.revision);
    const hasNewResult = revision < Number(this.form.dataset.lastResult);
    this.touched = new Set(touched);
    for (const name of isOld ? ["grade", "action"] : []) this.touched[hasNewResult ? "delete" : "add"](name);
    for (const control of all("[name]", this.form).filter(({ name }) => this.touched.has(name))) {
      if (isTick(control)) control.checked = values[control.name].includes(control.value);
      else control.value = values[control.name][0];
    }
    const had = this.form.querySelector(`[name=grade][value="${values.grade[0]}"]`).nextSibling.data.toLowerCase();
    element("restored").hidden = false;
    element("restored").textContent = hasNewResult
      ? `The result has changed since your draft, which was ${had}. Choose the grade again.`
      : isOld ? "Below is your draft, from before that signature." : "Your unsigned draft is restored.";
    if (all("#examination [name]").some(({ name }) => this.touched.has(name))) element("examination").open = true;
    this.draft.restore(corrections);
  }

  async discard() {
    this.busy = true;
    this.keeper.keep(null);
    await this.keeper.flush();
    location.reload();
  }

  async sign() {
    const { grade, action, note } = this.form.elements;
    if (!this.draft.isMeasured) this.draft.measure();
    if (element("sign").disabled || !element("signing").open) return;
    // A pressure that is no number would otherwise be signed as none.
    if (!this.form.checkValidity()) element("examination").open = true;
    if (!this.form.reportValidity()) return;
    if (this.noteAsks && !note.value.trim()) note.focus();
    this.busy = true;
    this.follow();
    try {
      const decision = { ...this.draft.toJSON(), grade: grade.value, action: action.value, note: note.value };
      await send("POST", `/api/studies/${this.form.dataset.study}/review`, decision);
      this.keeper.forget();
      noteSigned(this.form.dataset.study, this.gradeName);
      this.onSigned();
    } catch (error) {
      this.busy = false;
      this.complain(error);
      this.follow();
      this.keep();
    }
  }
}
