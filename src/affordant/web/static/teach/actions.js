// The list of actions: choosing the one to mark, adding, renaming and deleting.

import { ask } from "../dialog.js";
import { find, onPress, showChips } from "../dom.js";
import { complain } from "../server.js";
import { counted, spoken } from "../words.js";
import { edit } from "./history.js";
import * as workspace from "./workspace.js";

const field = find("#action");

// As the server spells it. Where the two differ, the first mark's label puts it right.
export const spelt = (name) => name.normalize("NFC").trim().toLowerCase().replace(/[\s_-]+/g, "_");

// The chosen action, which is asked for if there is none. Null if that is declined.
export async function needAction(text) {
  const name = workspace.action ?? (await ask({ title: "Name the action", text, value: "", yes: "Go on" }));
  if (name) workspace.choose(spelt(name));
  return workspace.action;
}

function show() {
  const { action, listing } = workspace, names = [...new Set([...listing.actions, ...(action ? [action] : [])])].sort();
  const chips = names.map((name) => {
    const count = workspace.marksOf(name).length, label = `${spoken(name)}, ${counted(count, "mark")}`;
    return { key: name, text: `${spoken(name)} · ${count}`, label, isOn: name === action, press: () => workspace.choose(name) };
  });
  showChips(find("#actions"), chips);
  find("#rename").disabled = find("#delete").disabled = !action;
}

function takeTyped() {
  if (field.value.trim()) workspace.choose(spelt(field.value));
  field.value = "";
}

async function rename() {
  const { action } = workspace, text = "With the name of another action, the two become one.";
  const to = await ask({ title: `Rename ${spoken(action)}`, text, value: spoken(action), yes: "Rename" });
  if (!to || spelt(to) === action) return;
  const [first] = await edit("relabel", { action, to });
  workspace.choose(first?.new.label ?? spelt(to));
}

async function remove() {
  const { action } = workspace, count = workspace.marksOf(action).length;
  if (count) {
    const text = `Its ${counted(count, "mark")} will go, and the photos stay. Undo brings it back.`;
    if (!(await ask({ title: `Delete ${spoken(action)}?`, text, yes: "Delete" }))) return;
    await edit("relabel", { action, to: null });
  }
  workspace.choose(workspace.listing.actions[0] ?? null);
}

field.onblur = takeTyped;
find("#new-action").onsubmit = (event) => (event.preventDefault(), takeTyped());
onPress(find("#rename"), () => rename().catch(complain("edit")));
onPress(find("#delete"), () => remove().catch(complain("edit")));
workspace.changes.addEventListener("listing", show);
workspace.changes.addEventListener("action", () => {
  show();
  const list = find("#actions"), chosen = list.querySelector("[aria-pressed=true]");
  if (chosen) list.scrollLeft += chosen.getBoundingClientRect().left - list.getBoundingClientRect().left - 20;
});
show();
