"""Find the header, the units and the first row of data among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from faultbound.base.errors import InputError
from faultbound.io.cells import NO_VALUE, NUMBER
from faultbound.io.dates import CLOCK, DATE, RESPELLED
from faultbound.io.files.streams import LONGEST_PREAMBLE, check_columns
from faultbound.io.table import folded, match_names
from faultbound.io.time_columns import is_time_name

Row = Sequence[str]

_STAMP, _NUMBER, _NO_VALUE = re.compile("|".join([DATE, *RESPELLED])), re.compile(NUMBER), re.compile(NO_VALUE)
_CLOCK = re.compile(CLOCK)
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.{0,12}[°%²³^µ].{0,8}|[a-z]{1,7}\d?/[a-z]{1,7}\d?|-|(hh|yy|dd|mm)[-/.:hmsdy ]+|deg ?[cf]?|"
    r"[mkc]?(m|g|l|s|v|a|w|wh|va|var|pa|bar[ag]?|hz|n|nm|j)|[cfkth]|m3|psi[ag]?|rpm|pp[mb]|sec|min|mph|gpm|ntu|units?"
)
_UNIT_IN_NAME = re.compile(r"(.+?)[(\[]([^()\[\]]{1,20})[)\]]")
_PHASE = re.compile(r"[ABCN]|AB|BC|CA|L[123]|(?i:phase \w+)")
_ELECTRIC_UNIT = re.compile(r"[\W_]([kM]?(?:Wh|VA[Rr]?h?|varh?)|[kM][WVA]|W|Hz)[\W_]*$")
# So many rows of data end the search for a header. A preamble may hold shorter tables of its own.
_ROWS_OF_DATA = 4
# Rows of names, units and descriptions that may stand above the data.
_HEADER_ROWS = 8
# The last rows of the head show what the columns hold, and this many columns are enough to tell rows apart.
_BODY_ROWS = 20
_SAMPLE_COLUMNS = 200


class Header(NamedTuple):
    """`header` and `start` count rows from 0. A column that has no name has an empty one."""

    names: list[str]
    units: dict[str, str]
    header: int | None
    start: int

    def places(self, names: Collection[str]) -> set[str]:
        """The numbers, as text, of the columns with these names."""
        return {str(self.names.index(name)) for name in match_names(names, self.names).values() if name is not None}


def kind_of(cell: str) -> str:
    """One of "", "number", "time" and "word". A marker such as `Bad Input` counts as empty."""
    if len(cell) > 60:
        return "word"
    if _NUMBER.match(cell) or cell.lower().lstrip("+-") == "inf":
        return "number"
    if _STAMP.match(text := folded(cell)) or _CLOCK.fullmatch(text):
        return "time"
    return "word" if cell and not _NO_VALUE.match(cell) else ""


def find_layout(rows: Sequence[Row], signals: Collection[str], source: str, line: int | None = None) -> Header:
    """`rows` hold stripped cells. `signals` are names that the header is likely to have, and `line` is its own."""
    if line and not (0 < line <= len(rows) and any(rows[line - 1])):
        raise InputError(f"{source} has no header in line {line}. Give --header-row (header_row=) its line, from 1.")
    filled = [number for number, row in enumerate(rows) if any(row)]
    if len(rows) > LONGEST_PREAMBLE and not any(any(rows[n][1:]) or kind_of(rows[n][0]) != "word" for n in filled):
        raise InputError(
            f"{source} has no table of values within the limit of {LONGEST_PREAMBLE:,} lines from its top. "
            "If it has one, give its --separator (separator=)."
        )
    if not filled:
        raise InputError(f"{source} is empty.")
    check_columns(max(map(len, rows)), source)
    known = {folded(name) for name in signals}
    start = max(_first_data(rows, [n for n in filled if n >= (line or 0) - 1]), line or 0)
    if line == 0 and _are_column_numbers(rows[filled[0]]):
        start = filled[0]
    body = [rows[number] for number in filled if number >= start][:_BODY_ROWS]
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(rows[filled[-1]])
    used = max(sum(map(bool, row)) for row in body or [rows[filled[-1]]])
    above = [number for number in filled if number < start][-_HEADER_ROWS:]
    header = _best_header(rows, above, used, known) if line is None else line - 1
    if header is None or header < 0:
        return Header([""] * width, {}, None, start)
    names = [_name(cell) for cell in rows[header]]
    names[0] = names[0].removeprefix("# ").strip()
    while len(names) > width and not names[-1]:
        names.pop()
    names = _told_apart(names, [rows[n] for n in above if n > header], [rows[n] for n in above[::-1] if n < header])
    if len(names) == width - 1 and all(row[-1] and row[0].isdecimal() for row in body) and _counts_rows(body):
        names.insert(0, "")  # R writes no header for its row numbers
    units = units_in_names(names)
    start = next((number for number in filled if header < number < start and _is_spoilt_data(rows[number])), start)
    below = [rows[number] for number in above if header < number < start]
    if below and (_unit_share(best := max(below, key=_unit_share)) or max(map(len, best)) <= 8):
        units |= {name: _bare(unit) for name, unit in zip(names, best, strict=False) if name and unit.strip("-[]()")}
    return Header(names, units, header, start)


def plain_layout(names: Sequence[str]) -> Header:
    """For a format whose columns come with their names."""
    distinct = numbered([name.strip() for name in names] if len({*map(str.strip, names)}) == len(names) else names)
    return Header(distinct, units_in_names(distinct), 0 if any(names) else None, 0)


def _told_apart(names: list[str], below: Sequence[Row], above: Sequence[Row]) -> list[str]:
    """Repeated names take the words of the nearest other row of the header that makes them differ, else numbers."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    others = [*below, *map(_spread, above)]
    names = names.copy()
    for name, own in places.items():
        for number, row in enumerate(others if name and len(own) > 1 and not is_time_name(name) else ()):
            words = [
                _name(row[place]) if place < len(row) else "".join(row[-1:]) * (number >= len(below)) for place in own
            ]
            if len(set(words)) == len(own):
                for place, word in zip(own, words, strict=True):
                    names[place] = (f"{name} {word}" if number < len(below) else f"{word} {name}").strip()
                break
    return numbered(names)


