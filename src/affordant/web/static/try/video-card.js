// A video or the webcam. The browser plays it, and sends the latest frame whenever the server is ready for one.

import { Card } from "../card.js";
import { fromTemplate, onPress } from "../dom.js";
import { withinLimit } from "../files.js";
import * as model from "../model.js";
import { notify } from "../notices.js";
import { call, form, json } from "../server.js";
import { coalesced, newKey } from "../tasks.js";
import { startWebcam, still, stopWebcam } from "../webcam.js";
import { SceneView } from "./scene-view.js";

const FRAME_SIDE = 960;
const LEAST_PERIOD = 33; // milliseconds from frame to frame

export class VideoCard extends Card {
  #stream = { key: newKey(), question: {} }; // the server follows objects for as long as this stays
  #frame; // the one that is showing, unless the video has jumped since
  #unconverted;
  #step = coalesced(() => this.#look());

  // With no file, it is the webcam's.
  constructor(file) {
    super(file?.name ?? "Webcam", () => this.remove());
    this.isWebcam = !file;
    this.#unconverted = file;
    this.view = new SceneView(this.name, (question) => this.#ask(question), { isLive: true });
    const player = fromTemplate("#player"), video = (this.video = player.querySelector("video"));
    this.view.prepend(player);
    this.element.append(this.view.element);
    if (file) video.src = URL.createObjectURL(file);
    this.#connect(player.querySelector(".play"), player.querySelector("input"));
    onPress(player.querySelector(".keep"), () => this.#keep());
  }

  async play() {
    try {
      await (this.isWebcam ? startWebcam(this.video) : this.video.play());
      if (!this.element.isConnected) this.remove(); // while the browser asked for leave
    } catch (error) {
      if (this.isWebcam) this.#fail(error.message);
    }
  }

  pause() {
    this.video.pause();
  }

  remove() {
    this.pause();
    stopWebcam(this.video);
    URL.revokeObjectURL(this.video.src);
    this.element.remove();
  }

  refresh() {
    const { object } = this.#stream.question;
    this.#stream = { key: newKey(), question: { object } };
    if (this.part(".problem").textContent) this.showWork();
    return this.#step();
  }

  #connect(button, slider) {
    const { video } = this;
    onPress(button, () => (video.paused ? this.play() : this.pause()));
    video.onplay = () => ((button.textContent = "Pause"), this.#step());
    video.onpause = () => (button.textContent = "Play");
    video.onloadeddata = () => (video.videoWidth ? this.#step() : video.onerror());
    video.onended = () => this.#step(); // a slow server may have skipped the last frames
    video.onseeking = () => (this.#frame = null);
    video.onseeked = () => this.refresh();
    video.ondurationchange = () => Object.assign(slider, { hidden: !Number.isFinite(video.duration), max: video.duration });
    video.ontimeupdate = () => slider.matches(":active") || (slider.value = video.currentTime);
    slider.oninput = () => (video.currentTime = slider.value);
    video.onerror = () => this.#convert().catch((error) => this.#fail(error.message));
  }

  // Many browsers lack a phone's or a camera's format.
  async #convert() {
    const file = this.#unconverted, { video } = this;
    if (!file) throw new Error(`${this.name}: this browser can't play it.`);
    this.#unconverted = null;
    this.pause();
    this.showWork("Converting");
    const answer = await call("page/playable", form({ video: await withinLimit(file) })), copy = await answer.blob();
    if (answer.headers.has("Ends-Early")) notify("files", `${this.name}: ${answer.headers.get("Ends-Early")}.`);
    URL.revokeObjectURL(video.src);
    video.src = URL.createObjectURL(copy);
    if (this.element.checkVisibility() && !this.element.previousElementSibling) this.play();
  }

  // It is asked of the frame that was pointed at, and the stream goes on from there.
  #ask({ box, ...question }) {
    const middle = box && { at: [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2] };
    this.#stream = { key: newKey(), question: middle ?? question, first: this.#frame };
    this.#step();
  }

  async #look() {
    const stream = this.#stream, { video } = this, started = performance.now();
    if (!this.element.isConnected || video.readyState < video.HAVE_CURRENT_DATA || !video.videoWidth) return this.#goOn(started);
    if (!stream.isStarted) this.showWork("Looking");
    try {
      const frame = stream.first ?? (await still(video, this.name, FRAME_SIDE));
      const fields = { image: frame.file, stream: stream.key, model: model.chosen?.name, ...stream.question };
      // A pixel means nothing at another time, should the server have to start afresh. A name still does.
      Object.assign(stream, { first: null, isStarted: true, question: { object: stream.question.object } });
      const scene = await json("page/frame", form(fields));
      if (stream !== this.#stream) return;
      this.#frame = video.seeking ? null : frame;
      this.view.show(scene, frame.image, new File([frame.file], this.#frameName()));
      this.showProblem();
      this.showWork();
      this.#goOn(started);
    } catch (error) {
      this.#fail(error.message, error.mayPass && (() => this.refresh()));
    }
  }

  #goOn(started) {
    if (!this.video.paused) setTimeout(() => requestAnimationFrame(this.#step), started + LEAST_PERIOD - performance.now());
  }

  #fail(cause, retry) {
    this.pause();
    this.showProblem(cause, retry);
    this.showWork();
  }

  #frameName() {
    return this.isWebcam ? "webcam.jpg" : `${this.name} at ${this.video.currentTime.toFixed(1)} s.jpg`;
  }

  async #keep() {
    const { file } = await still(this.video, this.#frameName());
    this.pause();
    this.element.dispatchEvent(new CustomEvent("keep-frame", { detail: file, bubbles: true }));
  }
}
