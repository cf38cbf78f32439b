// Shows how the reader's other drafts differ from what is on the page, and lets them take each difference or leave it.

import { all, onSingleClick } from "./page.js";

// What the page shows of a photograph, and the keys of a correction that change each.
const ASPECTS = { eye: ["eye"], outlines: ["nerve_head", "machine_outlines"], rejected: ["rejected"] };

/** Gives a label's or a legend's own words, without its control or its key. */
export function wordsOf(label) {
  const copy = label.cloneNode(true);
  for (const part of all("kbd, select, textarea", copy)) part.remove();
  return copy.textContent.trim();
}

/** Gives the words for the values that a control might have. */
function describe(control, values) {
  if (control.type === "checkbox") return values.includes(control.value) ? "yes" : "no";
  if (control.type === "radio") {
    const chosen = [...control.form.elements[control.name]].find(({ value }) => value === values[0]);
    return chosen ? wordsOf(chosen.labels[0]).toLowerCase() : "none";
  }
  if (!values[0]) return "blank";
  if (control.options) return [...control.options].find(({ value }) => value === values[0])?.text.toLowerCase() ?? "none";
  return control.type === "textarea" ? `“${values[0]}”` : values[0];
}

/** Sets a control to the values that a draft has for its name. */
export function setControl(control, values) {
  if (["radio", "checkbox"].includes(control.type)) control.checked = values.includes(control.value);
  else control.value = values[0] ?? "";
}

/** Each difference has a `take` that applies it, if the reader had made that choice and not merely left it alone. */
function* formDifferences(form, { values, touched }) {
  const data = new FormData(form);
  for (const control of all("[name]:not([type=radio]), [type=radio]:checked", form)) {
    const [now, inDraft] = [data.getAll(control.name), values[control.name] ?? []].map((each) => describe(control, each));
    const wasChosen = touched.includes(control.name);
    if (now === inDraft || (control.name === "note" && !wasChosen)) continue;
    const labels = [control.closest("fieldset")?.querySelector("legend"), control.type !== "radio" && control.labels[0]];
    const take = () => {
      for (const each of control.type === "radio" ? form.elements[control.name] : [control]) setControl(each, values[control.name]);
      control.dispatchEvent(new Event("input", { bubbles: true }));
    };
    yield { subject: labels.filter(Boolean).map(wordsOf).join(": "), now, inDraft, take: wasChosen && take };
  }
}

function* photographDifferences(corrections, draft) {
  for (const [id, shown] of Object.entries(corrections.shown)) {
    const photograph = Number(id);
    for (const [aspect, keys] of Object.entries(ASPECTS)) {
      const partOf = (correction) => Object.fromEntries(keys.map((key) => [key, correction?.[key]]));
      const changes = partOf(draft.corrections.find((each) => each.photograph === photograph));
      const isInDraft = Object.values(changes).some((value) => value !== undefined);
      const inDraft = draft.shown?.[id]?.[aspect] ?? (isInDraft ? "a correction" : shown[aspect]);
      const isTaken = isInDraft && JSON.stringify(changes) === JSON.stringify(partOf(corrections.byPhotograph[id]));
      // Two outlines can differ and still give the same ratio.
      const isSame = inDraft === shown[aspect] && !changes.nerve_head;
      if (isTaken || isSame) continue;
      const take = () => corrections.apply(photograph, changes);
      yield { subject: `${shown.name}: ${aspect}`, now: shown[aspect], inDraft, take: isInDraft && take };
    }
  }
}

const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

function rowFor({ subject, now, inDraft, take }) {
  const row = fromTemplate("difference");
  row.querySelector("[data-subject]").textContent = subject;
  row.querySelector("[data-now]").textContent = now;
  row.querySelector("[data-in-draft]").textContent = inDraft;
  const button = row.querySelector("button");
  if (take) onSingleClick(Object.assign(button, { ariaLabel: `Use it: ${subject}` }), take);
  else button.remove();
  return row;
}

export class OtherDrafts {
  /** `onDiscard` gets each draft that the reader has no more use for. */
  constructor(form, corrections, onDiscard) {
    Object.assign(this, { form, corrections, onDiscard, drafts: [] });
  }

  differencesFrom(draft) {
    return [...formDifferences(this.form, draft), ...photographDifferences(this.corrections, draft)];
  }

  discard(draft) {
    this.drafts = this.drafts.filter((each) => each !== draft);
    this.onDiscard(draft);
    this.show();
  }

  show() {
    const sections = this.drafts.map((draft) => this.sectionFor(draft)).filter((section) => section.querySelector("tbody tr"));
    const place = document.getElementById("other-drafts");
    // Replacing buttons that have not changed would take the focus, or a click that has begun, away from them.
    const isShown = sections.length === place.children.length && sections.every((each, index) => each.isEqualNode(place.children[index]));
    if (!isShown) place.replaceChildren(...sections);
    place.hidden = !sections.length;
  }

  sectionFor(draft) {
    const section = fromTemplate("other-draft");
    const isOvertaken = draft.based_on !== this.form.dataset.basedOn;
    section.querySelector(isOvertaken ? "[data-other-tab]" : "[data-overtaken]").remove();
    section.querySelector("tbody").append(...this.differencesFrom(draft).map(rowFor));
    onSingleClick(section.querySelector("[data-discard]"), () => this.discard(draft));
    return section;
  }
}
