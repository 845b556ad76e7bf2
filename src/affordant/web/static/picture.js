// A photo on a canvas, with a heatmap and marks. Coordinates are the full upright photo's pixels.

// From purple to yellow, with lightness rising all the way, so that it reads without telling hues apart.
const STOPS = [[70, 10, 110], [50, 100, 160], [30, 160, 150], [130, 210, 80], [255, 235, 40]];
const LEVELS = Array.from({ length: 256 }, (_, level) => {
  const along = (level / 256) * (STOPS.length - 1), low = Math.floor(along);
  const colour = STOPS[low].map((value, index) => value + (STOPS[low + 1][index] - value) * (along - low));
  return [...colour, Math.min(185, Math.max(0, (level - 15) * 2))];
});
const COLOURS = new Uint32Array(new Uint8Array(LEVELS.flat()).buffer);

export async function colourHeatmap(base64) {
  const grey = await createImageBitmap(new Blob([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))]));
  const context = new OffscreenCanvas(grey.width, grey.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(grey, 0, 0);
  const pixels = context.getImageData(0, 0, grey.width, grey.height);
  const whole = new Uint32Array(pixels.data.buffer);
  for (let at = 0; at < whole.length; at++) whole[at] = COLOURS[pixels.data[4 * at]];
  context.putImageData(pixels, 0, 0);
  return context.canvas;
}

export class Picture {
  // `response` is the server's upright preview.
  static async from(canvas, response, side) {
    const size = response.headers.get("Photo-Size").split(",").map(Number);
    [canvas.width, canvas.height] = size.map((length) => Math.ceil((length * side) / Math.max(...size)));
    const fitted = { resizeWidth: canvas.width, resizeHeight: canvas.height, resizeQuality: "high" };
    const photo = await createImageBitmap(await response.blob(), fitted);
    canvas.style.setProperty("--shape", size[0] / size[1]);
    return Object.assign(new Picture(), { canvas, photo, size });
  }

  // Each mark is {x, y, kind}: a "point", a "negative" click, or the keyboard's "cross".
  draw(heat, marks) {
    const { width, height } = this.canvas, context = this.canvas.getContext("2d");
    const radius = Math.max(width, height) / 60;
    context.drawImage(this.photo, 0, 0, width, height);
    if (heat) context.drawImage(heat, 0, 0, width, height);
    for (const mark of marks) {
      const x = (mark.x / this.size[0]) * width, y = (mark.y / this.size[1]) * height;
      context.beginPath();
      if (mark.kind === "point") context.arc(x, y, radius, 0, 2 * Math.PI);
      for (const [across, down] of { negative: [[1, 1], [1, -1]], cross: [[2, 0], [0, 2]] }[mark.kind] ?? []) {
        context.moveTo(x - across * radius, y - down * radius);
        context.lineTo(x + across * radius, y + down * radius);
      }
      for (const [colour, share] of [["black", 0.7], ["white", 0.35]]) {
        Object.assign(context, { strokeStyle: colour, lineWidth: radius * share, lineCap: "round" }).stroke();
      }
    }
  }

  locate(event) {
    const box = this.canvas.getBoundingClientRect();
    return this.within(((event.clientX - box.left) / box.width) * this.size[0], ((event.clientY - box.top) / box.height) * this.size[1]);
  }

  within(x, y) {
    return { x: Math.min(Math.max(x, 0), this.size[0]), y: Math.min(Math.max(y, 0), this.size[1]) };
  }
}

export function newCard(template, name) {
  const card = document.querySelector(template).content.firstElementChild.cloneNode(true);
  Object.assign(card.querySelector("h2"), { textContent: name, title: name });
  return card;
}
