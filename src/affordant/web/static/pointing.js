// Pointing at a picture: a click or tap, a dragged box, or arrows and Enter.

import { cross, rectangle, stroke } from "./shapes.js";

const LEAST_DRAG = 8; // CSS pixels
const DOUBLE_CLICK = 500; // milliseconds
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// `point` gets one place for a click or two corners for a box, and whether Shift was held.
export function onPointing(picture, point) {
  const { canvas } = picture;
  let press, dragged, keyed, lastClick;
  const apart = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);

  picture.cursor = (context, scale) => {
    if (dragged) stroke(context, rectangle([press.place, dragged], scale));
    else if (keyed && document.activeElement === canvas) stroke(context, cross(keyed, [[14, 0], [0, 14]], scale));
  };

  canvas.onpointerdown = (event) => {
    press = event.button === 0 && event.isPrimary ? { event, place: picture.locate(event) } : null;
    keyed = null;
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
    canvas.focus({ preventScroll: true }); // a tap doesn't, and a name that is being typed must count first
    const isRepeat = lastClick && event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK && apart(event, lastClick) < LEAST_DRAG;
    lastClick = event;
    if (!end) return isRepeat || point([place], event.shiftKey);
    const corners = [Math.min, Math.max].map((pick) => place.map((at, axis) => pick(at, end[axis])));
    if (corners[0].every((at, axis) => corners[1][axis] - at >= Math.max(2, 3 / picture.scale))) point(corners, event.shiftKey);
  };

  canvas.onblur = () => picture.draw();
  canvas.onkeydown = (event) => {
    const step = STEPS[event.key];
    if (!step && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    keyed ??= picture.size.map((length) => length / 2);
    const stride = Math.max(...picture.size) / (event.shiftKey ? 200 : 40);
    if (step) keyed = picture.within(keyed.map((at, axis) => at + step[axis] * stride));
    else if (!event.repeat) point([keyed], event.shiftKey);
    picture.draw();
  };
}
