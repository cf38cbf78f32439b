// Keeps a list up to date, and lets the keyboard move through it.

import { keepFresh } from "./live.js";
import { all, bindKeys, showSigned } from "./page.js";
import { sendUnsavedDrafts } from "./saving.js";

const REFRESH_MILLISECONDS = 3000;

function moveFocus(by) {
  const links = all("a.patient");
  // As on a study's page, K goes back to the study that was just signed.
  if (by < 0 && !links.includes(document.activeElement)) document.querySelector("#signed a")?.click();
  links[Math.max(links.indexOf(document.activeElement) + by, 0)]?.focus();
}

const filters = document.getElementById("filters");
if (filters) {
  const { search, state } = filters.elements;
  for (const select of all("select", filters)) select.addEventListener("change", () => filters.requestSubmit());
  // Someone who looks for a patient wants every visit, read or not.
  search.addEventListener("input", () => {
    if (!search.defaultValue || !search.value) state.value = search.value ? "all" : "unread";
  });
}
sessionStorage.removeItem("skipped");
bindKeys({ j: () => moveFocus(1), k: () => moveFocus(-1) }, ["j", "k"]);
sendUnsavedDrafts();
showSigned();
keepFresh(REFRESH_MILLISECONDS);
