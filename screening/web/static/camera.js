// The photographer's page: keeps the advice fresh, finds a known patient, and uploads pictures.

import { keepFresh } from "./live.js";
import { ask } from "./page.js";

const REFRESH_MILLISECONDS = 400;
const OUTCOMES = { stored: "received.", duplicate: "it was received before, so nothing was added.", held: "held for an administrator." };
const KNOWN = ["A new patient: give their name and birth date.", "A known patient. Check that these details are theirs."];

const form = document.getElementById("upload");
const [known, answer, another, uploading] = ["known", "answer", "another", "uploading"].map((id) => document.getElementById(id));
const { patient_id, issuer, birth_date, sex, site, family, given } = form.elements;
let filledIn = false;
let lookups = 0;

function fill(patient = {}) {
  [family.value, given.value = ""] = (patient.patient_name ?? "").split("=").find(Boolean)?.split("^") ?? [""];
  [issuer.value, birth_date.value, sex.value] = [patient.issuer ?? "", patient.birth_date ?? "", patient.sex ?? ""];
  filledIn = "patient_id" in patient;
}

/** Details that were filled in for one ID must never go out under another. */
function forgetPatient() {
  if (filledIn) fill();
  lookups += 1;
  issuer.value = known.textContent = "";
  another.hidden = true;
  form.elements.another_person.checked = false;
}

async function findPatient() {
  forgetPatient();
  const [lookup, query] = [lookups, new URLSearchParams({ patient_id: patient_id.value, site: site?.value ?? "" })];
  const found = patient_id.value.trim() && (await ask(`/api/patients?${query}`).then((response) => response.json()).catch(() => null));
  if (!found || lookup !== lookups) return;
  if (found.length === 1 && !family.value && !birth_date.value) fill(found[0]);
  issuer.value = found[0]?.issuer ?? "";
  known.textContent = KNOWN[found.length] ?? "Several people have this ID: give the name and birth date.";
}

function startAfresh(siteName) {
  form.reset();
  if (site) site.value = siteName;
  forgetPatient();
}

function say(text, tone) {
  Object.assign(answer, { hidden: false, textContent: text, className: `notice ${tone}` });
  answer.scrollIntoView({ block: "nearest" });
}

async function upload() {
  const body = new FormData(form);
  body.set("patient_name", [family.value.trim(), given.value.trim()].join("^").replace(/\^$/, ""));
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > form.dataset.mostMebibytes * 2 ** 20) throw new Error(`The pictures are over ${form.dataset.mostMebibytes} MiB together. Upload fewer at a time.`);
  say("Uploading…", "");
  const result = await (await ask("/api/uploads", { method: "POST", body })).json();
  const taken = result.every(({ outcome }) => outcome !== "refused");
  say(result.map(({ eye, outcome, detail }) => `${eye === "R" ? "Right" : "Left"} eye: ${OUTCOMES[outcome] ?? detail}`).join(" "), taken ? "good" : "bad");
  if (!taken) return;
  startAfresh(site?.value);
  uploading.open = false;
}

patient_id.addEventListener("input", findPatient);
if (site) site.value = sessionStorage.site ?? "";
site?.addEventListener("change", () => ((sessionStorage.site = site.value), findPatient()));
uploading.addEventListener("toggle", () => uploading.open && Object.assign(answer, { hidden: true, textContent: "" }));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // The form is cleared afterwards, so the next patient must not be typed into it meanwhile.
  form.inert = true;
  await upload().catch((error) => {
    if (error.status === 409) another.hidden = false;
    say(error.message, "bad");
  });
  form.inert = false;
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.retake || form.inert) return;
  const visit = JSON.parse(target.dataset.retake);
  startAfresh(visit.site);
  patient_id.value = visit.patient_id;
  fill(visit);
  known.textContent = KNOWN[1];
  uploading.open = true;
  uploading.scrollIntoView();
});

keepFresh(REFRESH_MILLISECONDS);
