"""The contact sheet: each example's place before and at the grasp, with the way that the object then moves."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from affordant.demonstrations.finding import Demonstration

_TILE, _CAPTION, _COLUMNS = 240, 52, 3
_REACH = 11  # radii each way from the place
_ARROW, _BARB = 70, 14  # pixels


def tile(found: Demonstration, caption: str) -> Image.Image:
    reach = min(_REACH * found.radius, max(found.photo.size) / 2)
    corner, scale = np.subtract(found.point, reach), _TILE / (2 * reach)
    window = (*corner.tolist(), *(corner + 2 * reach).tolist())
    whole = Image.new("RGB", (2 * _TILE + 8, _TILE + _CAPTION), "white")
    for column, picture in enumerate((found.photo, found.during)):
        cut = picture.transform((_TILE, _TILE), Image.Transform.EXTENT, window, Image.Resampling.BILINEAR)
        canvas, radius = ImageDraw.Draw(cut), found.radius * scale
        for colour, width in (("black", 4), ("yellow", 2)):
            for point in found.points:
                canvas.circle(((point - corner) * scale).tolist(), radius + width / 2 - 1, outline=colour, width=width)
            if found.direction and column == 0:
                way = complex(*found.direction)
                tail, head = (complex(_TILE, _TILE) / 2 + way * (radius + each) for each in (3, _ARROW))
                stroke = tail, head, head + way * _BARB * (-0.87 + 0.5j), head, head + way * _BARB * (-0.87 - 0.5j)
                canvas.line([(each.real, each.imag) for each in stroke], colour, width + 1, "curve")
        whole.paste(cut, (column * _TILE, 0))
    if found.direction_3d:
        caption += "\nthen moves along x {:+.2f}, y {:+.2f}, z {:+.2f}".format(*found.direction_3d)
    ImageDraw.Draw(whole).text((2, _TILE + 2), caption, fill="black", font=ImageFont.load_default(13), spacing=2)
    return whole


def contact_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    width, height = tiles[0].size
    sheet = Image.new("RGB", (width * min(len(tiles), _COLUMNS), height * -(-len(tiles) // _COLUMNS)), "white")
    for index, each in enumerate(tiles):
        sheet.paste(each, (index % _COLUMNS * width, index // _COLUMNS * height))
    return sheet
