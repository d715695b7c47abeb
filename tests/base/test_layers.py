"""Imports run one way, along the pipeline."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import faultbound

ROOT = Path(faultbound.__file__).parent
PAGE = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
LAYERS = re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE)
FILES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("*/**/*.py")}


def imported_by(path):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("faultbound."):
            home = node.module.removeprefix("faultbound.")
            yield from (name if (name := f"{home}.{alias.name}") in FILES else home for alias in node.names)


IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}


def test_the_architecture_page_lists_every_folder():
    assert set(LAYERS) == {name.split(".")[0] for name in FILES}


def test_no_layer_imports_a_later_one():
    for name, others in IMPORTS.items():
        for other in others:
            assert LAYERS.index(other.split(".")[0]) <= LAYERS.index(name.split(".")[0]), f"{name} imports {other}"


def test_no_files_import_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= FILES.keys()


def test_the_core_knows_methods_only_through_the_registry():
    core = (others for name, others in IMPORTS.items() if not name.startswith("methods."))
    assert {other for others in core for other in others if other.startswith("methods")} == {"methods.registry"}
