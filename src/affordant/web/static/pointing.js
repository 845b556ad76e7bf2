// Pointing at a picture: a click or tap, a dragged box, or the keyboard's cross.

import { cross, rectangle, stroke, write } from "./shapes.js";

const LEAST_DRAG = 8; // CSS pixels
const DOUBLE_CLICK = 500; // milliseconds
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// `point` gets one place for a click or two corners for a box, and whether Shift was held.
export function onPointing(picture, point) {
  const box = (start, end, isShifted) => {
    const corners = [Math.min, Math.max].map((pick) => start.map((at, axis) => pick(at, end[axis])));
    const isThick = corners[0].every((at, axis) => corners[1][axis] - at >= Math.max(2, 3 / picture.scale));
    if (isThick) point(corners, isShifted);
    return isThick;
  };
  picture.cursors = [onPointer(picture, point, box), onKeys(picture, point, box)];
}

// These two each give what draws their cursor.
function onPointer(picture, point, box) {
  const { canvas } = picture;
  let press, dragged, lastClick;
  const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);

  canvas.onpointerdown = (event) => {
    press = event.button === 0 && event.isPrimary ? { event, place: picture.locate(event) } : null;
    if (press) canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!press || (!dragged && apart(event, press.event) < LEAST_DRAG)) return;
    dragged = picture.locate(event);
    picture.draw();
  };
  canvas.onpointercancel = () => {
    press = dragged = null;
    picture.draw();
  };
  canvas.onpointerup = (event) => {
    if (!press) return;
    const { place } = press, end = dragged;
    canvas.onpointercancel();
    canvas.focus({ preventScroll: true, focusVisible: false }); // a tap doesn't, and a name that is being typed must count first
    const isRepeat = lastClick && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK && apart(event, lastClick) < LEAST_DRAG;
    lastClick = event;
    if (end) box(place, end, event.shiftKey);
    else if (!isRepeat) point([place], event.shiftKey);
  };
  return (context, scale) => dragged && stroke(context, rectangle([press.place, dragged], scale));
}

function onKeys(picture, point, box) {
  const { canvas } = picture;
  let place, corner; // of the cross, and where a box was started
  const middle = () => picture.size.map((length) => length / 2);

  canvas.addEventListener("pointerdown", () => (place = corner = null));
  canvas.onblur = () => {
    corner = null;
    picture.draw();
  };
  canvas.onkeyup = ({ key }) => {
    if (key !== "Tab") return;
    place ??= middle();
    picture.draw();
  };
  canvas.onkeydown = (event) => {
    const { key, shiftKey, repeat } = event, step = STEPS[key];
    if (!step && key !== "Enter" && key !== " " && !(corner && key === "Escape")) return;
    event.preventDefault();
    event.stopPropagation();
    place ??= middle();
    const stride = Math.max(...picture.size) / (shiftKey ? 200 : 40);
    if (step) place = picture.within(place.map((at, axis) => at + step[axis] * stride));
    else if (repeat) return;
    else if (corner) corner = key === "Escape" || box(corner, place, shiftKey) ? null : corner;
    else if (key === " ") corner = place;
    else point([place], shiftKey);
    picture.draw();
  };
  return (context, scale, [, height]) => {
    if (!place || document.activeElement !== canvas) return;
    if (corner) stroke(context, rectangle([corner, place], scale));
    stroke(context, cross(place, [[14, 0], [0, 14]], scale));
    write(context, corner ? "Enter ends the box; Escape drops it" : "Arrows, then Enter; Space starts a box", [6, height - 8]);
  };
}
