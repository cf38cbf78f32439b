// Prints the letters that a button names, showing how far it has got.

import { AS_JSON, NO_ANSWER, ask } from "./page.js";

const status = document.getElementById("printing");
let busy = false;

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = part.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function offer(base64, count, remark) {
  const pdf = new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))], { type: "application/pdf" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(pdf), download: "letters.pdf", textContent: "letters.pdf" });
  status.replaceChildren(`The letters for ${count} ${count === 1 ? "patient" : "patients"} are in `, link, `. ${remark}`);
  link.click();
}

async function print(batch) {
  const bar = Object.assign(document.createElement("progress"), { ariaLabel: "Letters made" });
  const words = new Text(" Making the letters…");
  status.replaceChildren(bar, words);
  const response = await ask("/letters", { method: "POST", headers: AS_JSON, body: batch });
  for await (const { done, of, pdf, detail } of linesOf(response)) {
    if (pdf) return offer(pdf, bar.max, detail);
    if (detail) return detail;
    Object.assign(bar, { max: of, value: done });
    words.data = ` ${done} of ${of}`;
  }
  return NO_ANSWER;
}

document.addEventListener("click", async ({ target }) => {
  const batch = target.closest("[data-letters]")?.dataset.letters;
  if (!batch || busy) return;
  busy = true;
  status.hidden = false;
  status.classList.remove("bad");
  const problem = await print(batch).catch((error) => (error.status ? error.message : NO_ANSWER));
  if (problem) status.replaceChildren(problem);
  status.classList.toggle("bad", Boolean(problem));
  busy = false;
});
