// The two modes, and the ways a photo comes in: picked, dropped, pasted or from the webcam.

import { clearProblems, complain } from "./server.js";
import * as teach from "./teach.js";
import * as trying from "./try.js";

const find = (selector) => document.querySelector(selector);
const isTeaching = () => location.hash === "#teach";

function showMode() {
  clearProblems();
  find("#try-panel").hidden = isTeaching();
  find("#teach-panel").hidden = !isTeaching();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = (link.hash === "#teach") === isTeaching() ? "page" : null;
  if (isTeaching()) teach.open();
}

async function take(files) {
  const mode = isTeaching() ? teach : trying;
  clearProblems();
  for (const file of [...files]) await mode.add(file).catch(complain);
}

find("#choose").onclick = () => find("#files").click();
find("#files").onchange = ({ target }) => (take(target.files), (target.value = ""));
addEventListener("paste", (event) => event.clipboardData.files.length && take(event.clipboardData.files));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (event.target.type === "file") return; // the depth and camera fields take their own
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") take(event.dataTransfer.files);
  });
}

const video = find("video");
find("#webcam").onclick = async () => {
  if (!navigator.mediaDevices) return complain("Browsers allow the webcam only on localhost or over HTTPS.");
  try {
    video.srcObject ??= await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    await video.play();
  } catch (error) {
    return complain(`The webcam can't be used: ${error.message}`);
  }
  find("#camera").hidden = false;
  find("#snap").focus();
};
find("#snap").onclick = async () => {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  take([new File([await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 })], "webcam.jpg")]);
};
find("#camera-off").onclick = () => {
  video.srcObject.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  find("#camera").hidden = true;
  find("#webcam").focus();
};

addEventListener("hashchange", showMode);
showMode();
