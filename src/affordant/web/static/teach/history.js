// Undo and redo. A tab keeps its own edits, so it never takes back another's.

import { find } from "../dom.js";
import { notify } from "../notices.js";
import { complain, json } from "../server.js";
import * as workspace from "./workspace.js";

const MAX_STEPS = 100;
const stacks = JSON.parse(sessionStorage.history ?? '{"undo": [], "redo": []}'); // of lists of edits

// Asks the server for a change that answers with its edits, and gives those.
export function edit(path, body) {
  return workspace.inTurn(async () => {
    const made = await json(`teach/${path}`, body);
    if (made.length) keep({ undo: [...stacks.undo, made].slice(-MAX_STEPS), redo: [] });
    await workspace.refresh();
    return made;
  });
}

// `from` is "undo" or "redo". Each reverses the edits on top of its stack, and puts the reversal on the other.
async function reverse(from, to) {
  const edits = stacks[from].at(-1)?.toReversed().map((each) => ({ ...each, old: each.new, new: each.old }));
  if (!edits) return;
  const made = await json("teach/edits", edits).catch((error) => (error.status === 422 ? [] : Promise.reject(error)));
  keep({ [from]: stacks[from].slice(0, -1), [to]: made.length ? [...stacks[to], made] : stacks[to] });
  await workspace.refresh();
  if (!made.length) return notify("edit", `There was nothing to ${from}: those marks have been changed elsewhere, or their photo removed.`);
  const [{ photo, old, new: shape }] = made;
  workspace.changes.dispatchEvent(new CustomEvent("reversed", { detail: { photo, label: (shape ?? old).label } }));
}

function keep(changed) {
  Object.assign(stacks, changed);
  for (const name of ["undo", "redo"]) find(`#${name}`).disabled = !stacks[name].length;
  try {
    sessionStorage.history = JSON.stringify(stacks);
  } catch {
    delete sessionStorage.history; // too large to outlast a reload
  }
}

const undo = (find("#undo").onclick = () => workspace.inTurn(() => reverse("undo", "redo")).catch(complain("edit")));
const redo = (find("#redo").onclick = () => workspace.inTurn(() => reverse("redo", "undo")).catch(complain("edit")));

addEventListener("keydown", (event) => {
  const act = { z: event.shiftKey ? redo : undo, y: redo }[event.key?.toLowerCase()];
  const isTyping = event.target.matches?.("input") && event.target.value;
  if (!act || !(event.ctrlKey || event.metaKey) || isTyping || find("dialog").open || !find("#undo").offsetParent) return;
  event.preventDefault(); // or the browser would also take back what was last typed, wherever that was
  act();
});
keep({});
