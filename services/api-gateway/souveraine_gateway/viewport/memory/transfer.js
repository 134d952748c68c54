// Files on their way to and from the server.
import { ApiError, queryText } from "../lib/api.js";
import { pageKey, session } from "../lib/session.js";
import { html, useId, useState } from "../lib/ui.js";
import { Problem } from "../parts/states.js";

/** Not with fetch, which cannot say how far an upload has got. Unlike our other requests, this sends cookies. */
export const upload = (method, path, body, onProgress, query) =>
  new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open(method, `v1/${path}${queryText(query)}`);
    if (pageKey) sending.setRequestHeader("Authorization", `Bearer ${pageKey}`);
    sending.responseType = "json";
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onerror = () => reject(new ApiError("The upload broke off, or the file could not be opened.", 0));
    sending.onload = () => {
      const { status, response } = sending;
      if (status === 401) session.dispatchEvent(new Event("refused"));
      if (status < 300) resolve(response);
      else
        reject(new ApiError(response?.detail ?? "The server did not take the file.", status, response ?? {}));
    };
    sending.send(body);
  });

export function formWith(file) {
  const form = new FormData();
  form.append("file", file);
  return form;
}

/** Without a `value`, it shows that work goes on. */
export const Progress = ({ label, value }) =>
  html`<progress aria-label=${label} ...${value > 0 && { value }}></progress>`;

/** Takes files that are chosen or dropped, and gives each in turn to `send(file, onProgress)`. */
export function Dropzone({ label, hint, send, ...attributes }) {
  const [uploads, setUploads] = useState([]);
  const id = useId();
  const change = (file, to) =>
    setUploads((all) => all.flatMap((each) => (each.file === file ? (to ? [{ file, ...to }] : []) : [each])));

  async function onChange({ target }) {
    const files = [...target.files];
    target.value = "";
    setUploads((all) => [...all.filter((each) => !each.error), ...files.map((file) => ({ file }))]);
    for (const file of files) {
      await send(file, (share) => change(file, { share })).then(
        () => change(file),
        (error) => change(file, { error }),
      );
    }
  }

  const state = ({ file, share, error }) =>
    error
      ? html`<${Problem} error=${error}>${error.message.includes(file.name) ? "Not added:" : `${file.name} was not added.`}<//>`
      : html`<p class="sending">Uploading ${file.name} <${Progress} label="Uploading ${file.name}" value=${share} /></p>`;
  return html`
    <div class="dropzone">
      <label for=${id}>${label}</label>
      <small id="${id}-hint">${hint}</small>
      <input id=${id} type="file" aria-describedby="${id}-hint" onChange=${onChange} ...${attributes} />
    </div>
    ${uploads.map(state)}
  `;
}
