// From what was picked, dropped or pasted to videos, and photos with their depth and camera files.

import { settings } from "./model.js";
import { form, json } from "./server.js";

const MAX_FILES = 2000;
const LITTER = /(^|\/)(\.|__MACOSX\/|@eaDir\/|thumbs\.db$|desktop\.ini$)/i;

// Each is {file, path}, where the path starts with the folder that was given, if any.
export const picked = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

// Call it during the event, since the browser empties `transfer` afterwards.
export async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file"), found = [];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await walk(entry, found);
    else found.push(...picked([file]));
  }
  return found;
}

async function walk(entry, found) {
  const path = entry.fullPath.slice(1);
  if (LITTER.test(entry.name) || found.length > MAX_FILES) return;
  if (entry.isFile) return found.push({ file: await new Promise((...ends) => entry.file(...ends)), path });
  const reader = entry.createReader(), readMore = () => new Promise((...ends) => reader.readEntries(...ends));
  for (let batch = await readMore(); batch.length; batch = await readMore()) {
    for (const each of batch) await walk(each, found);
  }
}

// Gives `frames` of {photo, depth, camera}, `videos`, and the `rest`, each of which has its `kind`.
export async function sorted(given, isOnCard) {
  const files = given.filter(({ file, path }) => !LITTER.test(path === file.name ? path : path.replace(/^[^/]*/, "top")));
  if (files.length > MAX_FILES) throw new Error(`That is over ${MAX_FILES} files. For so many, use affordant ground or affordant teach.`);
  files.sort((one, other) => one.path.localeCompare(other.path, undefined, { numeric: true }));
  const byPath = new Map();
  for (const each of files) {
    each.kind = await kindOf(each);
    while (byPath.has(each.path)) each.path = `+${each.path}`; // two folders may each give a file of one name
    byPath.set(each.path, each);
  }
  const listed = files.filter(({ kind }) => kind !== "video" && kind !== "other").map(({ path, kind }) => ({ path, kind }));
  const paired = await json("page/frames", { files: listed });
  const used = new Set(paired.flatMap(Object.values));
  // A 16-bit grey picture that nothing shows to be depth is a photo.
  if (!isOnCard && !files.some(({ kind }) => kind === "camera" || kind === "text")) {
    for (const { path } of files.filter(({ file, path, kind }) => kind === "depth" && !used.has(path) && mayBe("photo", file))) {
      paired.push({ photo: path });
      used.add(path);
    }
  }
  const at = (path) => byPath.get(path)?.file;
  return {
    frames: paired.map(({ photo, depth, camera }) => ({ photo: at(photo), depth: at(depth), camera: at(camera) })),
    videos: files.filter(({ kind }) => kind === "video").map(({ file }) => file),
    rest: files.filter(({ kind, path }) => kind !== "video" && !used.has(path)),
  };
}

const mayBe = (kind, file) => settings.suffixes[kind].some((suffix) => file.name.toLowerCase().endsWith(suffix));

async function kindOf({ file, path }) {
  const may = (kind) => mayBe(kind, file);
  if (may("video")) return "video";
  if ((may("depth") || may("text")) && file.size < settings.max_upload) {
    const kind = await withinLimit(file).then((copy) => json("page/kind", form({ file: copy })), () => "other");
    if (kind !== "other") return kind;
  }
  if (may("text")) return "text";
  return may("photo") || path === file.name ? "photo" : "other"; // a file that was given by itself gets an answer
}

// A copy to send. The file itself could be changed or moved meanwhile, and sending it would look like a lost server.
export async function withinLimit(file) {
  const limit = settings.max_upload;
  if (file.size >= limit) throw new Error(`${file.name}: over this server's limit of ${limit / 1e6} MB, which affordant serve --max-upload sets`);
  const content = await file.arrayBuffer().catch(() => Promise.reject(new Error(`${file.name}: can't be read`)));
  return new File([content], file.name);
}
