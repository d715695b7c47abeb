"""What a page is made of. All text in these is plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Floats


class Heading(NamedTuple):
    text: str
    anchor: str = ""


class Bullets(NamedTuple):
    items: Sequence[str]


class Tile(NamedTuple):
    name: str
    figure: str
    remark: str = ""
    anchor: str = ""


class Tiles(NamedTuple):
    tiles: Sequence[Tile]


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Link(NamedTuple):
    """To an `anchor` in this page, or in the `page` at a relative address."""

    text: str
    anchor: str
    page: str = ""


class Links(NamedTuple):
    items: Sequence[Link | str]


class Tag(NamedTuple):
    """A word that stands out."""

    text: str
    is_grave: bool = False


class Spark(NamedTuple):
    """A line the size of a word, over a band from `top` to `bottom`. Heights run from 0 at the top to 20."""

    heights: Sequence[float]
    top: float
    bottom: float

    @classmethod
    def of(cls, values: Floats, band: float) -> "Spark":
        """The band lies about zero."""
        band = band if band > 0 else 0.0
        low, high = values.min(initial=-band), values.max(initial=band)
        *heights, top, bottom = (20 * (high - np.r_[values, band, -band]) / (high - low or 1)).round(1).tolist()
        return cls(heights, top, bottom)


class Grid(NamedTuple):
    """A table, by columns. Those that are empty throughout are left out, and `numbers` are set flush right."""

    columns: dict[str, Sequence[str | Link | Tag | Spark]]
    numbers: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    """`draw` fills a Matplotlib figure that is `height` inches high. Without `margins` (left, bottom, right and
    top, in inches) a page finds room for the labels, which takes twice as long."""

    title: str
    caption: str
    draw: Callable[[Any], None]
    height: float = 3.2
    margins: tuple[float, float, float, float] | None = None
    titled: bool = True


Block: TypeAlias = str | Heading | Bullets | Links | Tiles | Facts | Grid | Picture


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Page(NamedTuple):
    """`subject` says what the page is about, and `headline` what was found."""

    subject: str
    headline: str
    summary: Sequence[Block]
    sections: Sequence[Section] = ()
