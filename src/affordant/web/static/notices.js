// Messages that are about no one card. Each subject has at most one, so that it can be taken back.

import { find, make, setText } from "./dom.js";

const shown = new Map();

export function notify(subject, text, isWrong = true) {
  if (!shown.has(subject)) {
    shown.set(subject, make("div"));
    const close = make("button", { className: "quiet", textContent: "✕", ariaLabel: "Dismiss", onclick: () => withdraw(subject) });
    shown.get(subject).append(make("p"), close);
    find("#notices").append(shown.get(subject));
  }
  shown.get(subject).className = isWrong ? "notice wrong" : "notice";
  setText(shown.get(subject).firstChild, text);
}

export function withdraw(...subjects) {
  for (const subject of subjects) {
    shown.get(subject)?.remove();
    shown.delete(subject);
  }
}
