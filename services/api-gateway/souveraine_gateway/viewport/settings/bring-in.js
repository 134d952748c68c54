import { post, write } from "../lib/api.js";

const TAR_MARK = { at: 257, text: "ustar" };

/** Makes an agent from a whole agent's tar or from an agent file, whatever the file is called. */
export async function bringIn(file, model) {
  const mark = await file.slice(TAR_MARK.at, TAR_MARK.at + TAR_MARK.text.length).text();
  if (mark === TAR_MARK.text)
    return write("POST", "agents/import/whole", { body: file, query: { model: model || null } });
  const form = new FormData();
  form.set("file", file);
  form.set("model", model);
  return post("agents/import", form);
}
