// The keys of the second reader's page. A grade that is chosen by its key takes the focus, so that Enter sends the form.

import { bindKeys } from "./page.js";

document.getElementById("second-grade")?.addEventListener("change", ({ target }) => target.name === "grade" && target.focus());
bindKeys({});