def _spread(row: Row) -> list[str]:
    """A heading over several columns stands in the first of them."""
    spread = [""]
    for cell in row:
        spread.append(cell or spread[-1])
    return spread[1:]


def numbered(names: Sequence[str]) -> list[str]:
    """The second `Volt` becomes `Volt (2)`."""
    taken, counts, distinct = set(names), Counter[str](), []
    for name in names:
        counts[name] += 1
        while name and counts[name] > 1 and f"{name} ({counts[name]})" in taken:
            counts[name] += 1
        distinct.append(f"{name} ({counts[name]})" if name and counts[name] > 1 else name)
    return distinct


def units_in_names(names: Sequence[str]) -> dict[str, str]:
    """The unit in a name such as `Flow (m3/h)`. In `Energy Wh (A)`, or beside a `Voltage (B)`, A is a phase."""
    units, present = {}, set(names)
    for name in names:
        if (match := _UNIT_IN_NAME.fullmatch(re.sub(r" \(\d+\)$", "", name[-100:]))) and not match[2].isdecimal():
            stem, unit = match[1], match[2].strip()
            if _PHASE.fullmatch(unit):
                stated = _ELECTRIC_UNIT.search(stem)
                is_phase = unit not in ("A", "C", "N") or f"{stem}(B)" in present or f"{stem}[B]" in present
                unit = stated[1] if stated else "" if is_phase else unit
            units[name] = unit
    return {name: unit for name, unit in units.items() if unit}


