"""An operator's "this is normal now", from a program that has the state file but no model.

A state at rest takes the request into its notes, and whoever carries on from it applies that before any row. A watch
that holds the state gets the request in a file beside it, and answers in another.
"""

import json
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.errors import InputError, suggestion
from faultbound.base.outputs import PathLike, whole_file
from faultbound.io.table import match_names
from faultbound.runtime.events import ALARMS, FROZEN, LOST, PROCESS
from faultbound.runtime.lock import InUseError, locked
from faultbound.runtime.state import amended_notes
from faultbound.runtime.stream import Acceptance, Stream
from faultbound.scoring.method import Method

# A request that is older than this is void: its sender has gone, and the plant may have a new fault by now.
_PATIENCE = 30.0
_POLL_SECONDS = 0.05


class Standing(NamedTuple):
    """Of all the `signals`, those that are `wrong` now. `refusal` says why anything else that is cannot be accepted."""

    signals: list[str]
    wrong: list[str]
    refusal: str

    def chosen(self, name: str | None) -> list[str]:
        found = None if name is None else match_names([name], self.signals)[name]
        if name is not None and found is None:
            raise InputError(f"There is no signal {name!r}. {suggestion(name, self.signals)}")
        chosen = [signal for signal in self.wrong if found in (None, signal)]
        if self.refusal and not chosen:
            raise InputError(self.refusal)
        return chosen


def standing_of(stream: Stream) -> Standing:
    method, events = stream.model.method, stream.open_events(pending=True)
    names, events = list(stream.model.causes), events[events["kind"] != LOST]
    refusal = ""
    if type(method).accept is Method.accept and (events["kind"] != FROZEN).any():
        events, refusal = events[events["kind"] == FROZEN], stream.refusal
    tallies = stream.state.verdicts.events.tallies
    strayed = (np.isin(tallies["number"], events["number"]) & (tallies["strayed"] >= 0)).any(axis=0)
    causes = {*events["blame"].tolist(), *events["also"].ravel().tolist(), *np.flatnonzero(strayed).tolist()}
    return Standing(names, [name for j, name in enumerate(names) if j in causes], refusal)


def accept_standing(stream: Stream, name: str | None) -> list[Acceptance]:
    """Only what has an event is taken, whether or not its very last row was in alarm."""
    standing, events = standing_of(stream), stream.open_events(pending=True)
    chosen, strayed = standing.chosen(name), stream.state.verdicts.events.tallies["strayed"][ALARMS]
    # An alarm that no one signal raised is of many small shifts, which only the method can name.
    is_shared = (strayed[events["blame"][events["kind"] == PROCESS]] < 0).any()
    taken = stream.accept() if name is None and is_shared and not standing.refusal else []
    for signal in chosen:
        taken += [] if signal in taken else stream.accept(signal)
    return stream.accepted[-len(taken) :] if taken else []


def request(state: PathLike, name: str | None) -> list[str]:
    """Have a signal accepted, or all that are wrong, whether or not a watch runs. Returns those that were."""
    if not Path(state).is_file():
        raise InputError(f"There is no state file {state}. Name the one that `watch` or `detect` has as --state.")
    asked, answered = _letters(state)
    letter = {"id": secrets.token_hex(8), "signal": name, "until": time.time() + _PATIENCE}
    with locked(asked, _PATIENCE):
        is_sent = False
        try:
            while time.time() < letter["until"] + 1:  # type: ignore[operator]
                with suppress(InUseError), locked(state, _POLL_SECONDS):
                    if _read(answered).get("id") != letter["id"]:
                        return _queue(state, name)
                if (answer := _read(answered)).get("id") == letter["id"]:
                    if answer["error"]:
                        raise InputError(answer["error"])
                    return list(answer["taken"])
                if not is_sent:
                    _write(asked, letter)
                    is_sent = True
        finally:
            asked.unlink(missing_ok=True)
            answered.unlink(missing_ok=True)
    raise InputError(f"The program that holds {state} did not answer in {_PATIENCE:.0f} s. Try again.")


def answer_request(state: PathLike, accept: Callable[[str | None], list[str]]) -> None:
    """For the holder of a state, to call often. `accept` must have saved the state when it returns."""
    asked, answered = _letters(state)
    if not (letter := _read(asked)):
        return
    with suppress(OSError, InputError):  # a full disk is no reason to stop watching
        asked.unlink()
        if time.time() < letter.get("until", 0):
            try:
                taken, error = accept(letter.get("signal")), ""
            except InputError as refusal:
                taken, error = [], str(refusal)
            _write(answered, {"id": letter.get("id"), "taken": taken, "error": error})


def _queue(state: PathLike, name: str | None) -> list[str]:
    with amended_notes(state) as notes:
        if "standing" not in notes:
            raise InputError(f"{state} is from an earlier version. Carry on from it once, with `watch` or `detect`.")
        standing = Standing(*notes["standing"])
        if chosen := standing.chosen(name):
            notes["standing"] = standing._replace(wrong=[other for other in standing.wrong if other not in chosen])
            notes["requests"] = [*notes.get("requests", []), name and chosen[0]]
            notes.get("run", {})["before"] = None  # going back to before the last file would undo it
    return chosen


def _letters(state: PathLike) -> tuple[Path, Path]:
    real = os.path.realpath(state)
    return Path(f"{real}.request"), Path(f"{real}.answer")


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write(path: Path, letter: dict[str, Any]) -> None:
    with whole_file(path) as file:
        file.write(json.dumps(letter).encode())
