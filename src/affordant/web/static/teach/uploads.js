// Photos and videos on their way into the workspace. Each has a card until it is there, or to say why it isn't.

import { Card } from "../card.js";
import { find } from "../dom.js";
import { withinLimit } from "../files.js";
import { form, json } from "../server.js";
import { newQueue } from "../tasks.js";
import * as workspace from "./workspace.js";

const queues = { photos: newQueue(), videos: newQueue() }; // a video takes long, and holds no photo up

export const addPhoto = (file) => upload(file, "photos", "Adding", (image) => ({ image }));
export const addVideo = (file, action) => upload(file, "videos", "Finding contacts", (video) => ({ video, action }));

// Gives the ids of the photos that it made.
function upload(file, kind, work, fields) {
  const card = new Card(file.name);
  for (const earlier of find("#uploads").querySelectorAll(".card[aria-busy=false]")) if (earlier.ariaLabel === file.name) earlier.remove();
  find("#uploads").append(card.element);
  card.showWork("Waiting");
  return queues[kind](async () => {
    if (!card.element.isConnected) return [];
    card.showWork(work);
    card.part(".remove").hidden = true; // it is too late to call it off
    try {
      const { photos } = await json(`teach/${kind}`, form(fields(await withinLimit(file))));
      await workspace.refresh();
      card.element.remove();
      return photos;
    } catch (error) {
      card.showProblem(error.message, error.mayPass && (() => upload(file, kind, work, fields)));
      return [];
    } finally {
      card.showWork();
      card.part(".remove").hidden = false;
    }
  });
}
