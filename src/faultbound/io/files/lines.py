"""A text file as blocks of whole lines, in UTF-8 and with plain line ends."""

import codecs
import re
from collections.abc import Iterator

from faultbound.base.errors import InputError
from faultbound.io.files.streams import LONGEST_LINE, Opened, line_too_long

_SAMPLE = 2**16
# No log holds these. A form feed, an escape or DOS's end of file may turn up in one.
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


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
        block = block if start else block.removeprefix(codecs.BOM_UTF8)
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
    sample = block[:_SAMPLE] if wide else block[: max(block.rfind(b"\n"), block.rfind(b"\r"), 0) or None]
    # Columns of digits look like noise to the library, so none of its candidates is ruled out for that.
    found = from_bytes(sample, cp_isolation=["utf_8", *wide, "cp1252"], threshold=100, preemptive_behaviour=False)
    if (best := found.best()) is None:
        raise InputError(
            f"{source} is binary, or is text in an encoding other than UTF-8, UTF-16 and cp1252. "
            "If it is text, name its encoding with --encoding (encoding=)."
        )
    return "utf_8" if any(match.encoding == "utf_8" for match in found) and not wide else best.encoding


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
