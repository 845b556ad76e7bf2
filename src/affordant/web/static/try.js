// The Try page: one card for each photo. Every heatmap comes with the first answer.

import { colourHeatmap, newCard, Picture } from "./picture.js";
import { call, clearProblems, complain, form } from "./server.js";

export async function add(file) {
  const card = newCard("#result", file.name), part = (selector) => card.querySelector(selector);
  let records;
  const ground = async (more) => {
    const answer = await (await call("ground", form({ image: file, heatmaps: true, heatmap_side: 384, ...more }))).json();
    records = answer.map(({ heatmap, ...record }) => record);
    const offered = answer.filter((record) => record.present).sort((a, b) => b.score - a.score);
    return Promise.all(offered.map(async (record) => ({ ...record, heat: await colourHeatmap(record.heatmap) })));
  };
  const offered = await ground();
  const picture = await Picture.from(part("canvas"), await call("preview", form({ image: file })), 1280);
  let chosen = showActions(card, picture, offered, (action) => (chosen = action));
  document.querySelector("#results").prepend(card);

  part("details").addEventListener("change", () => {
    const [depth, camera] = [".depth", ".camera"].map((input) => part(input).files[0]);
    if (!depth || !camera) return;
    clearProblems();
    ground({ depth, camera }).then((lifted) => showActions(card, picture, lifted, (action) => (chosen = action), chosen), complain);
  });
  const stem = file.name.replace(/\.[^.]*$/, "");
  part(".picture").onclick = () => picture.canvas.toBlob((blob) => download(blob, `${stem}-${chosen ?? "none"}.png`));
  part(".json").onclick = () => download(new Blob([JSON.stringify(records, null, 1)]), `${stem}.json`);
}

// Gives the action that it shows first.
function showActions(card, picture, offered, onChoice, wanted) {
  const facts = card.querySelector(".facts");
  const show = (record) => {
    chips.forEach((chip, index) => chip.setAttribute("aria-pressed", offered[index] === record));
    picture.draw(record?.heat, (record?.regions ?? []).map(({ point: [x, y] }) => ({ x, y, kind: "point" })));
    facts.textContent = record ? describe(record) : "This photo offers none of the model's actions. Crop closer, or teach it a new one.";
    picture.canvas.setAttribute("aria-label", facts.textContent);
  };
  const chips = offered.map((record) =>
    Object.assign(document.createElement("button"), {
      textContent: `${record.action.replaceAll("_", " ")} ${Math.round(100 * record.score)}%`,
      onclick: () => (show(record), onChoice(record.action)),
    }),
  );
  card.querySelector(".chips").replaceChildren(...chips);
  const first = offered.find((record) => record.action === wanted) ?? offered[0];
  show(first);
  return first?.action;
}

function describe({ action, point, regions, point_3d, width, reason }) {
  const parts = [`${action.replaceAll("_", " ")} at (${point.join(", ")})`];
  if (regions.length > 1) parts.push(`${regions.length} places`);
  if (point_3d) parts.push(`3D point (${point_3d.map((value) => value.toFixed(3)).join(", ")}) m`, `${Math.round(1000 * width)} mm wide`);
  if (reason) parts.push(`no 3D point: ${reason}`);
  return parts.join(" · ");
}

function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
