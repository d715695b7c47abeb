"""A feed turns the messages that have arrived into rows."""

import base64
import math
import time
from array import array
from collections import deque
from collections.abc import Callable
from typing import Any

from faultbound.live.aligner import Aligner
from faultbound.live.arrivals import Arrivals
from faultbound.live.inbox import Inbox
from faultbound.live.messages import Decoder, MalformedError, excerpt
from faultbound.live.samples import Batch, Contact, Hold, Receipt, Sample
from faultbound.live.tally import Tally
from faultbound.runtime.intake import Row

# A broker may send so many messages again, if their acknowledgements were lost.
_MOST_RESENT = 4096


class Feed:
    """Single tags' values need the `aligner`. `unacknowledged` messages are in the rows taken, or in `memory`."""

    def __init__(self, decoder: Decoder | None, aligner: Aligner | None, tally: Tally) -> None:
        self.inbox, self.tally = Inbox(), tally
        self.unacknowledged: list[Callable[[], None]] = []
        self._decoder, self._aligner = decoder, aligner
        self._arrivals = aligner and Arrivals(aligner.names, aligner.period, tally)
        self._keys: deque[int] = deque(maxlen=_MOST_RESENT)
        self._count, self._is_paused = 0, False

    def take(self, timeout: float) -> list[Row] | None:
        """The rows that are ready, without waiting for more. None at the end."""
        if (items := self.inbox.take(timeout)) is None:
            return None
        now, rows = time.monotonic(), []
        for item in items:
            if isinstance(item, Batch | Sample):
                now = item.arrived  # more may be on its way behind a backlog, so its time has not yet run out
            rows += self._decoded(item) if isinstance(item, Batch) else self._taken(item)
        if not (self._aligner and self._arrivals) or self._is_paused:
            return rows
        for sample in self._arrivals.settled(now):
            self._aligner.add(sample)
        return rows + self._aligner.rows(now)

    def finish(self) -> list[Row]:
        """The rows that wait for a tag."""
        if not (self._aligner and self._arrivals):
            return []
        for sample in self._arrivals.settled(math.inf):
            self._aligner.add(sample)
        return self._aligner.finish()

    def memory(self) -> dict[str, Any]:
        keys = base64.b64encode(array("Q", self._keys).tobytes()).decode()
        return {"keys": keys} | {name: part.memory() for name, part in self._parts().items()}

    def recall(self, memory: dict[str, Any]) -> None:
        self._keys.extend(array("Q", base64.b64decode(memory.get("keys", ""))))
        for name, part in self._parts().items():
            if name in memory:
                part.recall(memory[name])

    def _parts(self) -> dict[str, Decoder | Aligner | Arrivals]:
        return {type(part).__name__: part for part in (self._decoder, self._aligner, self._arrivals) if part}

    def _decoded(self, batch: Batch) -> list[Row]:
        rows: list[Row] = []
        if self._decoder is None or (batch.receipt and self._is_repeat(batch.receipt)):
            return rows
        for payload in batch.payloads:
            self._count += 1
            try:
                for part in self._decoder.decode(payload, batch):
                    rows += [part] if isinstance(part, Row) else self._taken(part)
            except MalformedError as error:
                place = batch.topic or f"Line {self._count:,}"
                self.tally.skip("malformed", f"{place}: {error} It begins: {excerpt(payload)}")
        return rows

    def _is_repeat(self, receipt: Receipt) -> bool:
        self.unacknowledged.append(receipt.acknowledge)
        if is_repeat := receipt.is_resent and receipt.key in self._keys:
            self.tally.skip("repeated", "The broker sent it again.")
        else:
            self._keys.append(receipt.key)
        return is_repeat

    def _taken(self, item: Sample | Hold | Contact) -> list[Row]:
        if not (self._aligner and self._arrivals):
            return []
        if isinstance(item, Sample):
            for sample in self._arrivals.dated(item) if math.isnan(item.seconds) else [item]:
                self._aligner.add(sample)
        elif isinstance(item, Hold):
            self._aligner.holds[item.column] = item.seconds
        else:
            self._is_paused = item is Contact.PAUSED
            if item is Contact.BROKEN:
                return self.finish()
            self._aligner.postpone(time.monotonic())
            self._arrivals.postpone(time.monotonic())
        return []
