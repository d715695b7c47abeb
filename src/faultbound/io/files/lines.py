"""A text file as blocks of whole lines, in UTF-8 and with plain line ends."""

import codecs
import re
from collections.abc import Iterator

from faultbound.base.errors import InputError
from faultbound.io.files.streams import LONGEST_LINE, Opened, line_too_long

_SAMPLE = 2**16
# No log holds these. A form feed, an escape or DOS's end of file may turn up in one.
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
_CELL_END = re.compile(rb"[,;\t\r\n]")
_FOREIGN = re.compile(rb"[\x80-\xff]{3}|[\x81-\x9f][\x40-\xfc][\x81-\x9f]|\x81")
# The library's measure of how unlike any language a text is.
_MOST_CHAOS = 0.15


def line_blocks(opened: Opened, encoding: str | None, size: int) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line. Only the last may lack a line end."""
    line, rest, decoder = 1, b"", None
    for start in range(0, opened.size, size):
        block, last = opened.read(start, min(size, opened.size - start)), start + size >= opened.size
        if decoder is None and (encoding or not block.isascii() or (not start and b"\0" in block[:2])):
            decoder = codecs.getincrementaldecoder(_encoding_of(block, not start, encoding, opened.source))()
        try:
            block = rest + (decoder.decode(block, last).encode() if decoder else block)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"{opened.source}, line {line}: the file is binary, cut short, or in another encoding. "
                "If it is text, name its encoding with --encoding (encoding=)."
            ) from None
        if decoder:  # a logger that appends may write the mark before each line
            block = block.replace(codecs.BOM_UTF8, b"")
        end = len(block) if last else _end_of_lines(block)
        block, rest = block[:end].removesuffix(b"\x1a"), block[end:]
        if b"\r" in block:
            block = block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if control := _CONTROLS.search((block or rest)[:_SAMPLE].decode("latin-1")) or b"\0" in block:
            line += block.count(b"\n", 0, block.find(b"\0") if control is True else control.start())
            raise InputError(
                f"{opened.source}, line {line}: this is binary data, not text. "
                "Give delimited text, Excel (.xlsx, .xls), Parquet or MATLAB (.mat), plain or in gzip."
            )
        _check_lengths(block + rest if len(rest) > LONGEST_LINE else block, line, opened.source)
        if block:
            yield line, block
            line += block.count(b"\n")


def _encoding_of(block: bytes, at_start: bool, given: str | None, source: str) -> str:
    """A byte-order mark goes first, so that a model fitted on a code page still reads a later Unicode file."""
    if given and not block.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            "".encode(given).decode(given), b"\0\0\0\0".decode(given)
        except (LookupError, ValueError):
            raise InputError(f"{given[:40]!r} is not an encoding. Give one such as cp1251 or shift_jis.") from None
        return given
    if given and block.startswith(codecs.BOM_UTF32_LE):
        return "utf_32"
    from charset_normalizer import from_bytes

    wide = ["utf_16", "utf_16_le", "utf_16_be"] if at_start and b"\0" in block[:_SAMPLE] else []
    # Columns of digits look like noise to the library, so it gets only the cells that show the encoding.
    first = block.rfind(b"\n", 0, match.start()) + 1 if (match := re.search(rb"[\x80-\xff]", block)) else 0
    cells = _CELL_END.split(block[first : first + _SAMPLE])
    cells = [cell for cell in cells[:-1] if not cell.isascii()] or cells[-1:]  # the last may be cut
    sample = block[:_SAMPLE] if wide else b" ".join(dict.fromkeys(cells))
    # A Western word seldom has three accented letters in a row, or a byte that starts a Japanese one.
    others = ["cp1251", "cp932"] if _FOREIGN.search(sample) else []
    pages = ["utf_8", *wide, "cp1252", *others]
    found = from_bytes(sample, cp_isolation=pages, threshold=100, preemptive_behaviour=False)
    if not wide and any("utf_8" in match.could_be_from_charset for match in found):
        return "utf_8"
    if (best := found.best()) is None or (not wide and others and best.chaos > _MOST_CHAOS):
        raise InputError(
            f"{source} is binary, or its encoding cannot be told. If it is text, name its encoding with --encoding "
            "(encoding=), such as cp1250, cp1252 or gbk."
        )
    return best.encoding


def _end_of_lines(block: bytes) -> int:
    """Where the last whole line ends. A line end inside quotes, or a CR whose LF is still to come, is no end."""
    end = block.rfind(b"\n") + 1 or block.rstrip(b"\r").rfind(b"\r") + 1
    quote = block.rfind(b'"', max(end - _SAMPLE, 0), end)
    if quote >= 0 and block.count(b'"', 0, end) % 2:
        return block.rfind(b"\n", 0, quote) + 1 or end
    return end


def _check_lengths(block: bytes, line: int, source: str) -> None:
    start = 0
    while start + LONGEST_LINE < len(block):
        if (end := block.rfind(b"\n", start, start + LONGEST_LINE + 1)) < 0:
            raise line_too_long(source, line + block.count(b"\n", 0, start))
        start = end + 1
