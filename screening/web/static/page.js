// What the pages' scripts share: requests and keys. A control's key is its data-key attribute.

// How long a request may go unanswered.
export const PATIENCE_MILLISECONDS = 20000;
export const NO_ANSWER = "The service is not answering. Try again.";
export const AS_JSON = { "Content-Type": "application/json" };

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const isTyping = (event) => event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");

/** Ignores the second click of a double click, which would press whatever has taken the button's place. */
export function onSingleClick(button, act) {
  button.addEventListener("click", ({ detail }) => detail < 2 && act());
}

/** Asks our own server. Throws an error whose message is for the user, with the `status` if the server gave one. */
export async function ask(path, { headers, ...options } = {}) {
  const csrf = document.querySelector(".top [name=csrf]").value;
  const response = await fetch(path, { ...options, headers: { ...headers, "X-CSRF-Token": csrf } }).catch(() => null);
  if (response?.ok) return response;
  const { detail } = (await response?.json().catch(() => null)) ?? {};
  throw Object.assign(new Error(detail ?? NO_ANSWER), { status: detail && response.status });
}

/** Sends JSON, and resolves to the answer's text. */
export async function send(method, path, value, options = {}) {
  const request = { method, headers: AS_JSON, body: JSON.stringify(value), signal: AbortSignal.timeout(PATIENCE_MILLISECONDS), ...options };
  return (await ask(path, request)).text().catch(() => Promise.reject(new Error(NO_ANSWER)));
}

/**
 * Calls `actions[key]` or presses the control with that key, unless the user is typing.
 * Only the keys in `repeating` act while held down: a held key would go on to act on the next page.
 */
export function bindKeys(actions, repeating = []) {
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") document.activeElement.blur();
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
    const key = event.key.toLowerCase();
    const control = all("[data-key]").find((each) => each.dataset.key === key);
    if (!control && !actions[key]) return;
    event.preventDefault();
    if (event.repeat && !repeating.includes(key)) return;
    if (!control) actions[key]();
    else if (control.matches("textarea, [type=search]")) control.focus();
    else control.click();
  });
}

/** Tells the next page that a study was signed, by number only: the browser keeps no patient's name. */
export function noteSigned(study, grade) {
  sessionStorage.signed = JSON.stringify({ study, grade });
}

/** Shows, once, what `noteSigned` left for this page. */
export function showSigned() {
  const notice = document.getElementById("signed");
  if (!sessionStorage.signed) return;
  const { study, grade } = JSON.parse(sessionStorage.signed);
  const link = Object.assign(document.createElement("a"), { href: `/studies/${study}`, textContent: `Study ${study}` });
  notice.replaceChildren("✓ ", link, ` signed as ${grade}`);
  sessionStorage.removeItem("signed");
}
