// Takes a page off the screen when its user may no longer see it.

import { PATIENCE_MILLISECONDS } from "./page.js";

// The user may be on the way to another page already. Signing out and changing a password both end the old sign-in
// before that page arrives, and a second navigation would cancel theirs.
let waitUntil = 0;
addEventListener("beforeunload", () => (waitUntil = Date.now() + PATIENCE_MILLISECONDS));
addEventListener("pagehide", () => (waitUntil = 0));

/** Blanks the page first, since the next one may be slow to come or the network away. */
export function leaveFor(address) {
  document.querySelector("main").hidden = true;
  setTimeout(() => location.replace(address), Math.max(0, waitUntil - Date.now()));
}