def _first_data(rows: Sequence[Row], filled: Sequence[int]) -> int:
    """The first row of values that no row of names follows closely."""
    tail = [[kind_of(cell) for cell in rows[number][:_SAMPLE_COLUMNS]] for number in filled[-_BODY_ROWS:]]
    tail = [kinds for kinds in tail[-len(tail) // 2 - 1 :] if "number" in kinds or "time" in kinds] or tail[-1:]
    votes = Counter((column, kind) for kinds in tail for column, kind in enumerate(kinds))
    times, numbers = (
        [c for (c, k), count in votes.items() if k == kind and count >= len(tail) / 2] for kind in ("time", "number")
    )
    if not times and not numbers:
        return filled[0] + 1
    start, run, seen, after_names = None, 0, set(), False
    for number in filled:
        row = rows[number]
        kinds = Counter(kind_of(row[column]) for column in times or numbers if column < len(row))
        if times:
            is_data = kinds["time"] > 0
        elif (0 in numbers and is_time_name(row[0])) or (number == filled[0] and _are_column_numbers(row)):
            is_data = False
        elif kinds["number"]:
            is_data = kinds["word"] <= kinds["number"]
        else:
            # Below a header, a row of data may hold nothing but markers such as `Bad Input`.
            is_data = after_names and not kinds["word"] and any(_NO_VALUE.match(c) and c[0] != "-" for c in row)
        if is_data:
            start, run = number if start is None else start, run + 1
            if run >= (_ROWS_OF_DATA if after_names else _BODY_ROWS) or (after_names and len(row) == 1):
                break
        elif _is_wordy(row, len(times) + len(numbers)) and tuple(row) not in seen and number != filled[-1]:
            start, run, after_names = None, 0, True
        seen.add(tuple(row))
    return filled[-1] + 1 if start is None else start


def _is_spoilt_data(row: Row) -> bool:
    """Whether a row below the header is data with a bad time or bad cells. Rows of limits start with a word."""
    cells = [cell for cell in row[:_SAMPLE_COLUMNS] if any(map(str.isalnum, cell))]
    is_labelled = kind_of(row[0]) == "word" and not any(map(str.isdigit, row[0]))
    return not is_labelled and sum(kind_of(cell) in ("number", "") for cell in cells) >= max(len(cells) / 2, 1)


def _is_wordy(row: Row, value_columns: int) -> bool:
    return sum(kind_of(cell) == "word" for cell in row[:_SAMPLE_COLUMNS]) > value_columns / 2


def _are_column_numbers(row: Row) -> bool:
    """pandas names the columns of an array 0, 1, 2."""
    cells = row if row[0] else row[1:]
    return len(row) > 2 and list(cells) == [str(number) for number in range(len(cells))]


def _counts_rows(body: Sequence[Row]) -> bool:
    return [row[0] for row in body] == [str(number + 1) for number in range(len(body))]


def _best_header(rows: Sequence[Row], above: Sequence[int], used: int, known: Collection[str]) -> int | None:
    def merit(number: int) -> tuple[float, ...]:
        row = rows[number]
        blank_below = any(not any(rows[later]) for later in range(number, above[-1]))
        return (
            sum(folded(cell) in known for cell in row),
            not _is_spoilt_data(row),
            not row[0].endswith((":", "=")),
            _unit_share(row) <= 0.5,
            min(sum(map(bool, row)), used) >= used - (not row[0]),
            any(map(is_time_name, row[:_SAMPLE_COLUMNS])) and not any(kind_of(cell) == "time" for cell in row[:3]),
            not blank_below,
            -sum(kind_of(cell) != "word" for cell in row[:_SAMPLE_COLUMNS] if cell),
            min(len(set(row) - {""}), used),
            # Descriptions follow names, but in a narrow log the earlier rows are titles and settings.
            number if used <= 2 and not _unit_share(row) else -number,
        )

    wide = [
        number for number in above if sum(map(bool, rows[number])) > used / 2 or (used == 2 and any(rows[number][1:]))
    ]
    return max((n for n in wide if any(map(str.isalnum, "".join(rows[n])))), key=merit, default=None)


def _unit_share(row: Row) -> float:
    cells = [cell for cell in row[:_SAMPLE_COLUMNS] if cell]
    return sum(bool(_UNIT.fullmatch(cell[:40])) for cell in cells) / max(len(cells), 1)


def _bare(unit: str) -> str:
    return unit[1:-1].strip() if unit[0] + unit[-1] in ("()", "[]") else unit


def _name(cell: str) -> str:
    """A name on one line, without the apostrophe that keeps it from being a formula."""
    return re.sub(r"^'(?=[=+\-@])", "", re.sub(r"[\r\n]+", " ", cell))
