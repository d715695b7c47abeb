"""The largest input that is read. Each limit is far above real logs, and is checked before the work that it guards."""

from faultbound.base.errors import InputError

MOST_COLUMNS = 20_000
LONGEST_LINE = 2**20
# The header must stand within this many lines of the top.
LONGEST_PREAMBLE = 1000
# A file may unpack to this size, or to this many times its own if that is more. Real logs pack 3 to 30 times.
_FREE_BYTES = 512 * 2**20
_MOST_GROWTH = 100
CELL_BYTES = 8


def check_columns(count: int, source: str) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Put each signal in a column and each time in a row."
        )


def line_too_long(source: str, line: int) -> InputError:
    return InputError(f"{source}, line {line}: it is longer than the limit of {LONGEST_LINE:,} bytes. Is this a log?")


def check_growth(size: float, stored: float, source: str, remedy: str) -> None:
    if size > (limit := max(_FREE_BYTES, _MOST_GROWTH * stored)):
        raise InputError(f"{source} unpacks to more than the limit of {limit / 2**20:,.0f} MiB. {remedy}")
