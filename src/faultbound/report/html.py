"""Pages as HTML: one file that needs no network and runs no script, or a fragment for a notebook."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from faultbound.base.outputs import REPORT, PathLike, check_outputs, whole_file
from faultbound.base.version import __version__
from faultbound.charts.blocks import Page, Picture
from faultbound.charts.words import plain


def write_page(page: Page, path: PathLike, inputs: Iterable[PathLike] = (), force: bool = False) -> Path:
    check_outputs([(path, REPORT)], inputs, force)
    html = html_of(page)
    with whole_file(path) as file:
        file.write(html.encode())
    return Path(path)


def html_of(page: Page) -> str:
    return str(_templates().get_template("page.html").render(page=page, version=__version__))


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
