// Keeps a reader's draft on the server. Until it is there, as when the network or the sign-in has gone, the tab holds it.

import { send } from "./page.js";

const PAUSE_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 5000;
const PREFIX = `draft ${document.body.dataset.user} `;

// The next page may be made before a draft arrives, and then only the tab's copy can show it there.
let isLeaving = false;
addEventListener("beforeunload", () => (isLeaving = true));

/** Sends the tab's copy of one study's draft, and forgets it if nothing has changed meanwhile. */
async function hand(key, options) {
  const held = sessionStorage[key];
  if (!held) return;
  await send("PUT", `/studies/${key.slice(PREFIX.length)}/draft`, JSON.parse(held), options).catch((error) => {
    if (error.status !== 404) throw error;
  });
  if (sessionStorage[key] === held && !isLeaving) sessionStorage.removeItem(key);
}

/** Sends what earlier pages of this tab could not. */
export function sendLeftovers(except) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX) && key !== PREFIX + except) hand(key).catch(() => {});
}

export class Keeper {
  /** `onState` is told "kept", or "held" while only this tab has the draft. */
  constructor(study, onState) {
    Object.assign(this, { key: PREFIX + study, onState, sending: Promise.resolve() });
    addEventListener("pagehide", () => hand(this.key, { keepalive: true, signal: null }).catch(() => {}));
    addEventListener("beforeunload", (event) => this.isCutOff && !document.querySelector("main").hidden && event.preventDefault());
  }

  /** The newer of the server's draft and the tab's. */
  newest(stored) {
    const held = JSON.parse(sessionStorage[this.key] ?? "false");
    return held === false || (held && stored?.changed_at > held.changed_at) ? stored : held;
  }

  /** Null discards the draft. */
  keep(draft) {
    sessionStorage[this.key] = JSON.stringify(draft);
    this.sendIn(PAUSE_MILLISECONDS);
  }

  forget() {
    sessionStorage.removeItem(this.key);
    this.isCutOff = false;
  }

  sendIn(milliseconds) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), milliseconds);
  }

  /** One request at a time, so that they arrive in order. */
  flush() {
    return (this.sending = this.sending.then(() => hand(this.key)).then(
      () => ((this.isCutOff = false), this.onState("kept")),
      (error) => ((this.isCutOff = !error.status), this.onState("held"), this.sendIn(RETRY_MILLISECONDS)),
    ));
  }
}
