// One photo. What it shows is always the answer to its present files, question and model, and never an earlier one.

import { Card } from "../card.js";
import { withinLimit } from "../files.js";
import * as model from "../model.js";
import { photoImage } from "../picture.js";
import { call, form, json } from "../server.js";
import { DepthFields } from "./depth-fields.js";
import { SceneView } from "./scene-view.js";

export class PhotoCard extends Card {
  #question = {};
  #turn = 0;

  constructor({ photo, depth, camera }, title = photo.name) {
    super(title);
    this.given = photo;
    this.view = new SceneView(photo.name, (question, isAnswered) => this.#ask(question, isAnswered));
    this.depth = new DepthFields({ depth, camera }, () => (this.view.showStale(), this.refresh()));
    this.view.append(this.depth.element);
    this.element.append(this.view.element);
  }

  async refresh() {
    const turn = ++this.#turn, question = this.#question;
    this.showWork("Looking");
    const { scene, error } = await this.#look().catch((error) => ({ error }));
    if (turn !== this.#turn) return;
    if (scene && question !== this.#question) return this.refresh();
    this.view.show(scene, this.image, this.file);
    this.depth.showUnit(scene?.depth_unit, Boolean(scene && error));
    this.showProblem(error?.message, error?.mayPass && (() => this.refresh()));
    this.showWork();
  }

  #ask(question, isAnswered) {
    this.#question = question;
    if (!isAnswered) this.refresh();
  }

  // A photo whose depth is refused is still shown, without it.
  async #look() {
    this.file ??= await withinLimit(this.given);
    this.image ??= await photoImage(await call("preview", form({ image: this.file })));
    const fields = { image: this.file, model: model.chosen?.name, ...this.#question };
    const ground = (depth) => json("page/scene", form({ ...fields, ...depth }));
    if (!this.depth.isComplete) return { scene: await ground() };
    try {
      return { scene: await ground(await this.depth.fields()) };
    } catch (error) {
      return { scene: await ground(), error };
    }
  }
}
