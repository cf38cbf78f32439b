// Keeps the parts of a page that are marked data-live up to date.

import { leaveFor } from "./leaving.js";
import { PATIENCE_MILLISECONDS, all, parse } from "./page.js";

/** Changes only what differs, so that focus stays and thumbnails are not fetched again. */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.tagName === "TBODY") return updateRows(shown, fresh);
  const alike = shown.cloneNode().isEqualNode(fresh.cloneNode()) && shown.childNodes.length === fresh.childNodes.length;
  if (!alike) return shown.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => update(child, children[index]));
}

/** Matches rows by their id, so that a row which moves keeps its focus. A new row is briefly highlighted. */
function updateRows(shown, fresh) {
  const rows = [...fresh.rows];
  for (const row of [...shown.rows]) if (!rows.some(({ id }) => id === row.id)) row.remove();
  rows.forEach((row, index) => {
    const known = shown.rows.namedItem(row.id);
    if (shown.rows[index]?.id !== row.id) shown.insertBefore(known ?? row, shown.rows[index] ?? null);
    if (known) update(known, row);
    else row.animate([{ background: "#fff2d6" }, {}], 3000);
  });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  // The sign-in has expired, and patients' names must not stay on the screen.
  if (response.redirected) return leaveFor(response.url);
  if (!response.ok) throw new Error(response.statusText);
  const page = parse(await response.text());
  for (const part of all("[data-live]")) update(part, page.getElementById(part.id));
}

/** Fetches the page again and again while it is visible, and shows a notice while that fails. */
export function keepFresh(milliseconds) {
  setTimeout(async () => {
    if (!document.hidden) {
      const isOnline = await refresh().then(() => true, () => false);
      document.getElementById("offline").hidden = isOnline;
    }
    keepFresh(milliseconds);
  }, milliseconds);
}
