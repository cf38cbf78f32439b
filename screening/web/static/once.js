// Makes a double click act once.

const DOUBLE_CLICK_MILLISECONDS = 700;
const RESEND_MILLISECONDS = 5000;

// The second click must not press a button that the next page has put under the pointer.
const buttons = document.querySelectorAll("[data-unhurried] button:enabled");
for (const button of buttons) button.disabled = true;
setTimeout(() => buttons.forEach((button) => (button.disabled = false)), DOUBLE_CLICK_MILLISECONDS);

// The second click must not send the form again. Its answer, that there is nothing left to do, would hide the first.
let sentAt = -Infinity;
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - sentAt < RESEND_MILLISECONDS) event.preventDefault();
  else sentAt = event.timeStamp;
});
