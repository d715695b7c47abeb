"""File names for assets. Their names come from data, so they may hold anything."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# Separators, what Windows forbids, the escape itself, and a start or an end that would hide or change the name.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*%\ud800-\udfff]|^[. -]|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|\Z)", re.IGNORECASE)
_MOST_BYTES = 120


def plain_stem(name: str) -> str:
    """The name itself wherever that is safe. Different names give different stems."""
    stem = _UNSAFE.sub(lambda match: _escaped(match[0]), name)
    if _DEVICE.match(stem):
        stem = _escaped(stem[0]) + stem[1:]
    return stem if len(stem.encode()) <= _MOST_BYTES else _marked(stem, name)


def marked_stem(name: str) -> str:
    return _marked(plain_stem(name), name)


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """Names that some file systems take for the same, such as P1 and p1, get a mark each."""
    folded = {name: unicodedata.normalize("NFC", plain_stem(name)).casefold() for name in names}
    counts = Counter(folded.values())
    return {name: plain_stem(name) if counts[folded[name]] == 1 else marked_stem(name) for name in names}


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


def _marked(stem: str, name: str) -> str:
    mark = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{stem.encode()[:_MOST_BYTES].decode(errors='ignore')}%~{mark}"
