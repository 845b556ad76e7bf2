// A photo on a canvas, with something drawn over it. Places are [x, y] in pixels of the full upright photo.

import { make } from "./dom.js";

const SAVED_WIDTH = 800; // a saved picture is laid out as if it were shown this wide, at twice the detail

export class Picture {
  cursors = []; // these draw the keyboard's cross and a dragged box, which are not saved

  // `overlay` and the cursors get a context in CSS pixels, the number of those in a photo's pixel, and the extent in them.
  constructor(canvas, overlay) {
    Object.assign(this, { canvas, overlay });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  show(image, size) {
    Object.assign(this, { image, size });
    this.canvas.style.setProperty("--shape", size[0] / size[1]);
    this.draw();
  }

  get scale() {
    return this.canvas.clientWidth / this.size[0];
  }

  draw() {
    if (this.image && this.canvas.clientWidth) this.#paint(this.canvas, this.scale, devicePixelRatio, [this.overlay, ...this.cursors]);
  }

  toBlob() {
    const canvas = make("canvas");
    this.#paint(canvas, SAVED_WIDTH / Math.max(...this.size), 2, [this.overlay]);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }

  locate({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return this.within([((clientX - left) / width) * this.size[0], ((clientY - top) / height) * this.size[1]]);
  }

  within(place) {
    return place.map((at, axis) => Math.min(Math.max(at, 0), this.size[axis] - 0.01));
  }

  #paint(canvas, scale, density, layers) {
    const extent = this.size.map((length) => length * scale), context = canvas.getContext("2d");
    [canvas.width, canvas.height] = extent.map((length) => Math.max(1, Math.round(length * density)));
    context.scale(density, density);
    context.imageSmoothingQuality = "high";
    context.drawImage(this.image, 0, 0, ...extent);
    for (const layer of layers) layer(context, scale, extent);
  }
}

// The server's {size, levels} as an image, which is clear where the heat is low and of this colour where it is high.
export function heatImage(heat, colour) {
  if (heat.image) return heat.image;
  const pixels = new ImageData(...heat.size), levels = atob(heat.levels);
  for (let cell = 0; cell < levels.length; cell++) pixels.data[4 * cell + 3] = 1.6 * levels.charCodeAt(cell) - 25;
  const context = (heat.image = new OffscreenCanvas(...heat.size)).getContext("2d");
  context.putImageData(pixels, 0, 0);
  Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: colour }).fillRect(0, 0, ...heat.size);
  return heat.image;
}

// `response` is the server's upright JPEG. An <img> stays compressed until it is seen, and a page may have a hundred.
export async function photoImage(response) {
  const src = URL.createObjectURL(await response.blob());
  return new Promise((resolve, reject) => {
    const image = make("img", { onload: () => resolve(image), onerror: () => reject(new Error("A picture can't be shown.")), src });
  }).finally(() => URL.revokeObjectURL(src));
}
