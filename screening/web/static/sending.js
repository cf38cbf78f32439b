// Posts a form with large files. It may take as long as it needs while bytes are moving, and is given up when they stop.

const SILENCE_MILLISECONDS = 60000;
const NO_ANSWER = "The service did not answer. Upload again: a picture that did arrive is not added twice.";

/** Resolves to the JSON answer. Throws an error whose message is for the user, with the `status` if the server gave one. */
export function postFiles(path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    let deadline;
    const waitAgain = () => {
      clearTimeout(deadline);
      deadline = setTimeout(() => request.abort(), SILENCE_MILLISECONDS);
    };
    request.upload.addEventListener("progress", ({ loaded, total }) => (waitAgain(), onProgress(loaded / total)));
    request.addEventListener("loadend", () => {
      clearTimeout(deadline);
      const { status, response } = request;
      if (status === 200 && response) resolve(response);
      else reject(Object.assign(new Error(response?.detail ?? NO_ANSWER), { status }));
    });
    request.open("POST", path);
    request.setRequestHeader("X-CSRF-Token", document.querySelector(".top [name=csrf]").value);
    request.send(body);
    waitAgain();
  });
}
