"""Where a text's cells begin and end: the separator, and quotes."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from faultbound.base.errors import InputError
from faultbound.io.files.header import kind_of

SPACES = " "
# A cell between spaces. AM and PM stay with their time, and a unit in brackets with its name.
SPACED_CELL = r'"[^"]*"|[^ \t]+(?: [AaPp][Mm]\b| [(\[][^)\]]{0,20}[)\]])?'
# A comment may run over a few lines. A cell that runs over more has swallowed rows.
_MOST_LINES_IN_A_ROW = 20
_SAMPLE_LINES = 20
_SAMPLE_CHARACTERS = 2000


def split(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"').strip() for cell in re.findall(SPACED_CELL, line)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def given_separator(word: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}.get(word.lower(), word)
    if len(separator) != 1 or separator not in "\t ,;|:~^/!#@$&*=":
        raise InputError(f"{word[:20]!r} cannot part cells. Give --separator one mark, such as ';', or tab or space.")
    return separator


def find_separator(lines: Sequence[str]) -> str:
    """The one under which most of the last lines' text is numbers and times."""
    filled = [line[:_SAMPLE_CHARACTERS] for line in lines if line.strip()]
    sample = filled[-_SAMPLE_LINES:]

    def merit(separator: str) -> int:
        cells = [cell for line in sample for cell in split(line, separator)]
        return sum(
            len(cell.replace(" ", "")) + (separator != SPACES) for cell in cells if kind_of(cell) in ("number", "time")
        )

    def is_steady(separator: str) -> bool:
        widths = Counter(len(split(line, separator)) for line in sample[len(sample) // 2 :])
        width, count = widths.most_common(1)[0]
        return width > 1 and count > widths.total() / 2

    present = [separator for separator in "\t;|," if any(separator in line for line in sample)]
    # A comma between digits may be decimal. One that is not, in a line with as many as the data's, separates.
    alike = (line for line in filled if line.count(",") == sample[-1].count(","))
    commas_separate = any(re.search(r"\D,|,\D", line) for line in alike)
    has_header = any(kind_of(cell) == "word" for line in filled[:3] for cell in line.split() if "," not in line)
    if present == [","] and has_header and not commas_separate and kind_of(sample[-1].strip()) == "number":
        present = []
    # Spaces also stand inside dates and words, so they separate only where nothing else does.
    rivals = [separator for separator in present if separator != "," or commas_separate]
    spaced = bool(sample) and is_steady(SPACES) and not any(map(is_steady, rivals))
    return max([*present, *[SPACES] * spaced], key=merit, default="\t")


def records_in(lines: Sequence[str], first: int, separator: str, source: str | None) -> Iterator[tuple[int, str]]:
    """Each row on one line and with paired quotes, by its first line. Without a `source`, bad quotes pass."""
    number = 0
    while number < len(lines):
        text, taken = lines[number], 1
        if '"' in text and separator != SPACES:
            following = (
                re.sub(rf'" +(?={re.escape(separator)}|$)', '"', line) + "\n"
                for line in lines[number : number + _MOST_LINES_IN_A_ROW]
            )
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells = [cell.replace('"', '""').replace("\n", " ") for cell in next(reader)]
                text, taken = separator.join(f'"{cell}"' for cell in cells), reader.line_num
            except csv.Error:
                if source:
                    raise InputError(
                        f"{source}, line {first + number}: a quote is not closed at the end of its cell. "
                        "The file is cut short, or the quote is astray."
                    ) from None
        yield first + number, text
        number += taken
