// The Teach page. The server holds all of its state, and answers each change with the whole of it.

import { colourHeatmap, newCard, Picture } from "./picture.js";
import { call, clearProblems, complain, form } from "./server.js";

const find = (selector) => document.querySelector(selector);
const actionField = find("#action"), cards = new Map();
const action = () => actionField.value.trim();
const query = () => (action() ? `?action=${encodeURIComponent(action())}` : "");
let queue = Promise.resolve();

// One request at a time, so that quick clicks are stored and shown in their order.
function change(path, body, method) {
  queue = queue.then(async () => show(await (await call(`teach${path}`, body, method)).json())).catch(complain);
  return queue;
}

export const add = (file) => change(`/photos${query()}`, form({ image: file }));

export async function open() {
  await change(query());
  if (!action() && find("#actions option")) {
    actionField.value = find("#actions option").value;
    await change(query());
  }
}

async function show({ photos, actions, problems }) {
  if (problems.length) clearProblems();
  problems.forEach(complain);
  find("#actions").replaceChildren(...actions.map((name) => new Option(name)));
  for (const [id, example] of cards) {
    if (!photos.some((photo) => photo.id === id)) cards.delete(id), example.card.remove();
  }
  for (const photo of photos) if (!cards.has(photo.id)) cards.set(photo.id, await newExample(photo));
  await Promise.all(photos.map((photo) => cards.get(photo.id).update(photo)));
}

async function newExample({ id, name }) {
  const card = newCard("#example", name), canvas = card.querySelector("canvas");
  const picture = await Picture.from(canvas, await call(`teach/photos/${id}`), Math.min(960, 400 * devicePixelRatio));
  let heat, marks = [], cross = picture.within(picture.size[0] / 2, picture.size[1] / 2);
  const draw = () => picture.draw(heat, canvas.matches(":focus-visible") ? [...marks, { ...cross, kind: "cross" }] : marks);
  const click = (place, event) => {
    clearProblems();
    if (!action()) return complain("Name the action first."), actionField.focus();
    change("/clicks", { photo: id, action: action(), ...place, negative: event.shiftKey !== find("#negative").checked });
  };
  canvas.setAttribute("aria-label", `${name}. Arrows move the cross, Enter marks the part, Shift and Enter what is not.`);
  canvas.onclick = (event) => click(picture.locate(event), event);
  canvas.onfocus = canvas.onblur = draw;
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (step) cross = picture.within(cross.x + (step[0] * picture.size[0]) / 40, cross.y + (step[1] * picture.size[1]) / 40);
    else if (event.key === "Enter" || event.key === " ") click(cross, event);
    else return;
    event.preventDefault();
    draw();
  };
  card.querySelector(".remove").onclick = () => {
    if (confirm(`Remove ${name} and its clicks?`)) change(`/photos/${id}${query()}`, undefined, "DELETE");
  };
  find("#examples").append(card);

  async function update({ heatmap, clicks, score }) {
    heat = heatmap && (await colourHeatmap(heatmap));
    marks = clicks.map(({ x, y, negative }) => ({ x, y, kind: negative ? "negative" : "point" }));
    const offered = score === null ? "" : ` · ${score > 0.5 ? "offered" : "not offered"}, ${Math.round(100 * score)}%`;
    card.querySelector(".facts").textContent = `${clicks.length} click${clicks.length === 1 ? "" : "s"}${offered}`;
    draw();
  }
  return { card, update };
}

const untagged = (file) => file.replace(/\.[0-9a-f]{10}(\.\w+)$/, "$1");

async function save(overwrite) {
  const name = find("#model-name").value;
  try {
    const { folder, taught } = await (await call("teach/save", { name, overwrite })).json();
    const reports = taught.map(({ action, hit, worst }) =>
      worst ? `${action}: ${Math.round(100 * hit)}% of its photos are found from the others; ${untagged(worst)} fits worst.` : `${action}: more photos would help.`,
    );
    find("#saved").textContent = [`Saved. Use it with: affordant ground photo.jpg --model "${folder}"`, ...reports].join("\n");
  } catch (error) {
    if (overwrite || !error.message.includes("already holds a model")) throw error;
    if (confirm(`Replace the model ${name}?`)) await save(true);
  }
}

actionField.onchange = () => change(query());
find("#undo").onclick = () => action() && change("/undo", { action: action() });
find("#saving").onsubmit = (event) => {
  event.preventDefault();
  clearProblems();
  queue = queue.then(() => save(false)).catch(complain);
};
addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && !event.target.matches("input");
  if (isUndo && !find("#teach-panel").hidden) find("#undo").click();
});
