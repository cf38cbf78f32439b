// Leaves a page when its sign-in ends, or when its user's role or sites change.

import { leaveFor } from "./leaving.js";

const CHECK_MILLISECONDS = 10000;
const csrf = document.querySelector(".top [name=csrf]").value;
const here = "answersAForm" in document.body.dataset ? "/" : location.pathname + location.search;
let endsAt = Infinity;

function signInAgain() {
  leaveFor(here === "/" ? "/sign-in" : `/sign-in?${new URLSearchParams({ then: here })}`);
}

async function check() {
  const options = { headers: { "X-CSRF-Token": csrf }, signal: AbortSignal.timeout(CHECK_MILLISECONDS) };
  const response = await fetch("/signed-in", options).catch(() => null);
  if (response?.ok) {
    const signIn = await response.json();
    endsAt = Date.now() + 1000 * signIn.seconds;
    // Someone else has signed in in another tab, or this user's access has changed. The server decides again.
    if (signIn.csrf !== csrf || signIn.access !== document.body.dataset.access) leaveFor(here);
  } else if (response?.status === 401 || Date.now() > endsAt) signInAgain();
}

// The Back button can bring a page out of memory after its study was signed, or its reader left.
addEventListener("pageshow", (event) => event.persisted && leaveFor(here));
document.addEventListener("visibilitychange", () => document.hidden || check());
setInterval(check, CHECK_MILLISECONDS);
check();
