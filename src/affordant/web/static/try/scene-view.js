// A scene, and the ways to ask about one of its objects: by pointing, by name, or by its chip.

import { download, fromTemplate, onPress, setText, showChips } from "../dom.js";
import { Picture } from "../picture.js";
import { onPointing } from "../pointing.js";
import { percent, spoken } from "../words.js";
import { drawScene, objectAt } from "./drawing.js";
import { facts, recordsOf } from "./facts.js";

// Gives each object a `title` that tells it from others of its name.
function addTitles({ objects }) {
  const byName = Map.groupBy(objects.toSorted((one, other) => one.id - other.id), ({ name }) => name ?? "object");
  for (const [name, own] of byName) own.forEach((object, index) => (object.title = own.length > 1 ? `${name} ${index + 1}` : name));
}

export class SceneView {
  element = fromTemplate("#scene");
  #scene;
  #action = null; // the one action to show, or else each object's main ones

  // `ask` gets {at}, {box}, {object} or {} for everything, and whether the answer is showing already.
  constructor(name, ask, { isLive = false } = {}) {
    const canvas = this.#part("canvas"), field = this.#part(".find input"), stem = name.replace(/\.[^.]*$/, "");
    this.ask = ask;
    this.picture = new Picture(canvas, (...surface) => drawScene(this.#scene, this.#shown(), this.#action, ...surface));
    canvas.ariaLabel = `${name}. Arrows move a cross, Space starts a box, Enter asks about what is there, and Escape shows everything.`;
    if (isLive) this.#part(".facts").ariaLive = "off";
    onPointing(this.picture, (places) => this.#point(places));
    this.element.addEventListener("keydown", (event) => event.key === "Escape" && this.#choose(null));
    this.#part(".find").onsubmit = (event) => {
      event.preventDefault();
      this.#action = null;
      ask({ object: field.value.trim() });
    };
    onPress(this.#part(".save-picture"), async () => download(await this.picture.toBlob(), `${stem}-affordant.png`));
    onPress(this.#part(".save-json"), () => {
      const source = { image: name, frame_size: isLive ? this.#scene.size : undefined }; // a video's frames may have been shrunk
      download(new Blob([JSON.stringify(recordsOf(source, this.#scene, this.#shown()), null, 1)]), `${stem}.json`);
    });
    onPress(this.#part(".to-teach"), () => dispatchEvent(new CustomEvent("teach-with", { detail: this.file })));
  }

  prepend(controls) {
    this.#part(".side").prepend(controls);
  }

  append(controls) {
    this.#part(".side").append(controls);
  }

  // With no scene, nothing is shown.
  show(scene, image, file) {
    this.element.hidden = !scene;
    if (!scene) return;
    addTitles(scene);
    [this.#scene, this.file, this.isStale] = [scene, file, false];
    this.#part(".find").hidden = !scene.knows_objects;
    this.picture.show(image, scene.size);
    this.#update();
  }

  // Its depth has changed, so its 3D results no longer hold.
  showStale() {
    this.isStale = true;
    if (this.#scene) this.#update();
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #shown() {
    const { objects, chosen } = this.#scene;
    return chosen?.length ? objects.filter(({ id }) => chosen.includes(id)) : objects;
  }

  #point([place, corner]) {
    const known = corner ? null : objectAt(this.#scene, place);
    if (known) return this.#choose(known, place);
    this.#action = null;
    this.#part(".find input").value = "";
    if (corner) this.ask({ box: [...place, ...corner] });
    else this.ask(this.#scene.knows_objects ? { at: place } : {});
  }

  #choose(object, place = object?.inside) {
    Object.assign(this.#scene, { chosen: object && [object.id], missing: null });
    this.#action = null;
    this.#part(".find input").value = "";
    this.#update();
    this.picture.draw();
    this.ask(object ? { at: place } : {}, this.#scene.knows_objects);
  }

  #update() {
    const scene = this.#scene, shown = this.#shown(), isOne = shown.length === 1;
    const listed = scene.knows_objects ? scene.objects.toSorted((one, other) => one.title.localeCompare(other.title, undefined, { numeric: true })) : [];
    const everything = { key: "all", text: "Everything", isOn: !scene.chosen?.length, press: () => this.#choose(null) };
    const objects = listed.map((object) => ({
      key: object.id,
      text: object.title,
      isOn: Boolean(scene.chosen?.includes(object.id)),
      press: () => this.#choose(object),
    }));
    showChips(this.#part(".objects"), objects.length ? [everything, ...objects] : []);

    const places = new Map(shown.flatMap((object) => object.places).map((place) => [place.record.action, place]));
    const actions = [...places].map(([action, { record, colour }]) => ({
      key: action,
      text: isOne ? `${spoken(action)} ${percent(record.score)}` : spoken(action),
      colour,
      isOn: action === this.#action,
      press: () => {
        this.#action = action === this.#action ? null : action;
        this.#update();
        this.picture.draw();
      },
    }));
    showChips(this.#part(".actions"), actions.sort((one, other) => one.key.localeCompare(other.key)));
    setText(this.#part(".facts"), this.isStale ? "" : facts(scene, shown, this.#action));
    for (const button of this.element.querySelectorAll(".save-picture, .save-json")) button.disabled = this.isStale;
  }
}
