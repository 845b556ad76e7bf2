// Draws a scene: each object's outline and name, and its actions' heat, points, labels and grasps.

import { heatImage } from "../picture.js";
import { circle, path, rectangle, stroke } from "../shapes.js";
import { spoken } from "../words.js";
import { drawLabels, roomForLabels } from "./labels.js";

const tester = new OffscreenCanvas(1, 1).getContext("2d");

// The smallest, since the outlines of a thing and of what it stands on may overlap.
export function objectAt({ objects }, place) {
  const area = ({ box: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  const under = objects.filter(({ outline }) => tester.isPointInPath(path(outline, 1, true), ...place, "evenodd"));
  return under.sort((one, other) => area(one) - area(other))[0];
}

// A crowded picture first loses its actions' labels, whose colours are on their chips, and then the least sure names.
export function drawScene(scene, shown, action, context, scale, extent) {
  const room = roomForLabels(extent), labelledEach = shown.length > 1 ? Math.floor(room / shown.length) - 1 : Math.max(1, room - 1);
  const isCrowded = labelledEach < 1;
  const isWanted = ({ record, rank }) => (action ? record.action === action : rank !== null && rank < Math.max(1, labelledEach));
  const places = shown.flatMap((object) => object.places.filter(isWanted));

  for (const { heat, colour, covers: [left, top, right, bottom], opacity } of places.toReversed()) {
    context.globalAlpha = shown.length > 1 && !action ? opacity ** 2 + 0.1 : opacity; // or a whole scene turns one colour
    context.drawImage(heatImage(heat, colour), left * scale, top * scale, (right - left) * scale, (bottom - top) * scale);
  }
  for (const object of scene.objects) {
    const isShown = shown.includes(object), { outline, box } = object;
    context.globalAlpha = isShown ? 1 : 0.35;
    const edge = outline.length ? path(outline, scale, true) : rectangle([box.slice(0, 2), box.slice(2)], scale);
    stroke(context, edge, "white", isShown && scene.chosen?.length ? 2.5 : 1.2);
  }
  context.globalAlpha = 1;
  for (const { grasp } of places) if (grasp) stroke(context, path(grasp.lines, scale), "#ff4fd8", shown.length > 1 ? 2 : 4);

  const scaled = (place) => place.map((at) => at * scale), dots = [];
  for (const { record, colour } of places) {
    for (const [index, { point }] of record.regions.slice(0, isCrowded && !action ? 1 : undefined).entries()) {
      const radius = index || room < shown.length ? 3 : 5, dot = circle(point, radius, scale);
      stroke(context, dot, "black", 1);
      Object.assign(context, { fillStyle: colour }).fill(dot);
      dots.push(scaled(point));
    }
  }
  const actions = (isCrowded ? [] : places).map(({ record, colour }) => ({ text: spoken(record.action), ground: colour, ink: "black", anchors: [scaled(record.point)] }));
  const named = isCrowded ? shown.filter(({ name, places }) => name && (!action || places.some(isWanted))) : shown;
  const names = (scene.knows_objects ? named : [])
    .toSorted((one, other) => one.id - other.id) // the surest first; in a video, the same ones from frame to frame
    .slice(0, Math.max(1, room))
    .map((object) => ({ text: object.title, ground: "#202020", ink: "white", anchors: outermost(object).map(scaled) }));
  const things = shown.map(({ box: [left, top, right, bottom] }) => scaled([left, top, right - left, bottom - top]));
  drawLabels(context, [...actions, ...names], dots, scene.knows_objects ? things : [], extent);
}

// Its top, bottom, left and right.
function outermost({ outline, box }) {
  const points = outline.length ? outline.flat() : [box.slice(0, 2)];
  return [[1, 1], [1, -1], [0, 1], [0, -1]].map(([axis, way]) => points.reduce((best, each) => (way * each[axis] < way * best[axis] ? each : best)));
}
