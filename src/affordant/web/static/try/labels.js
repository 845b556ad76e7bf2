// Labels on a picture, placed so that they cover neither each other nor the points. All in CSS pixels.

import { path, stroke } from "../shapes.js";

const DIRECTIONS = [[1, -1], [-1, -1], [1, 1], [-1, 1], [0, -1], [0, 1], [1, 0], [-1, 0]];
const GAPS = [4, 12, 24, 40, 64];
const MAX_LETTERS = 24;
const DOT = 7;
const COSTS = { taken: 0.1, thing: 0.003 }; // of a covered pixel, in label heights of distance
const ROOM = 60; // of picture for each label, in squares of the text's size

const textSize = (extent) => (Math.max(...extent) < 480 ? 11 : 14);

// How many labels a picture can have and still be seen.
export const roomForLabels = (extent) => (extent[0] * extent[1]) / (ROOM * textSize(extent) ** 2);

// Each label is {text, ground, ink, anchors}, and goes beside one of its anchors. Earlier ones get the nearer places.
// `things` are boxes (x, y, width, height) that had better be left to be seen.
export function drawLabels(context, labels, dots, things, extent) {
  const size = textSize(extent), taken = dots.map(([x, y]) => [x - DOT, y - DOT, 2 * DOT, 2 * DOT]);
  Object.assign(context, { font: `600 ${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
  const placed = labels.map((label) => {
    const letters = [...label.text], text = letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : label.text;
    const { anchor, box } = place(label.anchors, [context.measureText(text).width + 0.6 * size, 1.4 * size], extent, taken, things);
    taken.push(box);
    stroke(context, path([[anchor, anchor.map((at, axis) => clamp(at, box[axis], box[axis] + box[axis + 2]))]], 1), "white", 1);
    return { ...label, text, box };
  });
  for (const { text, ground, ink, box } of placed) {
    const tile = new Path2D();
    tile.roundRect(...box, 4);
    Object.assign(context, { fillStyle: ground }).fill(tile);
    Object.assign(context, { fillStyle: ink }).fillText(text, box[0] + box[2] / 2, box[1] + box[3] / 2 + 1);
  }
}

// The box within the picture that best keeps near, and off what is `taken` and the `things`.
function place(anchors, sides, extent, taken, things) {
  let best = { cost: Infinity };
  for (const gap of GAPS) {
    if (best.cost <= gap / sides[1]) break;
    for (const anchor of anchors) {
      for (const direction of DIRECTIONS) {
        const corner = sides.map((side, axis) => clamp(anchor[axis] + direction[axis] * (gap + side / 2) - side / 2, 0, extent[axis] - side));
        const box = [...corner, ...sides], covers = (others) => others.reduce((sum, other) => sum + overlap(box, other, 0) * overlap(box, other, 1), 0);
        const cost = COSTS.taken * covers(taken) + COSTS.thing * covers(things) + gap / sides[1];
        if (cost < best.cost) best = { anchor, box, cost };
      }
    }
  }
  return best;
}

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const overlap = (one, other, axis) => Math.max(0, Math.min(one[axis] + one[axis + 2], other[axis] + other[axis + 2]) - Math.max(one[axis], other[axis]));
