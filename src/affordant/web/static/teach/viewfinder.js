// Taking photos to teach with from the webcam.

import { find, onPress } from "../dom.js";
import { withdraw } from "../notices.js";
import { complain } from "../server.js";
import { startWebcam, still, stopWebcam } from "../webcam.js";
import { addPhoto } from "./uploads.js";

const panel = find("#viewfinder"), video = panel.querySelector("video");

export async function open() {
  withdraw("files");
  try {
    await startWebcam(video);
    panel.hidden = false;
    panel.scrollIntoView({ block: "nearest" });
    find("#snap").focus();
  } catch (error) {
    complain("files")(error);
  }
}

export function close() {
  stopWebcam(video);
  panel.hidden = true;
}

onPress(find("#snap"), async () => addPhoto((await still(video, "webcam.jpg")).file));
onPress(find("#viewfinder-off"), () => (close(), find("#webcam").focus()));
