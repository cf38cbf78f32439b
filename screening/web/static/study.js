// The study page: the view's switches, and the way to the next study.

import { all, bindKeys, send, showSigned } from "./page.js";
import { Review } from "./review.js";
import { sendUnsavedDrafts } from "./saving.js";

// These switches stay as they are set from one study to the next.
const LASTING_VIEWS = ["outlines", "red-free"];
const PRESENCE_MILLISECONDS = 15000;
// A page that is left open must not keep its study from colleagues.
const IDLE_MILLISECONDS = 180000;
// The skipped studies go in an address, which must not grow without end.
const MOST_SKIPPED = 400;

const next = document.getElementById("next");
const form = document.getElementById("review");
const study = next.dataset.study;
const skipped = JSON.parse(sessionStorage.skipped ?? "[]").slice(-MOST_SKIPPED);
// What each key does that no control on the page has as its data-key.
const keys = { k: () => history.back() };

/** Gives the address that leads to the next study to read. */
function nextAddress(...alsoSkipping) {
  const address = new URL(next.href);
  for (const each of [...skipped, ...alsoSkipping]) address.searchParams.append("skip", each);
  return address;
}

/** Keeps telling the server that this study is being read, for as long as the reader is active. */
function reportPresence() {
  let activeAt = Date.now();
  for (const kind of ["pointermove", "keydown", "wheel"]) addEventListener(kind, () => (activeAt = Date.now()), { passive: true });
  setInterval(() => {
    if (Date.now() - activeAt < IDLE_MILLISECONDS) send("PUT", `/studies/${study}/presence`).catch(() => {});
  }, PRESENCE_MILLISECONDS);
}

function showNextPhotographs() {
  for (const shown of all("[data-show][aria-pressed=true]")) (shown.nextElementSibling ?? shown.parentNode.firstElementChild).click();
}

/** After a click or a choice with the pointer, the keys should still go to the study and not to that control. */
function releaseFocusAfterPointer() {
  let isPointing = false;
  document.addEventListener("pointerdown", () => (isPointing = true));
  document.addEventListener("keydown", () => (isPointing = false));
  document.addEventListener("click", ({ target }) => isPointing && target.closest("[type=button], #signing summary, [target]")?.blur());
  document.addEventListener("change", ({ target }) => isPointing && target.matches("select") && target.blur());
}

/** The toolbar above the photographs. Each switch sets a class on `.pictures`, and study.css does the rest. */
class Toolbar {
  constructor(corrections) {
    this.corrections = corrections;
    this.pictures = document.querySelector(".pictures");
    for (const button of all("[data-view]")) {
      const name = button.dataset.view;
      this.set(name, (sessionStorage[name] ?? button.ariaPressed) === "true");
      button.addEventListener("click", () => {
        this.set(name, button.ariaPressed !== "true");
        if (LASTING_VIEWS.includes(name)) sessionStorage[name] = button.ariaPressed;
      });
    }
    for (const button of all("[data-zoom]")) button.addEventListener("click", () => this.zoom(Number(button.dataset.zoom)));
    this.pictures.addEventListener("click", ({ target }) => {
      if (target.matches("[data-show]")) this.choosePhotograph(target);
    });
  }

  get visibleViewers() {
    return [...this.corrections.viewers.values()].filter(({ svg }) => !svg.closest("[hidden]"));
  }

  set(name, isOn) {
    document.querySelector(`[data-view=${name}]`).ariaPressed = this.pictures.classList.toggle(name, isOn);
    if (name === "whole") this.frame();
  }

  frame() {
    this.corrections.viewers.forEach((viewer) => viewer.frame(this.pictures.classList.contains("whole")));
  }

  zoom(factor) {
    for (const viewer of this.visibleViewers) viewer.zoom(factor);
  }

  choosePhotograph(chosen) {
    const pane = chosen.closest(".pane");
    for (const button of all("[data-show]", pane)) button.ariaPressed = button === chosen;
    for (const each of all(".photograph", pane)) each.hidden = each.dataset.photograph !== chosen.dataset.show;
    for (const viewer of this.visibleViewers) viewer.load();
  }

  /** Moves the focus to the next eye's disc or cup, so that the arrow keys correct it. */
  focusOutline(name) {
    this.set("outlines", true);
    const outlines = this.visibleViewers.flatMap(({ svg }) => all(`[data-outline=${name}]:not([hidden])`, svg));
    outlines[(outlines.indexOf(document.activeElement) + 1) % outlines.length]?.focus({ focusVisible: true });
  }

  /** Resolves to whether each visible picture could be shown. */
  showPictures() {
    this.frame();
    return Promise.all(this.visibleViewers.map((viewer) => viewer.load()));
  }
}

async function setUpReview() {
  const review = new Review(form, { showPictures: () => toolbar.showPictures(), onSigned: () => location.assign(nextAddress()) });
  const toolbar = new Toolbar(review.corrections);
  Object.assign(keys, {
    0: () => toolbar.frame(),
    "=": () => document.querySelector("[data-key='+']").click(),
    c: () => toolbar.focusOutline("cup"),
    d: () => toolbar.focusOutline("disc"),
    p: showNextPhotographs,
    z: () => review.corrections.undo(),
  });
  await review.start(toolbar.showPictures());
  // A POST to that address has the server decode the next study's pictures while this one is being read.
  send("POST", nextAddress(study)).catch(() => {});
}

next.addEventListener("click", (event) => {
  event.preventDefault();
  sessionStorage.skipped = JSON.stringify([...skipped, study]);
  location.assign(nextAddress(study));
});
if (form) setUpReview();
releaseFocusAfterPointer();
bindKeys(keys, ["+", "=", "-", "x"]);
showSigned();
reportPresence();
sendUnsavedDrafts(study);
