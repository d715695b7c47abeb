"""The watch's loop: judge what has arrived, speak up in silence, and keep the state."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultbound.base.errors import InputError
from faultbound.live.feeds import Feed
from faultbound.live.judge import Judge

# How soon silence, a wait that has run out or a request to stop is noticed.
_POLL_SECONDS = 0.05


@dataclass
class Watch:
    """Silence is reported after `stale_after` seconds, and again at that interval."""

    feed: Feed[Any]
    judge: Judge
    outputs: Sequence[Callable[[str], None]]
    stale_after: float
    state: Path | None
    save_every: float
    is_stopping: bool = False

    def stop(self) -> None:
        """Judge what has arrived, save and return. Safe in a signal handler."""
        self.is_stopping = True

    def run(self) -> None:
        """Until the feed ends or `stop` is called. The state is never saved ahead of what has been written."""
        judge, tally = self.judge, self.judge.tally
        judge.heard_at = saved_at = warned_at = time.monotonic()
        saved_rows = 0
        while (rows := self.feed.take(_POLL_SECONDS)) is not None:
            self._write(judge.judge(rows))
            now = time.monotonic()
            if now - max(judge.heard_at, warned_at) >= self.stale_after:
                self._write(judge.silence(is_new=warned_at <= judge.heard_at))
                self.feed.fell_silent()
                warned_at = now
            if self.state and tally.judged > saved_rows and now - saved_at >= self.save_every:
                try:
                    judge.save(self.state)
                    saved_rows = tally.judged
                except InputError as error:  # a full disk is no reason to stop watching
                    tally.tell(f"{error} The watch goes on.")
                saved_at = time.monotonic()
            if self.is_stopping:
                self.feed.inbox.close()
        if self.state:
            judge.save(self.state)

    def _write(self, lines: str) -> None:
        if lines:
            for output in self.outputs:
                output(lines)
