// The study page: the view's switches, and the way to the next study.

import { all, bindKeys, send, showSigned } from "./page.js";
import { Review } from "./review.js";
import { sendUnsavedDrafts } from "./saving.js";

const LASTING_VIEWS = ["outlines", "red-free"];
const PRESENCE_MILLISECONDS = 15000;
// A page that is left open must not keep its study from colleagues.
const IDLE_MILLISECONDS = 180000;

const next = document.getElementById("next");
const form = document.getElementById("review");
const keys = { k: () => history.back() };
const skipped = JSON.parse(sessionStorage.skipped ?? "[]").slice(-400);

function nextAddress(...alsoSkipping) {
  const address = new URL(next.href);
  for (const study of [...skipped, ...alsoSkipping]) address.searchParams.append("skip", study);
  return address;
}

function keepPresence() {
  let usedAt = Date.now();
  for (const kind of ["pointermove", "keydown", "wheel"]) addEventListener(kind, () => (usedAt = Date.now()), { passive: true });
  const renew = () => send("PUT", `/studies/${next.dataset.study}/presence`).catch(() => {});
  setInterval(() => Date.now() - usedAt < IDLE_MILLISECONDS && renew(), PRESENCE_MILLISECONDS);
}

function nextPhotographs() {
  for (const shown of all("[data-show][aria-pressed=true]")) (shown.nextElementSibling ?? shown.parentNode.firstElementChild).click();
}

/** After a click or a choice with the pointer, the keys should still go to the study and not to that control. */
function releaseFocusAfterPointer() {
  let pointing = false;
  document.addEventListener("pointerdown", () => (pointing = true));
  document.addEventListener("keydown", () => (pointing = false));
  document.addEventListener("click", ({ target }) => pointing && target.closest("[type=button], #signing summary, [target]")?.blur());
  document.addEventListener("change", ({ target }) => pointing && target.matches("select") && target.blur());
}

function setUpView(corrections) {
  const pictures = document.querySelector(".pictures");
  const visible = () => [...corrections.viewers.values()].filter(({ svg }) => !svg.closest("[hidden]"));
  const frame = () => corrections.viewers.forEach((viewer) => viewer.frame(pictures.classList.contains("whole")));
  const setView = (button, on) => {
    button.ariaPressed = pictures.classList.toggle(button.dataset.view, on);
    if (button.dataset.view === "whole") frame();
  };
  for (const button of all("[data-view]")) {
    const name = button.dataset.view;
    setView(button, (sessionStorage[name] ?? button.ariaPressed) === "true");
    button.onclick = () => {
      setView(button, button.ariaPressed !== "true");
      if (LASTING_VIEWS.includes(name)) sessionStorage[name] = button.ariaPressed;
    };
  }
  const zoom = (by) => visible().forEach((viewer) => viewer.zoom(by));
  for (const button of all("[data-zoom]")) button.onclick = () => zoom(Number(button.dataset.zoom));
  pictures.addEventListener("click", (event) => {
    const chosen = event.target.closest("[data-show]");
    if (!chosen) return;
    const pane = chosen.closest(".pane");
    for (const button of all("[data-show]", pane)) button.ariaPressed = button === chosen;
    for (const each of all(".photograph", pane)) each.hidden = each.dataset.photograph !== chosen.dataset.show;
    visible().forEach((viewer) => viewer.load());
  });
  const pick = (name) => {
    setView(document.querySelector("[data-view=outlines]"), true);
    const outlines = visible().flatMap(({ svg }) => all(`[data-outline=${name}]:not([hidden])`, svg));
    outlines[(outlines.indexOf(document.activeElement) + 1) % outlines.length]?.focus({ focusVisible: true });
  };
  Object.assign(keys, { 0: frame, "=": () => zoom(0.8), c: () => pick("cup"), d: () => pick("disc"), p: nextPhotographs });
  return () => (frame(), Promise.all(visible().map((viewer) => viewer.load())));
}

async function setUpReview() {
  const review = new Review(form, { showPictures: () => showPictures(), onSigned: () => location.assign(nextAddress()) });
  const showPictures = setUpView(review.corrections);
  keys.z = () => review.corrections.undo();
  await review.start(showPictures());
  send("POST", nextAddress(next.dataset.study)).catch(() => {});
}

next.addEventListener("click", (event) => {
  event.preventDefault();
  sessionStorage.skipped = JSON.stringify([...skipped, next.dataset.study]);
  location.assign(nextAddress(next.dataset.study));
});
if (form) setUpReview();
releaseFocusAfterPointer();
bindKeys(keys, ["+", "=", "-", "x"]);
showSigned();
keepPresence();
sendUnsavedDrafts(next.dataset.study);
