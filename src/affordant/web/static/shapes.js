// Lines and words that show on any ground.

export function path(lines, scale, isClosed) {
  const drawn = new Path2D();
  for (const line of lines) {
    line.forEach(([x, y], index) => drawn[index ? "lineTo" : "moveTo"](x * scale, y * scale));
    if (isClosed) drawn.closePath();
  }
  return drawn;
}

export function circle([x, y], radius, scale) {
  const drawn = new Path2D();
  drawn.arc(x * scale, y * scale, radius, 0, 2 * Math.PI);
  return drawn;
}

export const rectangle = ([[left, top], [right, bottom]], scale) =>
  path([[[left, top], [right, top], [right, bottom], [left, bottom]]], scale, true);

// Two strokes through a place, along the `arms`, which are in CSS pixels.
export const cross = ([x, y], arms, scale) =>
  path(arms.map(([across, down]) => [-1, 1].map((way) => [x * scale + way * across, y * scale + way * down])), 1);

// From a place along a unit vector.
export function arrow([x, y], [across, down], scale) {
  const at = (along, aside) => [x * scale + along * across - aside * down, y * scale + along * down + aside * across];
  return path([[at(10, 0), at(40, 0)], [at(32, -6), at(40, 0), at(32, 6)]], 1);
}

export function write(context, text, [x, y], colour = "white") {
  const font = "600 12px system-ui, sans-serif";
  Object.assign(context, { font, textAlign: "left", textBaseline: "alphabetic", fillStyle: colour, strokeStyle: "black", lineWidth: 3 });
  for (const paint of ["strokeText", "fillText"]) context[paint](text, x, y);
}

export function stroke(context, drawn, colour = "white", width = 2) {
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2], [colour, width]]) {
    Object.assign(context, { strokeStyle, lineWidth, lineCap: "round", lineJoin: "round" }).stroke(drawn);
  }
}
