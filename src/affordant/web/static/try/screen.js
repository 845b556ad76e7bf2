// The Try screen: a card for each photo or video, the newest on top.

import { find, onPress } from "../dom.js";
import * as model from "../model.js";
import { notify } from "../notices.js";
import { call, complain } from "../server.js";
import { newQueue } from "../tasks.js";
import { PhotoCard } from "./photo-card.js";
import { VideoCard } from "./video-card.js";

const MAX_CARDS = 100; // from one drop
const results = find("#results"), cards = new WeakMap(), inTurn = newQueue();
const everyCard = () => [...results.children].map((element) => cards.get(element));

// Gives the files that it has no use for.
export function add({ frames, videos, rest }, target) {
  const added = [...videos.map((file) => () => new VideoCard(file)), ...frames.map((frame) => () => new PhotoCard(frame))];
  if (added.length > MAX_CARDS) notify("limit", `Only the first ${MAX_CARDS} of these ${added.length} are shown. For more, use affordant ground.`);
  if (added.length) return show(added.slice(0, MAX_CARDS).map((newCard) => newCard())), rest;
  // Depth or a camera by itself is for the photo that it was dropped on, or else the latest.
  const card = cards.get(target?.closest?.(".card")) ?? everyCard()[0];
  const [depth, camera] = [["depth"], ["camera", "text"]].map((kinds) => rest.find(({ kind }) => kinds.includes(kind)));
  if (!(card instanceof PhotoCard) || !(depth || camera)) return rest;
  card.depth.set({ depth: depth?.file, camera: camera?.file });
  card.reveal();
  return rest.filter((each) => each !== depth && each !== camera);
}

export function useWebcam() {
  const open = everyCard().find((card) => card.isWebcam);
  open?.remove();
  show([new VideoCard(null)]);
}

export function setShown(isShown) {
  if (!isShown) for (const card of everyCard()) card.pause?.();
}

function show(added) {
  for (const card of added) cards.set(card.element, card);
  results.prepend(...added.map((card) => card.element));
  scrollTo(0, 0);
  refresh(added);
  added[0].play?.();
}

// One after another, since a hundred at once would fill the server's queue.
function refresh(some) {
  for (const card of some) {
    card.showWork("Waiting");
    inTurn(() => card.element.isConnected && card.refresh());
  }
}

async function addSample() {
  const file = async (name) => new File([await (await call(`page/sample/${name}`)).blob()], name);
  const [photo, depth, camera] = await Promise.all(["table.jpg", "table_depth.png", "camera.json"].map(file));
  show([new PhotoCard({ photo, depth, camera }, "A simulated sample, from YCB scans (Calli et al., 2015; CC BY 4.0)")]);
}

onPress(find("#sample"), () => addSample().catch(complain("files")));
model.changes.addEventListener("change", () => refresh(everyCard()));
results.addEventListener("keep-frame", ({ detail: photo }) => show([new PhotoCard({ photo })]));
// The server can follow few videos at once, so one that starts stops the others.
results.addEventListener("play", ({ target }) => everyCard().forEach((card) => card.element.contains(target) || card.pause?.()), true);
