// Saves a reader's drafts on the server. The tab holds a copy until the server has it, in case the network or the sign-in has gone.
//
// Each load of a study's page saves under a name of its own, and lists the saved drafts that it `replaces`.
// So one tab never overwrites a draft that it has not shown. web/study/drafts.py is the other half.

import { send } from "./page.js";

const PAUSE_MILLISECONDS = 400;
const RETRY_MILLISECONDS = 5000;
const PREFIX = `draft ${document.body.dataset.user} `;

const studyOf = (key) => key.slice(PREFIX.length).split(" ")[0];
const heldDraft = (key) => JSON.parse(sessionStorage[key]);

// The server may make the next page before a draft reaches it. Only the tab's copy can then show the draft there.
let isLeaving = false;
addEventListener("beforeunload", () => (isLeaving = true));

/** Lists the keys of the drafts that this tab holds, oldest first. */
function heldKeys() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX) && heldDraft(key));
  return keys.sort((a, b) => heldDraft(a).changed_at - heldDraft(b).changed_at);
}

/** Sends one held draft, and drops the tab's copy unless it has changed meanwhile. */
async function sendHeld(key, options) {
  const held = sessionStorage[key];
  if (!held) return;
  try {
    await send("PUT", `/studies/${studyOf(key)}/draft`, JSON.parse(held), options);
  } catch (error) {
    const studyIsGone = error.status === 404;
    if (!studyIsGone) throw error;
  }
  if (sessionStorage[key] === held && !isLeaving) sessionStorage.removeItem(key);
}

/** Sends the drafts that earlier pages of this tab could not, but for those of the study that is open. */
export async function sendUnsavedDrafts(openStudy) {
  for (const key of heldKeys()) if (studyOf(key) !== openStudy) await sendHeld(key).catch(() => {});
}

export class DraftSaver {
  /** `onResult` is told after each attempt whether the server has the draft. */
  constructor(study, onResult) {
    Object.assign(this, { study, onResult, replaces: {}, sending: Promise.resolve(), isOffline: false });
    this.page = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.key = `${PREFIX}${study} ${this.page}`;
    addEventListener("pagehide", () => sendHeld(this.key, { keepalive: true, signal: null }).catch(() => {}));
    addEventListener("beforeunload", (event) => {
      const isSignedIn = !document.querySelector("main").hidden;
      if (this.isOffline && isSignedIn) event.preventDefault();
    });
  }

  get heldKeys() {
    return heldKeys().filter((key) => studyOf(key) === this.study);
  }

  /** Adds the drafts that only this tab has to those that the server sent, and gives the current ones, newest first. */
  withUnsaved(saved) {
    const drafts = [...this.heldKeys.map(heldDraft), ...saved].sort((a, b) => b.changed_at - a.changed_at);
    const isReplaced = (draft, index) =>
      drafts.slice(0, index).some(({ page }) => page === draft.page) || drafts.some(({ replaces }) => replaces?.[draft.page] >= draft.changed_at);
    return drafts.filter((draft, index) => !isReplaced(draft, index) && (draft.touched.length || draft.corrections.length));
  }

  /** Has the next save remove an earlier draft, which the reader has seen. */
  replace({ page, changed_at, replaces }) {
    // A draft that the server has not yet taken still owes it the removal of the ones before.
    const isUnsaved = this.heldKeys.some((key) => heldDraft(key).page === page);
    Object.assign(this.replaces, isUnsaved && replaces, { [page]: changed_at });
  }

  /** Saves this page's draft after a pause. One with nothing touched or corrected is a deletion. */
  save(draft) {
    sessionStorage[this.key] = JSON.stringify({ ...draft, page: this.page, changed_at: Date.now(), replaces: this.replaces });
    this.sendIn(PAUSE_MILLISECONDS);
  }

  sendIn(milliseconds) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.sendNow(), milliseconds);
  }

  /** Waits for any earlier request first, so that saves arrive in order. */
  sendNow() {
    this.sending = this.sending.then(async () => {
      try {
        for (const key of this.heldKeys) await sendHeld(key);
        this.isOffline = false;
        this.onResult(true);
      } catch (error) {
        this.isOffline = !error.status;
        this.onResult(false);
        this.sendIn(RETRY_MILLISECONDS);
      }
    });
    return this.sending;
  }
}
