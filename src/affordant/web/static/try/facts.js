// A scene in words, and as JSON.

import { counted, percent, spoken } from "../words.js";

const MOST_DESCRIBED = 3;
const metres = (point) => `(${point.map((value) => value.toFixed(3)).join(", ")}) m`;
const millimetres = (length) => `${Math.round(1000 * length)} mm`;

export function facts(scene, shown, action) {
  if (scene.missing) return `${scene.missing[0].toUpperCase()}${scene.missing.slice(1)}.`;
  if (!shown.length) return "No objects were found. Click on one, or drag a box round it, for a closer look.";
  if (shown.length > 1 && !scene.chosen) {
    const offering = shown.filter(({ places }) => places.some(({ record }) => record.action === action));
    const count = action ? `${offering.length} of ${shown.length} objects offer ${spoken(action)}` : counted(shown.length, "object");
    const hasGrasps = shown.some(({ places }) => places.some(({ grasp }) => grasp));
    return `${count}${hasGrasps ? ", with grasps in pink" : ""}. Click on one, or drag a box round it, to ask about it.`;
  }
  const lines = shown.slice(0, MOST_DESCRIBED).map((object) => described(scene.knows_objects ? object.title : "photo", object, action));
  return [...lines, ...(shown.length > lines.length ? [`and ${shown.length - lines.length} more`] : [])].join("\n");
}

function described(name, { places }, action) {
  const place = action ? places.find(({ record }) => record.action === action) : places[0];
  if (!place) return `${name}: offers ${action ? `no ${spoken(action)}` : "none of this model's actions. You can teach it one"}.`;
  const { record, grasp, no_grasp } = place, others = record.regions.length - 1;
  const lines = [`${name}: ${spoken(record.action)} ${percent(record.score)} at (${record.point.join(", ")})`];
  if (others > 0) lines[0] += `, and ${counted(others, "other place")}`;
  if (record.point_3d) lines.push(`3D point ${metres(record.point_3d)}`);
  if (record.reason) lines.push(`No 3D point: ${record.reason}`);
  if (grasp) lines.push(`Grasp (pink) at ${metres(grasp.record.position)}, with a Franka hand open ${millimetres(grasp.record.width)}`);
  if (no_grasp) lines.push(`No grasp: ${no_grasp}`);
  return lines.join("\n");
}

// As `affordant ground --object all --json` prints them, for the actions that are offered, each with its best grasp.
export function recordsOf(source, scene, shown) {
  return shown.flatMap(({ id, name, box, score, places }) =>
    places.map(({ record, grasp }) => ({ ...source, object: scene.knows_objects ? { id, name, box, score } : undefined, ...record, grasp: grasp?.record })),
  );
}
