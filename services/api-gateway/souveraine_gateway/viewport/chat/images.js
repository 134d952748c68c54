import { keepLarge, recallLarge } from "../lib/storage.js";
import { useEffect, useState } from "../lib/ui.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];
const MOST_IMAGES = 4;
const MOST_MEGABYTES = 8;

function dataUrl(file) {
  if (!IMAGE_TYPES.includes(file.type))
    throw new Error(`“${file.name}” is not a PNG, JPEG, WebP or GIF image.`);
  if (file.size > MOST_MEGABYTES * 2 ** 20) throw new Error(`“${file.name}” is over ${MOST_MEGABYTES} MB.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** The attached images, as data URLs, with these files added. */
export async function withImages(attached, files) {
  if (attached.length + files.length > MOST_IMAGES)
    throw new Error(`A message can hold ${MOST_IMAGES} images.`);
  return [...attached, ...(await Promise.all(files.map(dataUrl)))];
}

/** A draft's images, which outlast a reload. They are undefined until they have been read. */
export function useDraftImages(name) {
  const [images, setImages] = useState();
  useEffect(() => void recallLarge(name).then((kept) => setImages((shown) => shown ?? kept ?? [])), []);
  async function change(changed) {
    await keepLarge(name, changed.length ? changed : null);
    setImages(changed);
  }
  return [images, change];
}
