"""The condition that tells a running plant from a stopped one."""

from collections.abc import Mapping, Sequence

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, suggestion
from faultbound.expressions.parser import parse
from faultbound.expressions.tree import Call, Name, Node, Text, names_in, value_of
from faultbound.io.cells import OTHER_WORDS
from faultbound.io.table import match_names


class Running:
    """A condition such as `AMP > 5 and PUMP == "ON"`, over the columns `names` with their status `codes`."""

    def __init__(self, text: str, names: Sequence[str], codes: Sequence[Mapping[str, float]]) -> None:
        tree = parse(text)
        self._columns: dict[str, int] = {}
        for name, column in match_names(names_in(tree), names).items():
            if column is None:
                raise InputError(f"running: there is no column {name!r}. {suggestion(name, names)}")
            self._columns[name] = names.index(column)
        if not self._columns:
            raise InputError(f"running: {text!r} names no column. Write a condition such as 'AMP > 5'.")
        self.names = [names[index] for index in self._columns.values()]
        self._codes = {name: codes[index] for name, index in self._columns.items()}
        self._tree = self._coded(tree)

    def __call__(self, cells: Floats) -> Floats:
        """For (rows, columns) cells: 1 where the plant runs, 0 where not, NaN where a cell is missing."""
        values = {name: cells[:, index] for name, index in self._columns.items()}
        with np.errstate(all="ignore"):
            runs = value_of(self._tree, values) != 0
        return np.where(np.isnan(cells[:, list(self._columns.values())]).any(axis=1), np.nan, runs)

    def _coded(self, node: Node) -> Node:
        """Replace each quoted word by its code in the column that it is compared with."""
        if comparison := _word_comparison(node):
            operation, name, word = comparison
            if word not in self._codes[name]:
                raise InputError(f"running: {name!r} never says {word!r}. {suggestion(word, self._codes[name])}")
            return Call(operation, (Name(name), self._codes[name][word]))
        if isinstance(node, Text):
            raise InputError(f"running: compare {node.text!r} with a column. Put a column's name in backticks.")
        return Call(node.operation, tuple(map(self._coded, node.arguments))) if isinstance(node, Call) else node


def codes_for(text: str, name: str) -> dict[str, float]:
    """Codes for a column of many words: one for each word that the condition compares it with."""

    def words(node: Node) -> list[str]:
        if (comparison := _word_comparison(node)) and comparison[1] == name:
            return [comparison[2]]
        return [word for part in node.arguments for word in words(part)] if isinstance(node, Call) else []

    named = words(parse(text))
    return {word: float(code) for code, word in enumerate([OTHER_WORDS, *named])} if named else {}


def _word_comparison(node: Node) -> tuple[str, str, str] | None:
    match node:
        case Call("equal" | "not_equal" as test, (Name(name), Text(word)) | (Text(word), Name(name))):
            return test, name, word.strip().lower()
    return None
