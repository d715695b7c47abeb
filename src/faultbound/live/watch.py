"""The watch's loop: judge what has arrived, speak up in silence, and keep the state.

What makes a kill harmless is the order. The state holds the lines that are still unsent. An event goes into the state
before it goes out, and a broker's message is acknowledged only once the state has it.
"""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from faultbound.base.errors import InputError
from faultbound.live.feeds import Feed
from faultbound.live.judge import EventJudge, Judge
from faultbound.live.outlets import Console, Outlet
from faultbound.runtime.acceptances import answer_request

# How soon silence, a wait that has run out or a request to stop is noticed.
_POLL_SECONDS = 0.05
# A broker sends only a few messages ahead of their acknowledgements, so these cannot wait for `save_every`.
_MOST_UNACKNOWLEDGED, _SECONDS_TO_ACKNOWLEDGE = 10, 0.5
_SECONDS_BETWEEN_COMPLAINTS = 60.0


@dataclass
class Watch:
    """Silence is `no-data` after `stale_after` seconds and again at that interval, and `lost` after `lost_after`."""

    feed: Feed
    judge: Judge
    outlets: Sequence[Outlet]
    stale_after: float
    lost_after: float
    state: Path | None
    save_every: float
    connections: Sequence[AbstractContextManager[None]] = ()
    is_stopping: bool = False

    def __post_init__(self) -> None:
        self._saved_at = self._warned_at = time.monotonic()
        self._failed_at = self._asked_at = -math.inf
        self._saved_rows, self._saved_unsent = 0, False
        self._stalled: set[str] = set()

    def stop(self) -> None:
        """Judge what has arrived, save and return. Safe in a signal handler."""
        self.is_stopping = True

    def resume(self) -> None:
        """Carry on from the state, and write it: a file that cannot be written is better known now."""
        if self.state and self.state.exists():
            notes = self.judge.restore(self.state)
            self.feed.recall(notes.get("feed", {}))
            for outlet in self.outlets:
                outlet.put(notes.get("unsent", {}).get(outlet.name, ""))
            is_open = len(self.judge.stream.open_events())
            self.judge.tally.tell(f"Carrying on from {self.state}{', with an event open' * bool(is_open)}.")
            self._write(self.judge.news())
        self._save()

    def run(self) -> None:
        """Until the feed ends or `stop` is called."""
        with ExitStack() as stack:
            for connection in self.connections:
                stack.enter_context(connection)
            self._follow()
            self._close()

    def _follow(self) -> None:
        judge, feed = self.judge, self.feed
        judge.heard_at = judge.fed_at = self._warned_at = time.monotonic()
        while True:
            if self.is_stopping:
                feed.inbox.close()
            elif self._is_held_back():
                time.sleep(_POLL_SECONDS)
                judge.heard_at = judge.fed_at = time.monotonic()
                self._keep_up()
                continue
            if (rows := feed.take(_POLL_SECONDS)) is None:
                break
            self._write(judge.judge(rows) + self._silence())
            self._keep_up()
        if feed.inbox.is_spent or not self.state:
            self._write(judge.judge(feed.finish()))

    def _silence(self) -> str:
        judge, now = self.judge, time.monotonic()
        lines = judge.lose_feed() if now - judge.heard_at >= self.lost_after else ""
        if now - max(judge.fed_at, self._warned_at) >= self.stale_after:
            lines, self._warned_at = judge.silence(is_new=self._warned_at <= judge.fed_at) + lines, now
        return lines

    def _write(self, lines: str) -> None:
        if not lines:
            return
        is_event = isinstance(self.judge, EventJudge)
        if is_event:
            self._try_to_save(lines)
        may_drop = not all(outlet.is_stalled for outlet in self.outlets)
        for outlet in self.outlets:
            outlet.put(lines, may_drop)
        # Waiting for a broker's answers is worth it only where the state is about to be written.
        deadline, is_due = time.monotonic() + _POLL_SECONDS, is_event or bool(self.feed.unacknowledged)
        for outlet in self.outlets:
            if (is_due or isinstance(outlet, Console)) and not outlet.is_stalled:
                outlet.drain(lambda: time.monotonic() > deadline)

    def _is_held_back(self) -> bool:
        """A slow reader slows the watch. One that has stopped does so only if there is no other."""
        full = [outlet for outlet in self.outlets if outlet.is_full]
        return len(full) == len(self.outlets) or any(not outlet.is_stalled for outlet in full)

    def _keep_up(self) -> None:
        """Take an operator's request, tell of outlets that have stalled, and save and acknowledge when that is due."""
        if self.state and time.monotonic() - self._asked_at >= _POLL_SECONDS:
            self._asked_at = time.monotonic()
            answer_request(self.state, self._accept)
        stalled = {outlet.name for outlet in self.outlets if outlet.is_stalled}
        for name in stalled - self._stalled:
            self.judge.tally.tell(f"Lines are waiting, as {name} takes none.")
        self._stalled = stalled
        age, waiting = time.monotonic() - self._saved_at, len(self.feed.unacknowledged)
        is_sent = self._saved_unsent and not any(outlet.waiting() for outlet in self.outlets)
        if (
            waiting >= _MOST_UNACKNOWLEDGED
            or (waiting and age >= _SECONDS_TO_ACKNOWLEDGE)
            or (is_sent and (isinstance(self.judge, EventJudge) or age >= _SECONDS_TO_ACKNOWLEDGE))
            or (self.judge.tally.judged > self._saved_rows and age >= self.save_every)
        ):
            self._try_to_save()

    def _accept(self, name: str | None) -> list[str]:
        taken = self.judge.accept(name)
        self._write(self.judge.news())
        self._try_to_save()
        return taken

    def _try_to_save(self, lines: str = "") -> None:
        """A full disk is no reason to stop watching, and a broker sends nothing more without acknowledgements."""
        try:
            self._save(lines)
        except InputError as error:
            self._saved_at, self._saved_unsent = time.monotonic(), False
            if self._saved_at - self._failed_at >= _SECONDS_BETWEEN_COMPLAINTS:
                self._failed_at = self._saved_at
                self.judge.tally.tell(f"{error} The watch goes on, but a restart would lose rows.")
        self._acknowledge()

    def _save(self, lines: str = "") -> None:
        """`lines` are about to be written."""
        if self.state:
            unsent = {outlet.name: outlet.unsent() + lines for outlet in self.outlets}
            self.judge.save(self.state, feed=self.feed.memory(), unsent=unsent)
            self._saved_unsent = any(unsent.values())
        self._saved_at, self._saved_rows = time.monotonic(), self.judge.tally.judged

    def _acknowledge(self) -> None:
        for acknowledge in self.feed.unacknowledged:
            acknowledge()
        self.feed.unacknowledged.clear()

    def _gives_up_on(self, outlet: Outlet) -> bool:
        """Only a request to stop gives up on standard output, whose reader may be a person."""
        return outlet.is_stalled and (self.is_stopping or not isinstance(outlet, Console))

    def _close(self) -> None:
        self._try_to_save()
        for outlet in self.outlets:
            outlet.drain(partial(self._gives_up_on, outlet))
        self._save()
        for outlet in self.outlets:
            if waiting := outlet.waiting():
                fate = "They are kept in the state" if self.state else "They are lost"
                self.judge.tally.tell(f"{waiting:,} lines did not reach {outlet.name}. {fate}.")
            if outlet.dropped:
                self.judge.tally.tell(f"Dropped {outlet.dropped:,} lines that {outlet.name} could not take.")
