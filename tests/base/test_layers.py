"""Imports run one way, along the pipeline."""

import ast
from pathlib import Path

import faultbound

LAYERS = [
    "base",
    "report",
    "expressions",
    "logs",
    "plant",
    "sets",
    "methods",
    "alarms",
    "detector",
    "live",
    "fleet",
    "cli",
]


def test_no_layer_imports_a_later_one():
    root = Path(faultbound.__file__).parent
    for path in root.glob("*/**/*.py"):
        layer = LAYERS.index(path.relative_to(root).parts[0])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("faultbound."):
                assert LAYERS.index(node.module.split(".")[1]) <= layer, f"{path} imports {node.module}"
