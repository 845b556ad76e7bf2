// A photo's depth file, camera file and depth unit.

import { fromTemplate, onPick, onPress } from "../dom.js";
import { withinLimit } from "../files.js";

export class DepthFields {
  element = fromTemplate("#depth");
  #files = {}; // by field: a promise of the copy, or of the error in making it

  constructor(files, changed) {
    for (const row of this.element.querySelectorAll("[data-field]")) {
      const { field } = row.dataset, input = row.querySelector("input");
      onPress(row.querySelector(".pick"), () => input.click());
      onPress(row.querySelector(".clear"), () => this.set({ [field]: null }));
      onPick(input, ([file]) => this.set({ [field]: file }));
    }
    this.set(files);
    this.changed = this.element.querySelector(".unit").onchange = changed;
  }

  // By field: a file, null to clear it, or undefined to leave it.
  set(files) {
    for (const [field, file] of Object.entries(files)) {
      if (file === undefined) continue;
      const row = this.element.querySelector(`[data-field=${field}]`);
      this.#files[field] = file && withinLimit(file).catch((error) => error);
      row.querySelector(".name").textContent = file?.name ?? "";
      row.querySelector(".clear").hidden = !file;
    }
    this.changed?.();
  }

  get isComplete() {
    return Boolean(this.#files.depth && this.#files.camera);
  }

  async fields() {
    const depth_unit = this.element.querySelector(".unit").value.trim();
    const [depth, camera] = await Promise.all([this.#files.depth, this.#files.camera]);
    for (const file of [depth, camera]) if (file instanceof Error) throw file;
    return { depth, camera, depth_unit };
  }

  // `unit` is the one that the depth was read with, if it was.
  showUnit(unit, isRefused) {
    const lacks = !this.isComplete && (this.#files.depth ? "camera" : this.#files.camera && "depth");
    this.element.querySelector("summary").textContent = unit ? `Depth, read in steps of ${unit}` : "Depth, for 3D points and grasps";
    this.element.querySelector(".hint").textContent = lacks ? `Add the ${lacks} file too.` : "";
    if (isRefused || lacks === "camera") this.element.open = true;
  }
}
