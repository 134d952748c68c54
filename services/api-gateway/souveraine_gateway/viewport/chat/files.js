// The images and documents of a draft.
import { keepLarge, recallLarge } from "../lib/storage.js";
import { useEffect, useState } from "../lib/ui.js";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];
const MOST_FILES = 10;
const MOST_IMAGE_MEGABYTES = 8;
const MOST_MEGABYTES = 32;

function read(file) {
  const { name, size, type } = file;
  const isImage = IMAGE_TYPES.includes(type);
  if (!isImage && /^(image\/(?!svg)|audio\/|video\/(?!mp2t|vnd\.dlna))/.test(type))
    throw new Error(`“${name}” is not a document, nor a PNG, JPEG, WebP or GIF image.`);
  if (!size) throw new Error(`“${name}” is empty.`);
  if (isImage && size > MOST_IMAGE_MEGABYTES * 2 ** 20)
    throw new Error(`“${name}” is over ${MOST_IMAGE_MEGABYTES} MB.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name, size, isImage, url: reader.result });
    reader.onerror = () => reject(new Error(`“${name}” could not be read.`));
    reader.readAsDataURL(file);
  });
}

/** The attached files, with these added. */
export async function withFiles(attached, files) {
  const all = [...attached, ...files];
  if (all.length > MOST_FILES) throw new Error(`A message can hold ${MOST_FILES} files.`);
  if (all.reduce((sum, { size }) => sum + size, 0) > MOST_MEGABYTES * 2 ** 20)
    throw new Error(
      `A message can hold ${MOST_MEGABYTES} MB of files. Add larger ones under Memory, Documents.`,
    );
  return [...attached, ...(await Promise.all(files.map(read)))];
}

export const partOf = ({ name, isImage, url }) =>
  isImage ? { type: "image", source: { url } } : { type: "file", file: { filename: name, file_data: url } };

/** A draft's files, which outlast a reload. They are undefined until they have been read. */
export function useDraftFiles(name) {
  const [files, setFiles] = useState();
  useEffect(() => void recallLarge(name).then((kept) => setFiles((shown) => shown ?? kept ?? [])), []);
  async function change(changed) {
    await keepLarge(name, changed.length ? changed : null);
    setFiles(changed);
  }
  return [files, change];
}
