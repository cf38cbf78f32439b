// Makes a double click act once.

const DOUBLE_CLICK_MILLISECONDS = 700;
const RESEND_MILLISECONDS = 5000;

// Its second click must not press what the next page has under the pointer.
const buttons = document.querySelectorAll("[data-unhurried] button:enabled");
for (const button of buttons) button.disabled = true;
setTimeout(() => buttons.forEach((button) => (button.disabled = false)), DOUBLE_CLICK_MILLISECONDS);

// Nor may it send the form again: the second answer, that there is nothing left to do, would replace the first.
let sentAt = -Infinity;
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - sentAt < RESEND_MILLISECONDS) event.preventDefault();
  else sentAt = event.timeStamp;
});
