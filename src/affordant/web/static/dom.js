// Making and updating elements. Users' text only ever goes into textContent and values.

export const find = (selector) => document.querySelector(selector);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const fromTemplate = (selector) => document.importNode(find(selector).content.firstElementChild, true);

// A live region is read out again whenever its text is set.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A double click's second half would repeat the deed, or land on whatever has moved under the pointer.
export function onPress(button, act) {
  button.onclick = (event) => {
    if (event.detail < 2) act();
  };
}

// Each chip is {key, text, press, isOn?, label?, colour?}. One that stays keeps its button, and so its focus.
export function showChips(parent, chips) {
  const buttons = new Map([...parent.children].map((button) => [button.dataset.key, button]));
  for (const [key, button] of buttons) if (!chips.some((chip) => `${chip.key}` === key)) button.remove();
  for (const [index, { key, text, press, isOn, label, colour }] of chips.entries()) {
    const button = buttons.get(`${key}`) ?? make("button", { type: "button" });
    if (parent.children[index] !== button) parent.insertBefore(button, parent.children[index]);
    Object.assign(button, { ariaPressed: isOn ?? null, ariaLabel: label ?? null }).dataset.key = key;
    button.style.setProperty("--colour", colour ?? "");
    setText(button, text);
    onPress(button, press);
  }
}

// Calls back with what was picked. The field is emptied, or picking the same file again would be no change.
export function onPick(input, take) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  };
}

export function download(blob, name) {
  const link = make("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
