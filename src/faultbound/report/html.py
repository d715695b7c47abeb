"""Pages as HTML: one file that needs no network and runs no script, or a fragment for a notebook."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike, check_outputs, whole_file
from faultbound.base.version import __version__
from faultbound.charts.blocks import Page, Picture
from faultbound.charts.words import plain

_OPENING = b"<!doctype html"


def check_report(path: PathLike | None, others: Iterable[PathLike | None] = ()) -> None:
    """A report replaces only another page: `--report a.csv b.csv` is a slip that would cost a log."""
    if path is None:
        return
    check_outputs([path], others)
    if (old := Path(path)).is_file() and old.suffix.lower() not in (".html", ".htm"):
        try:
            with old.open("rb") as file:
                start = file.read(len(_OPENING))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        if not _OPENING.startswith(start):
            raise InputError(f"{path} exists and is not a report. Give the report a name such as report.html.")


def write_page(page: Page, path: PathLike) -> Path:
    check_report(path)
    html = _templates().get_template("page.html").render(page=page, version=__version__)
    with whole_file(path) as file:
        file.write(html.encode())
    return Path(path)


def plot_page(page: Page, figure: Any = None) -> Any:
    """All the pictures of a page."""
    from faultbound.charts.figures import figure_of

    return figure_of(
        [block for section in page.sections for block in section.blocks if isinstance(block, Picture)], figure
    )


def fragment(page: Page) -> str:
    """The top of a page, in the notebook's own style."""
    return str(_templates().get_template("fragment.html").render(page=page))


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined
    from markupsafe import Markup

    def svg(picture: Picture) -> Markup:
        from faultbound.charts.figures import svg_of

        return Markup(svg_of(picture))

    environment = Environment(
        loader=PackageLoader("faultbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    environment.filters |= {"svg": svg, "kind": lambda block: type(block).__name__}
    return environment
