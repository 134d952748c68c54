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
