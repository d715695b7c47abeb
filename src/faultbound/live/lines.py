"""Standard input as a transport."""

import threading
from typing import BinaryIO

from faultbound.base.errors import InputError
from faultbound.live.inbox import Inbox
from faultbound.live.messages import MOST_MESSAGE_BYTES

_READ_BYTES = 2**18


def read_lines(source: BinaryIO, inbox: Inbox[list[bytes]]) -> None:
    """Start a thread that hands over each line as soon as it is whole."""
    # A raw read gives whatever has arrived, and holds no lock that would keep Python from exiting.
    raw = getattr(source, "raw", source)

    def read() -> None:
        rest = b""
        try:
            while chunk := raw.read(_READ_BYTES):
                *lines, rest = (rest + chunk).split(b"\n")
                rest = rest[: MOST_MESSAGE_BYTES + 1]  # enough to be refused as too long
                if lines:
                    inbox.put(lines, sum(map(len, lines)) + len(lines))
            inbox.put([rest])
            inbox.close()
        except OSError as error:
            inbox.close(InputError(f"Cannot read standard input: {error.strerror or error}."))

    threading.Thread(target=read, daemon=True).start()
