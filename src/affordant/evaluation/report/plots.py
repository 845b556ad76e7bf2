"""Charts as pictures. Labels are drawn as plain text, never as Matplotlib's maths."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image


def coloured(values: ArrayLike, colour_map: str = "viridis") -> Image.Image:
    """Values from 0 to 1."""
    return Image.fromarray(colormaps[colour_map](np.asarray(values, float), bytes=True)[..., :3])


def matrix_plot(values: ArrayLike, labels: Sequence[str]) -> Image.Image:
    side = 3.2 + 0.12 * len(labels)
    figure = Figure((side + 0.7, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(values, vmin=0), shrink=0.8)
    axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    return _picture(figure)


def tsne_plot(vectors: ArrayLike, labels: Sequence[str]) -> Image.Image:
    from sklearn.manifold import TSNE

    places = TSNE(perplexity=min(30, (len(labels) - 1) / 3), init="random", random_state=0).fit_transform(
        np.asarray(vectors)
    )
    names = sorted(set(labels))
    figure = Figure((5.4 + len(names) // 18, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xticks=[], yticks=[])
    handles = [
        axes.plot(
            *places[np.array(labels) == name].T,
            linestyle="",
            markersize=5,
            color=f"C{index}",
            marker="osD^vP*"[index % 7],
        )[0]
        for index, name in enumerate(names)
    ]
    legend = figure.legend(handles, names, loc="outside right upper", ncols=1 + len(names) // 18, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return _picture(figure)


def line_plot(x_label: str, xs: Sequence[float], y_label: str, curves: Mapping[str, Sequence[float]]) -> Image.Image:
    """The x values are spaced evenly, as settings in a sweep are."""
    figure = Figure((4.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for name, ys in curves.items():
        axes.plot([f"{x:g}" for x in xs], ys, marker="o", label=name)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.legend()
    return _picture(figure)


def _picture(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # letters that the font lacks
        canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
