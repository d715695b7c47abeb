"""What MQTT and OPC UA share: a server's address, the login, the tags' addresses, and patience."""

import ipaddress
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.io.table import match_names
from faultbound.live.tally import Tell

# The pause before a new attempt doubles from the first of these to the second.
BACK_OFF_SECONDS = (1, 30)
_MOST_MAP_BYTES = 2**20


@dataclass(frozen=True)
class Server:
    """`trusted` vouches for the server; `certificate` and `key` are the watch's own."""

    scheme: str
    host: str
    port: int
    url: str
    username: str | None
    trusted: Path | None
    certificate: Path | None
    key: Path | None
    password: str | None = field(repr=False)
    key_password: str | None = field(repr=False)

    def check_login(self, is_encrypted: bool, is_allowed: bool, remedy: str) -> None:
        try:
            is_local = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            is_local = self.host == "localhost"
        if self.password and not (is_encrypted or is_local or is_allowed):
            raise InputError(
                f"The password would cross the network to {self.url} unprotected. {remedy}, "
                "or accept that with --allow-plain-password."
            )


def find_server(protocol: str, url: str, ports: Mapping[str, int], files: Sequence[Path | None]) -> Server:
    """No message repeats a faulty address, as it may hold a secret."""
    prefix = f"FAULTBOUND_{protocol.upper()}_"
    if "@" in url:
        raise InputError(f"--{protocol} takes no login in its address. Set {prefix}USERNAME and {prefix}PASSWORD.")
    try:
        parts = urlsplit(url)
        port = parts.port or ports[parts.scheme]
        if parts.scheme not in ports or not parts.hostname or parts.query or not parts.hostname.encode("idna"):
            raise ValueError
    except (ValueError, KeyError):
        raise InputError(f"Write --{protocol} as {' or '.join(f'{s}://HOST:PORT' for s in ports)}.") from None
    username, password, key_password = (
        os.environ.get(prefix + name) or None for name in ("USERNAME", "PASSWORD", "KEY_PASSWORD")
    )
    if password and not username:
        raise InputError(f"{prefix}PASSWORD is set, so {prefix}USERNAME must be too.")
    trusted, certificate, key = files
    if absent := [file for file in files if file and not file.is_file()]:
        raise InputError(f"There is no file {absent[0]}.")
    if bool(certificate) != bool(key):
        raise InputError(f"Give --{protocol}-cert and --{protocol}-key together.")
    whole = parts._replace(netloc=parts.netloc if parts.port else f"{parts.netloc.rstrip(':')}:{port}").geturl()
    return Server(
        parts.scheme, parts.hostname, port, whole, username, trusted, certificate, key, password, key_password
    )


def tag_addresses(names: Sequence[str], pattern: str | None, maps: Sequence[str]) -> list[str]:
    """Each column's topic or node, from NAME=ADDRESS pairs or TOML files of them, or else from the pattern."""
    if pattern is not None and "{tag}" not in pattern:
        raise InputError("--tags needs {tag} where a signal's name goes, as in 'plant/{tag}' or 'ns=2;s={tag}'.")
    given: dict[str, str] = {}
    for entry in maps:
        name, equals, address = entry.partition("=")
        given |= {name: address} if equals else _read_map(Path(entry))
    mapped = {column: given[name] for name, column in known_columns(list(given), names, "--map").items()}
    if pattern is None and (absent := [name for name in names if name not in mapped]):
        raise InputError(f"There is no address for {listed(absent)}. Add --map NAME=ADDRESS, or a --tags pattern.")
    addresses = [mapped.get(name, (pattern or "").replace("{tag}", name)) for name in names]
    if shared := [name for name, address in zip(names, addresses, strict=True) if addresses.count(address) > 1]:
        raise InputError(f"{listed(shared)} share an address. Give each its own.")
    return addresses


def known_columns(given: Sequence[str], names: Sequence[str], flag: str) -> dict[str, str]:
    found = match_names(given, names)
    for name, column in found.items():
        if column is None:
            raise InputError(f"{flag}: the model has no signal {name!r}. {suggestion(name, names)}")
    return {name: column for name, column in found.items() if column}


def _read_map(path: Path) -> dict[str, str]:
    try:
        if path.stat().st_size > _MOST_MAP_BYTES:
            raise InputError(f"it is larger than {_MOST_MAP_BYTES >> 20} MiB")
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. --map takes a file, or NAME=ADDRESS.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a map in TOML: {error}.") from None
    if wrong := [name for name, address in table.items() if not isinstance(address, str)]:
        raise InputError(f'{path}: write {listed(wrong)} with quotes on both sides, as in "FT-1.PV" = "plant/flow".')
    return table


class Link:
    """Tells of each change in a connection, once."""

    def __init__(self, url: str, tell: Tell) -> None:
        self._url, self._tell, self._said = url, tell, ""
        self.has_worked = False

    def up(self) -> None:
        self.has_worked = True
        self._say(f"Connected to {self._url}.")

    def down(self, reason: object) -> None:
        self._say(f"No connection to {self._url}: {str(reason).rstrip('.')}. Trying again.")

    def _say(self, news: str) -> None:
        if news != self._said:
            self._said = news
            self._tell(news)
