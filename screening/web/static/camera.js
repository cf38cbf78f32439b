// The photographer's page: keeps the advice fresh, says whose an ID is, and uploads pictures.
// The boxes hold only what the photographer typed. A known patient is shown beside them, and never written into them.

import { keepFresh } from "./live.js";
import { PATIENCE_MILLISECONDS, ask, send } from "./page.js";
import { postFiles } from "./sending.js";

const REFRESH_MILLISECONDS = 400;
const OUTCOMES = { stored: "received.", duplicate: "it was received before, so nothing was added.", held: "held for an administrator." };
const DEMOGRAPHICS = ["patient_id", "issuer", "patient_name", "birth_date", "sex", "accession_number"];
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

const [form, known, answer, assurance, uploading] = ["upload", "known", "answer", "assurance", "uploading"].map((id) => document.getElementById(id));
const { patient_id, birth_date, sex, site, family, given, booked } = form.elements;
/** Those who have the ID in the box, or null until the server has said. */
let holders = null;
let lookups = 0;

const typedName = () => [family.value.trim(), given.value.trim()].join("^").replace(/\^$/, "");
const hasTyped = () => Boolean(typedName() || birth_date.value || sex.value);
const readable = (name) => (name.split("=").find(Boolean) ?? "").split("^").slice(0, 2).filter(Boolean).join(", ") || "A patient with no name";
const describe = (patient) => [readable(patient.patient_name), patient.birth_date && `born ${DAY.format(new Date(patient.birth_date))}`, patient.sex].filter(Boolean).join(", ");
const get = (path) => ask(path, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) }).then((response) => response.json()).catch(() => null);
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

function showHolders() {
  known.className = holders?.length ? "notice" : "muted";
  if (!holders) return known.replaceChildren();
  if (holders.length === 0) return known.replaceChildren("A new patient: give their name and birth date.");
  if (holders.length > 1) return known.replaceChildren("Several people have this ID: give the name and birth date.");
  const who = element("b");
  who.append(element("bdi", describe(holders[0])));
  const next = hasTyped() ? "If that is not who you typed below, check the ID." : "If that is your patient, choose their pictures.";
  known.replaceChildren("This ID belongs to ", who, `. ${next}`);
}

function setHolders(patients) {
  holders = patients;
  lookups += 1;
  forgetAssurance();
  showHolders();
}

/** What the photographer said of one ID and name must never hold for another. */
function forgetAssurance() {
  assurance.hidden = true;
  for (const choice of assurance.elements) choice.checked = false;
}

async function findHolders() {
  booked.value = "";
  setHolders(null);
  if (!patient_id.value.trim()) return;
  const [lookup, query] = [lookups, new URLSearchParams({ patient_id: patient_id.value, site: site?.value ?? "" })];
  const found = await get(`/api/patients?${query}`);
  if (lookup === lookups) setHolders(found);
}

/** Starts the form again, for a patient who was picked from a list if there is one. */
function startAfresh(siteName, patient) {
  const inverted = form.elements.inverted.checked;
  form.reset();
  form.elements.inverted.checked = inverted;
  if (site) site.value = siteName;
  patient_id.value = patient?.patient_id ?? "";
  setHolders(patient ? [patient] : null);
}

/** Lists today's orders, each time that the form is opened. With none, the list is not shown. */
async function listBooked() {
  const patients = (await get("/api/booked-patients")) ?? [];
  const options = patients.map((patient) => {
    const text = [patient.scheduled_time?.slice(0, 5), describe(patient), `ID ${patient.patient_id}`, patient.photographed && "photographed"];
    return new Option(text.filter(Boolean).join(" · "), JSON.stringify(patient));
  });
  booked.replaceChildren(booked.options[0], ...options);
  booked.closest("label").hidden = options.length === 0;
}

/** Takes the patient and their order from the list. Typed names and chosen files stay, and are checked as ever. */
function pickBooked() {
  const patient = booked.value && JSON.parse(booked.value);
  if (site && patient) site.value = patient.site;
  patient_id.value = patient ? patient.patient_id : "";
  setHolders(patient ? [patient] : null);
}

function say(text, tone) {
  Object.assign(answer, { hidden: false, textContent: text, className: `notice ${tone}` });
  answer.scrollIntoView({ block: "nearest" });
}

/** Sends what was typed or, if that is the ID alone, the patient who is shown. The server checks either against the ID. */
async function bodyOf() {
  if (!holders) await findHolders();
  if (!holders) throw new Error("The service did not say whose ID this is. Try again.");
  const body = new FormData(form);
  body.set("patient_name", typedName());
  body.set("issuer", holders[0]?.issuer ?? "");
  const shown = holders.length === 1 ? holders[0] : {};
  for (const name of hasTyped() ? ["accession_number"] : DEMOGRAPHICS) if (shown[name]) body.set(name, shown[name]);
  if (body.has("assurance")) body.set(body.get("assurance"), "true");
  body.delete("assurance");
  return body;
}

/** The new pictures' advice is among the latest visits, so an earlier page must not stay under the answer. */
function showLatestVisits() {
  const address = new URL(location);
  if (!address.searchParams.has("page")) return;
  address.searchParams.delete("page");
  history.replaceState(null, "", address);
  document.getElementById("visits").replaceChildren();
}

async function upload() {
  const body = await bodyOf();
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > form.dataset.mostMebibytes * 2 ** 20) throw new Error(`The pictures are over ${form.dataset.mostMebibytes} MiB together. Upload fewer at a time.`);
  say("Uploading…", "");
  const result = await postFiles("/api/uploads", body, (share) => (answer.textContent = `Uploading… ${Math.floor(100 * share)}%`));
  const taken = result.every(({ outcome }) => outcome !== "refused");
  const outcomes = result.map(({ eye, outcome, detail }) => `${eye === "R" ? "Right" : "Left"} eye: ${OUTCOMES[outcome] ?? detail}`);
  const name = body.get("patient_name") || holders[0]?.patient_name || "";
  say(`${readable(name)}. ${outcomes.join(" ")}`, taken ? "good" : "bad");
  showLatestVisits();
  if (!taken) return;
  startAfresh(site?.value);
  uploading.open = false;
}

patient_id.addEventListener("input", findHolders);
for (const box of [family, given, birth_date, sex]) box.addEventListener("input", showHolders);
if (site) site.value = sessionStorage.site ?? "";
site?.addEventListener("change", () => ((sessionStorage.site = site.value), findHolders()));
booked.addEventListener("change", pickBooked);
uploading.addEventListener("toggle", () => {
  if (!uploading.open) return;
  Object.assign(answer, { hidden: true, textContent: "" });
  if (!booked.value) listBooked();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // The form is cleared afterwards, so the next patient must not be typed into it meanwhile.
  form.inert = true;
  await upload().catch((error) => {
    if (error.status === 409) assurance.hidden = false;
    say(error.message, "bad");
  });
  form.inert = false;
});

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.patient || form.inert) return;
  const patient = JSON.parse(target.dataset.patient);
  const begun = hasTyped() || [...form.querySelectorAll("[type=file]")].some(({ files }) => files.length);
  if (begun && !confirm("Discard what you have entered in the upload form?")) return;
  startAfresh(patient.site, patient);
  uploading.open = true;
  uploading.scrollIntoView();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.swap) return;
  // The request names each picture's new eye, so a second click changes nothing.
  await send("PUT", target.dataset.path, JSON.parse(target.dataset.swap)).catch((error) => say(error.message, "bad"));
});

keepFresh(REFRESH_MILLISECONDS);
