// The Teach screen: a card for each photo of the workspace, kept in step with the server and so with other tabs.

import { find, setText } from "../dom.js";
import * as model from "../model.js";
import { notify, withdraw } from "../notices.js";
import { complain } from "../server.js";
import { coalesced } from "../tasks.js";
import { spoken } from "../words.js";
import { needAction, spelt } from "./actions.js";
import { ExampleCard } from "./example-card.js";
import "./saving.js";
import { addPhoto, addVideo } from "./uploads.js";
import * as viewfinder from "./viewfinder.js";
import * as workspace from "./workspace.js";

const LOOK_EVERY = 1500; // milliseconds, for what other tabs and programs have changed
const cards = new Map();
let isShown = false;

export const useWebcam = viewfinder.open;

export function setShown(shown) {
  isShown = shown;
  if (shown) workspace.refresh().then(showHeat);
  else viewfinder.close(), withdraw("saved", "edit", "workspace", "heat");
}

// Gives the files that it has no use for.
export async function add({ frames, videos, rest }) {
  const action = videos.length ? await needAction("What does the person in the video do?") : null;
  const uploads = [...frames.map(({ photo }) => addPhoto(photo)), ...(action ? videos.map((video) => addVideo(video, action)) : [])];
  if (uploads.length) {
    find("#uploads").children[find("#uploads").children.length - uploads.length].scrollIntoView({ block: "nearest" });
    uploads[0].then(([id]) => cards.get(id)?.reveal());
  }
  return rest.filter(({ kind }) => kind !== "depth" && kind !== "camera");
}

function showCards() {
  const { listing: { photos, problems }, action } = workspace;
  for (const [id, card] of cards) if (!photos.some((photo) => photo.id === id)) card.element.remove(), cards.delete(id);
  for (const photo of photos) {
    if (!cards.has(photo.id)) find("#examples").append(cards.set(photo.id, new ExampleCard(photo)).get(photo.id).element);
    cards.get(photo.id).show(photo);
  }
  if (problems.length) notify("workspace", problems.join("\n"));
  else withdraw("workspace");
  const how = `Click or drag a box where ${action ? spoken(action) : "the action"} happens. Shift or "Not it" marks where it doesn't.`;
  setText(find("#teach-hint"), photos.length ? how : "");
  showHeat();
}

const showHeat = coalesced(async () => {
  if (!isShown) return;
  const { action, listing } = workspace;
  for (const card of cards.values()) card.showWork(action && card.photo.size ? "Learning" : "");
  withdraw("heat");
  const found = action && cards.size ? await workspace.heatmaps(action).catch(complain("heat")) : null;
  if (action !== workspace.action) return;
  for (const [id, card] of cards) card.showFound(found?.[id]);
  if (listing === workspace.listing) for (const card of cards.values()) card.showWork();
});

workspace.changes.addEventListener("listing", showCards);
workspace.changes.addEventListener("action", () => {
  for (const card of cards.values()) card.showFound(null);
  showCards();
});
workspace.changes.addEventListener("reversed", ({ detail: { photo, label } }) => {
  workspace.choose(spelt(label));
  cards.get(photo)?.reveal();
});
model.changes.addEventListener("change", showHeat);
find("#negative").onclick = ({ target }) => (target.ariaPressed = target.ariaPressed !== "true");
setInterval(() => isShown && !document.hidden && workspace.refresh(), LOOK_EVERY);
