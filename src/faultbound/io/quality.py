"""Whether a value may be trusted, by the quality that came with it. Files and feeds share this rule."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

_NAME = re.compile(r".*(qualit.*|valid.*|status.*|flags?|good|questionable)|q")
_GOOD = re.compile(r"good.*|ok(ay)?|valid|gut|.*\(0x0+\)")
_BAD = re.compile(r"bad|uncertain|invalid|questionable|fail|error|stale|timeout|^not(?![a-z])|^not(good|conn|valid)")
_DA_GOOD = range(192, 256)
# An OPC UA StatusCode has its severity in the top two bits, and its reason in the rest of the upper half (Part 4).
_UA_REASON, _UA_UNCERTAIN = 1 << 16, 1 << 30


@lru_cache(maxsize=4096)
def is_quality_name(name: str) -> bool:
    return bool(_NAME.fullmatch(re.sub(r"[\W_]", "", name[-80:].casefold())))


def code_of(cell: object) -> str:
    return str(cell).strip().lower().removesuffix(".0")[:80]


@lru_cache(maxsize=4096)
def stated_quality(code: str, name: str) -> bool | None:
    """True or False where the code, under this name, means the same everywhere. 0 is good in OPC UA and bad in DA."""
    code, name = normalize("NFKC", code), name.casefold()
    if code in ("true", "false", "yes", "no", "0", "1"):
        is_set = code in ("true", "yes", "1")
        if re.search("invalid|questionable", name):
            return not is_set
        if re.search("valid|good", name) or (not code.isdecimal() and re.search("qualit|^q$", name)):
            return is_set
    if re.fullmatch(r"-?[0-9]+|0x[0-9a-f]+", code):
        number = int(code, 16 if "x" in code else 10) % 2**32
        return number < _UA_UNCERTAIN if number >= _UA_REASON else number in _DA_GOOD or None
    return True if _GOOD.fullmatch(code) else False if _BAD.search(code) else None


def good_codes(codes: Sequence[str], name: str, usual: str | None = None) -> list[str]:
    """The good ones among all of a log's codes, commonest first. `usual` is the good code of the model's history."""
    good = [code for code in codes if stated_quality(code, name)]
    unstated = [code for code in codes if stated_quality(code, name) is None]
    if any(code.isdecimal() and int(code) >= _UA_REASON for code in codes) or "0x00000000" in codes:
        good += [code for code in unstated if re.fullmatch("0|0x0+", code)]
    if good or usual:
        return good or [str(usual)]
    return ["100"] if "100" in unstated and "qualit" in name.casefold() else unstated[:1]


def is_good(fields: Mapping[str, object], usual: str | None = None) -> bool:
    """Whether no key of one message, such as `quality` or `status`, speaks against its value."""
    return all(_is_good(cell, name, usual) for name, cell in fields.items() if is_quality_name(name))


def _is_good(cell: object, name: str, usual: str | None) -> bool:
    if isinstance(cell, Mapping):  # OPC UA's JSON: {"Code": 2147483648, "Symbol": "Bad"}
        return all(stated_quality(code_of(part), name) is not False for part in cell.values())
    if cell is None or (code := code_of(cell)) in ("", usual):
        return True
    if (stated := stated_quality(code, name)) is not None:
        return stated
    # One message cannot show which code is the commonest. A `quality` is OPC DA's, and a `status` may be anything.
    return code in ("1", "100") or not re.search("(?i)qualit|^q$", name)
