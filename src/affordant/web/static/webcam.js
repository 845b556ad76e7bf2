// The webcam, and still pictures of a playing video.

import { make } from "./dom.js";

export async function startWebcam(video) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the webcam only on localhost or over HTTPS.");
  try {
    video.srcObject ??= await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    await video.play();
  } catch (error) {
    throw new Error(`The webcam can't be used: ${error.message}`);
  }
}

export function stopWebcam(video) {
  for (const track of video.srcObject?.getTracks() ?? []) track.stop();
  video.srcObject = null;
}

// Gives the frame that is showing, at most `side` pixels wide or high, as a canvas and as a file.
export async function still(video, name, side = Infinity) {
  const scale = Math.min(1, side / Math.max(video.videoWidth, video.videoHeight));
  const image = make("canvas", { width: Math.round(scale * video.videoWidth), height: Math.round(scale * video.videoHeight) });
  image.getContext("2d").drawImage(video, 0, 0, image.width, image.height);
  const blob = await new Promise((resolve) => image.toBlob(resolve, "image/jpeg", 0.92));
  return { image, file: new File([blob], name) };
}
