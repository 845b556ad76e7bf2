// Saving the marks as a model, which both screens then use.

import { ask } from "../dialog.js";
import { find, onPress } from "../dom.js";
import * as model from "../model.js";
import { notify, withdraw } from "../notices.js";
import { complain, json } from "../server.js";
import { counted, percent, spoken } from "../words.js";
import * as workspace from "./workspace.js";

const button = find("#save");

async function save() {
  if (!model.chosen) await model.load();
  const { name: start, source } = model.chosen, text = "It knows every action that has marks, and Try uses it at once.";
  const name = await ask({ title: "Save as a model", text, value: source === "saved" ? start : "my model", yes: "Save" });
  if (!name) return;
  const request = (overwrite) => {
    notify("saving", `Teaching ${name}…`, false);
    return workspace.inTurn(() => json("teach/save", { name, model: start, overwrite })).finally(() => withdraw("saving"));
  };
  const saved = await request(false).catch(async (error) => {
    if (error.status !== 412) throw error;
    return (await ask({ title: `Replace ${name}?`, text: error.message, yes: "Replace" })) && request(true);
  });
  if (!saved) return;
  await workspace.refresh();
  await model.load(saved.name);
  notify("saved", report(saved), saved.left_out.length > 0);
}

function report({ name, command, taught, left_out }) {
  const fits = taught.map(({ action, examples, hit, worst }) => {
    const found = worst ? `${percent(hit)} of them are found from the others, and ${worst} fits worst` : "more would help";
    return `${spoken(action)}: ${counted(examples, "photo")}; ${found}.`;
  });
  const opening = left_out.length ? [`Saved ${name}, but left out:`, ...left_out.map((each) => `• ${each}`)] : [`Saved ${name}. Try now uses it.`];
  return [...opening, ...fits, `Elsewhere: ${command}`].join("\n");
}

onPress(button, async () => {
  withdraw("saved");
  button.ariaBusy = button.disabled = true;
  await save().catch(complain("saved"));
  button.ariaBusy = button.disabled = false;
  button.focus();
});
