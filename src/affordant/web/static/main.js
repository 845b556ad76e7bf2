// The two screens, and the ways that files come in: picked, dropped or pasted.

import { find, onPick, onPress } from "./dom.js";
import { dropped, picked, sorted } from "./files.js";
import * as model from "./model.js";
import { notify, withdraw } from "./notices.js";
import { complain, takeToken } from "./server.js";
import * as teach from "./teach/screen.js";
import * as trying from "./try/screen.js";
import { firstFew } from "./words.js";

const screens = { try: trying, teach };
const screenName = () => (location.hash === "#teach" ? "teach" : "try");

function showScreen() {
  withdraw("files");
  for (const part of document.querySelectorAll("[data-screen]")) part.hidden = part.dataset.screen !== screenName();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${screenName()}` ? "page" : null;
  for (const [name, screen] of Object.entries(screens)) screen.setShown(name === screenName());
}

// `target` is the element that they were dropped on.
async function take(given, target) {
  const screen = screens[screenName()];
  notify("files", "Reading the files…", false);
  try {
    if (!model.settings) await model.load();
    const files = await sorted(await given, Boolean(target?.closest?.("#results .card"))), unused = await screen.add(files, target);
    withdraw("files");
    if (unused.length) notify("files", `Not used, since they go with no photo or video here: ${firstFew(unused.map(({ path }) => path))}`);
    else if (!files.frames.length && !files.videos.length && !files.rest.length) notify("files", "There are no photos or videos in that.");
  } catch (error) {
    withdraw("files");
    complain("files")(error);
  }
}

for (const [button, input] of [["#choose", "#files"], ["#choose-folder", "#folder"]]) {
  onPress(find(button), () => find(input).click());
  onPick(find(input), (files) => take(picked(files)));
}
addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && take(picked(clipboardData.files)));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") take(dropped(event.dataTransfer), event.target);
  });
}
onPress(find("#webcam"), () => screens[screenName()].useWebcam());

addEventListener("teach-with", ({ detail: photo }) => {
  location.hash = "#teach";
  teach.add({ frames: [{ photo }], videos: [], rest: [] });
});

// What scrolls into view must come to rest under the header.
new ResizeObserver(([{ target }]) => document.documentElement.style.setProperty("--header", `${target.offsetHeight}px`)).observe(find("header"));

addEventListener("hashchange", () => {
  if (takeToken()) model.load(model.chosen?.name).catch(complain("server"));
  showScreen();
});
takeToken();
showScreen();
model.load().catch(complain("server"));
