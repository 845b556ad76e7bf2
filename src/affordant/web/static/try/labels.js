// Labels on a picture, placed so that they cover neither each other nor the points. All in CSS pixels.

import { path, stroke } from "../shapes.js";

const DIRECTIONS = [[1, -1], [-1, -1], [1, 1], [-1, 1], [0, -1], [0, 1], [1, 0], [-1, 0]];
const GAPS = [4, 12, 24, 40, 64];
const MAX_LETTERS = 24;
const DOT = 7;

// Each label is {text, ground, ink, anchors}, and goes beside one of its anchors. Earlier ones get the nearer places.
export function drawLabels(context, labels, dots, extent) {
  const size = Math.max(...extent) < 480 ? 11 : 14, taken = dots.map(([x, y]) => [x - DOT, y - DOT, 2 * DOT, 2 * DOT]);
  Object.assign(context, { font: `600 ${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
  const placed = labels.map((label) => {
    const letters = [...label.text], text = letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : label.text;
    const { anchor, box } = place(label.anchors, [context.measureText(text).width + 0.6 * size, 1.4 * size], extent, taken);
    taken.push(box);
    stroke(context, path([[anchor, anchor.map((at, axis) => clamp(at, box[axis], box[axis] + box[axis + 2]))]], 1), label.ground, 1);
    return { ...label, text, box };
  });
  for (const { text, ground, ink, box } of placed) {
    const tile = new Path2D();
    tile.roundRect(...box, 4);
    Object.assign(context, { fillStyle: ground }).fill(tile);
    Object.assign(context, { fillStyle: ink }).fillText(text, box[0] + box[2] / 2, box[1] + box[3] / 2 + 1);
  }
}

// The nearest box (x, y, width, height) within the picture that covers least of those `taken`.
function place(anchors, sides, extent, taken) {
  let best = { covered: Infinity };
  for (const gap of GAPS) {
    for (const anchor of anchors) {
      for (const direction of DIRECTIONS) {
        const corner = sides.map((side, axis) => clamp(anchor[axis] + direction[axis] * (gap + side / 2) - side / 2, 0, extent[axis] - side));
        const box = [...corner, ...sides], covered = taken.reduce((sum, other) => sum + overlap(box, other, 0) * overlap(box, other, 1), 0);
        if (covered < best.covered) best = { anchor, box, covered };
        if (!covered) return best;
      }
    }
  }
  return best;
}

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const overlap = (one, other, axis) => Math.max(0, Math.min(one[axis] + one[axis + 2], other[axis] + other[axis + 2]) - Math.max(one[axis], other[axis]));
