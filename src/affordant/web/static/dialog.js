// A question that must be answered before the work goes on.

import { find } from "./dom.js";

const dialog = find("#question"), field = dialog.querySelector("input");

// Resolves to null if it is declined. With `value` it asks for a text and gives that; otherwise true.
export function ask({ title, text = "", value, yes }) {
  if (dialog.open) return Promise.resolve(null);
  dialog.querySelector("h2").textContent = field.ariaLabel = dialog.ariaLabel = title;
  dialog.querySelector("p").textContent = text;
  dialog.querySelector("[value=yes]").textContent = yes;
  Object.assign(field, { hidden: value === undefined, disabled: value === undefined, value: value ?? "" });
  dialog.returnValue = "";
  dialog.showModal();
  if (field.hidden) dialog.querySelector("[value=no]").focus(); // a held Enter must not delete anything
  else field.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes" ? field.hidden || field.value.trim() || null : null);
  });
}

// The second half of the double click that opened it must not answer it.
dialog.addEventListener("click", (event) => event.detail > 1 && event.target.matches("button") && event.preventDefault());
