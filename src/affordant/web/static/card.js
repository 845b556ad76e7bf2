// The frame round one file: its name, whether work on it is going on, what went wrong, and a way to remove it.

import { fromTemplate, onPress, setText } from "./dom.js";

export class Card {
  element = fromTemplate("#card");

  constructor(name, remove = () => this.element.remove()) {
    this.name = name;
    this.part("h2").textContent = this.element.ariaLabel = name;
    onPress(this.part(".remove"), remove);
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  // With no text, the work has ended.
  showWork(text = "") {
    setText(this.part(".working"), text);
    this.element.ariaBusy = Boolean(text);
  }

  // `retry` is for a problem that may pass by itself.
  showProblem(text = "", retry = null) {
    setText(this.part(".problem"), text);
    this.part(".retry").hidden = !retry;
    onPress(this.part(".retry"), retry);
  }

  reveal() {
    this.element.scrollIntoView({ block: "nearest" });
  }
}
