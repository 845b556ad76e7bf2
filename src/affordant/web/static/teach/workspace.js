// What the server holds, and which action this tab is marking. Every change goes through here, in the order made.

import * as model from "../model.js";
import { withdraw } from "../notices.js";
import { complain, json } from "../server.js";
import { coalesced, newQueue } from "../tasks.js";

export const changes = new EventTarget(); // "listing" and "action"
export const inTurn = newQueue();
export let listing = { photos: [], actions: [], problems: [] };
export let action = sessionStorage.action || null; // it may have no marks yet

export const marksOf = (name) => listing.photos.flatMap(({ marks }) => marks).filter((mark) => mark.action === name);

export function choose(name) {
  if (name === action) return;
  action = name;
  sessionStorage.action = name ?? "";
  changes.dispatchEvent(new Event("action"));
}

export const refresh = coalesced(async () => {
  const latest = await json("teach").catch(complain("workspace"));
  if (!latest || JSON.stringify(latest) === JSON.stringify(listing)) return;
  listing = latest;
  withdraw("saved", "edit");
  choose(action ?? listing.actions[0] ?? null);
  changes.dispatchEvent(new Event("listing"));
});

// By photo: what all of an action's marks together give it.
export const heatmaps = (name) => json(`teach/heatmaps?${new URLSearchParams({ action: name, model: model.chosen?.name ?? "" })}`);
