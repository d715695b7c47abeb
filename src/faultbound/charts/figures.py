"""Pictures as Matplotlib figures and as SVG. Nothing here touches pyplot or keeps a figure alive."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from faultbound.base.errors import InputError
from faultbound.charts.blocks import Picture
from faultbound.charts.words import plain

WIDTH = 9.0
# Okabe and Ito's colours, which the colour-blind can tell apart. Lines and marks also differ in shape.
BLUE, SKY, RED, ORANGE, GREEN, PURPLE = "#0072b2", "#9ccbea", "#d55e00", "#e69f00", "#009e73", "#cc79a7"
INK, GREY, PALE = "#1d2630", "#7b8590", "#e4e8ec"

_TITLE_HEIGHT = 0.3
_STYLE = {
    "text.parse_math": False,  # a name with two dollar signs is no formula
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Segoe UI", "Helvetica", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.2,
    "svg.fonttype": "none",  # text stays text, so that it can be searched, and the browser finds any script's font
    "svg.hashsalt": "faultbound",
}
# A tenth of a point is fine enough for a path, and it halves the page.
_NEEDLESS = re.compile(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])")
# Matplotlib's settings are shared by all threads.
_SETTINGS = threading.RLock()


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with _SETTINGS, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def figure_of(pictures: Sequence[Picture], figure: Any = None) -> Any:
    """The pictures one above another, in the given figure or a new one."""
    if not pictures:
        raise InputError("There is nothing to plot. The report says why.")
    heights = [picture.height + _TITLE_HEIGHT for picture in pictures]
    with styled():
        figure = Plot() if figure is None else figure
        figure.set_size_inches(WIDTH, sum(heights))
        figure.set_layout_engine("constrained")
        parts = figure.subfigures(len(pictures), squeeze=False, height_ratios=heights)
        for picture, part in zip(pictures, parts.flat, strict=True):
            part.suptitle(plain(picture.title), x=0.005, ha="left", weight="bold", size=10.5)
            picture.draw(part)
    return figure


def svg_of(picture: Picture) -> str:
    """Markup to put in a page. Matplotlib has escaped the text in it."""
    text = io.StringIO()
    with styled():
        figure = Figure((WIDTH, picture.height), layout=None if picture.margins else "constrained")
        if picture.margins:
            left, bottom, right, top = picture.margins
            figure.subplots_adjust(left / WIDTH, bottom / picture.height, 1 - right / WIDTH, 1 - top / picture.height)
        picture.draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = re.sub(r'<g id="[^"]*"', "<g", text.getvalue())  # they would repeat from figure to figure
    svg = re.sub(r'(?<=<path d=")[^"]*', lambda path: _NEEDLESS.sub("", path[0]), svg)
    body = svg[svg.index(">", svg.index("<svg")) :]
    return f'<svg viewBox="0 0 {72 * WIDTH:g} {72 * picture.height:g}"{body}'
