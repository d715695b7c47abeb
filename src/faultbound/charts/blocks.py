"""What a page is made of. All text in these is plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias


class Heading(NamedTuple):
    text: str
    anchor: str = ""


class Bullets(NamedTuple):
    items: Sequence[str]


class Tile(NamedTuple):
    name: str
    figure: str
    remark: str = ""


class Tiles(NamedTuple):
    tiles: Sequence[Tile]


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Link(NamedTuple):
    text: str
    anchor: str


class Grid(NamedTuple):
    """A table, by columns. Those that are empty throughout are left out, and `numbers` are set flush right."""

    columns: dict[str, Sequence[str | Link]]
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


Block: TypeAlias = str | Heading | Bullets | Tiles | Facts | Grid | Picture


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Page(NamedTuple):
    """`subject` says what the page is about, and `headline` what was found."""

    subject: str
    headline: str
    summary: Sequence[Block]
    sections: Sequence[Section] = ()
