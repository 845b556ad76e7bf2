// The one model that both screens use. Each tab has its own choice, so that no one changes another's, or a robot's.

import { find, make } from "./dom.js";
import { complain, json } from "./server.js";
import { counted, spoken } from "./words.js";

const GROUPS = { saved: "Saved here", served: "Served", shipped: "Shipped" };
const picker = find("#model");

export const changes = new EventTarget();
export let settings = null; // as /v1/page/settings gives them
export let chosen = null; // one of `settings.models`

// With `saved`, that model is chosen, and counts as a change even if its name is the same.
export async function load(saved) {
  const earlier = settings;
  settings = await json("page/settings");
  const groups = Object.entries(GROUPS).map(([source, label]) => {
    const group = make("optgroup", { label }), own = settings.models.filter((model) => model.source === source);
    group.append(...own.map(({ name, problem }) => make("option", { value: name, textContent: problem ? `${name} (damaged)` : name })));
    return group;
  });
  if (JSON.stringify(earlier?.models) !== JSON.stringify(settings.models)) picker.replaceChildren(...groups.filter((group) => group.children.length));
  const named = (name) => settings.models.find((model) => model.name === name);
  choose(named(saved ?? chosen?.name) ?? named(sessionStorage[`model after ${settings.first_choice}`]) ?? named(settings.first_choice), Boolean(saved));
}

function choose(model, isNew) {
  const hasChanged = isNew || model.name !== chosen?.name, { name, actions = [], taught = [], problem } = (chosen = model);
  // A server that is started on another model opens with that one.
  picker.value = sessionStorage[`model after ${settings.first_choice}`] = name;
  const ordered = [...new Set([...taught, ...actions])];
  find("#model-actions-button").textContent = counted(actions.length, "action");
  find("#model-actions h2").textContent = `The actions of ${name}`;
  find("#model-actions p").textContent = problem ?? (taught.length ? "Those in bold were taught." : "");
  find("#model-actions ul").replaceChildren(
    ...ordered.map((action) => make("li", { textContent: spoken(action), className: taught.includes(action) ? "taught" : "" })),
  );
  find("#known-actions").replaceChildren(...ordered.map((action) => new Option(spoken(action))));
  if (hasChanged) changes.dispatchEvent(new Event("change"));
}

picker.onchange = () => choose(settings.models.find((model) => model.name === picker.value));
addEventListener("focus", () => load().catch(complain("server"))); // another tab may have saved one
