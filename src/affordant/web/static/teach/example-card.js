// One photo of the workspace, with its marks for the chosen action and the heat that all of that action's marks give it.

import { Card } from "../card.js";
import { ask } from "../dialog.js";
import { find, fromTemplate, setText, showChips } from "../dom.js";
import { heatImage, photoImage, Picture } from "../picture.js";
import { onPointing } from "../pointing.js";
import { call } from "../server.js";
import { arrow, circle, cross, path, rectangle, stroke, write } from "../shapes.js";
import { newQueue } from "../tasks.js";
import { percent, spoken } from "../words.js";
import { needAction } from "./actions.js";
import { edit } from "./history.js";
import * as workspace from "./workspace.js";

const RADIUS = 7; // of a click's mark, in CSS pixels
const HEAT_COLOUR = "#f0e442";
const KINDS = { point: "click", rectangle: "box", circle: "contact" };
const loadInTurn = newQueue();

export class ExampleCard extends Card {
  #found = null; // the server's {heat, score, present} or {problem}
  #failure = ""; // of the last thing that was tried on it

  constructor(photo) {
    super(photo.name, () => this.#try(() => this.#remove()));
    this.element.append(fromTemplate("#example"));
    const canvas = this.part("canvas"), enlarge = this.part(".enlarge");
    canvas.ariaLabel = `${photo.name}. Arrows move a cross, Space starts a box, Enter marks the part, and Shift with Enter what is not.`;
    this.picture = new Picture(canvas, (...surface) => this.#draw(...surface));
    onPointing(this.picture, (points, isShifted) => this.#try(() => this.#point(points, isShifted)));
    enlarge.hidden = false;
    enlarge.onclick = () => {
      enlarge.ariaPressed = enlarge.ariaPressed !== "true";
      this.reveal();
    };
  }

  show(photo) {
    const isNew = photo.version !== this.photo?.version;
    if (JSON.stringify(photo) !== JSON.stringify(this.photo)) this.#failure = "";
    this.photo = photo;
    this.part("canvas").hidden = !photo.size;
    if (photo.size && isNew) {
      this.picture.show(null, photo.size);
      this.#try(async () => this.picture.show(await loadInTurn(async () => photoImage(await call(`teach/photos/${photo.id}`))), photo.size));
    }
    this.#update();
  }

  showFound(found) {
    this.#found = found;
    this.#update();
  }

  get #marks() {
    return this.photo.marks.filter((mark) => mark.action === workspace.action);
  }

  #update() {
    const { origin, marks, problems } = this.photo, found = this.#found;
    const answer = found?.heat && `${spoken(workspace.action ?? "")}: ${found.present ? "offered" : "not offered"}, ${percent(found.score)}`;
    const others = tally(marks.filter((mark) => mark.action !== workspace.action));
    const parts = [answer, marks.length ? others && `Other marks: ${others}` : this.photo.size && "No marks"];
    const advice = origin && `\n${origin}. If the contact is wrong, remove it and click on the right place.`;
    setText(this.part(".facts"), parts.filter(Boolean).join(" · ") + advice);
    this.showProblem([...problems, found?.problem, this.#failure].filter(Boolean).join("\n"));
    showChips(this.part(".marks"), this.#marks.map((mark, number) => {
      const name = `${mark.negative ? "not it" : (KINDS[mark.kind] ?? "outline")} ${number + 1}`;
      return { key: number, text: `${name} ✕`, label: `Remove ${name}`, press: () => this.#try(() => this.#unmark(mark)) };
    }));
    this.picture.draw();
  }

  #draw(context, scale, extent) {
    if (this.#found?.heat) {
      context.globalAlpha = this.#found.present ? 0.85 : 0.3;
      context.drawImage(heatImage(this.#found.heat, HEAT_COLOUR), 0, 0, ...extent);
      context.globalAlpha = 1;
    }
    for (const [number, mark] of this.#marks.entries()) {
      const colour = mark.negative ? "#ff8a6b" : "white", [x, y] = mark.points[0].map((at) => at * scale);
      stroke(context, outline(mark, scale), colour, 2.5);
      if (mark.shape.direction) stroke(context, arrow(mark.points[0], mark.shape.direction, scale), colour);
      write(context, number + 1, [x + RADIUS + 2, y - RADIUS], colour);
    }
  }

  // A click on a click, or on the middle of a circle, takes it away.
  async #point(points, isShifted) {
    const isUnder = ({ kind, points: [[x, y]] }) => ["point", "circle"].includes(kind) && Math.hypot(x - points[0][0], y - points[0][1]) * this.picture.scale < RADIUS;
    const under = points.length === 1 && this.#marks.findLast(isUnder);
    if (under) return this.#unmark(under);
    const negative = isShifted !== (find("#negative").ariaPressed === "true"), action = await needAction("What is done at this place?");
    if (!action) return;
    const made = await edit("marks", { photo: this.photo.id, action, points, negative });
    if (workspace.action === action) workspace.choose(made.at(-1).new.label);
  }

  #unmark({ shape, index }) {
    return edit("edits", [{ photo: this.photo.id, old: shape, new: null, index }]);
  }

  async #remove() {
    const { id, name, marks, problems } = this.photo;
    const lost = marks.length ? `So are its marks: ${tally(marks)}.` : problems.length ? "So is its file of marks, if it has one." : "";
    if (!(await ask({ title: `Remove ${name}?`, text: `The server's copy is deleted. ${lost} This can't be undone.`, yes: "Remove" }))) return;
    await workspace.inTurn(() => call(`teach/photos/${id}?marks=${marks.length}`, undefined, "DELETE").finally(workspace.refresh));
  }

  async #try(work) {
    this.#failure = await work().then(() => "", (error) => (error.isNotified ? `Not done. ${error.message}` : error.message));
    this.#update();
  }
}

// Such as "2 for stir, 1 for hold".
function tally(marks) {
  return [...Map.groupBy(marks, (mark) => mark.action)].map(([action, own]) => `${own.length} for ${spoken(action)}`).join(", ");
}

function outline({ kind, points, negative }, scale) {
  const [first, second] = points;
  if (!second) return negative ? cross(first, [[5, 5], [5, -5]], scale) : circle(first, RADIUS, scale);
  if (kind === "circle") return circle(first, Math.hypot(second[0] - first[0], second[1] - first[1]) * scale, scale);
  return points.length === 2 && kind !== "line" ? rectangle(points, scale) : path([points], scale, kind !== "linestrip");
}
