"""Sparkplug B (Eclipse Sparkplug 3.0): one edge node's births, data and deaths, as tags' values."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from google.protobuf.message import DecodeError

from faultbound.base.errors import InputError, listed
from faultbound.io.cells import number_of_cell
from faultbound.io.quality import is_good
from faultbound.io.table import match_names
from faultbound.live.messages import Decoder, MalformedError, Part, check_size, seconds_in_stamp
from faultbound.live.samples import Batch, Contact, Sample
from faultbound.live.sparkplug_payload import BOOLEAN, SIGNED_BITS, Payload
from faultbound.live.tally import Tell
from faultbound.preprocess.schema import Schema

_NAMESPACE = "spBv1.0"
_SECONDS_BETWEEN_REBIRTHS = 5.0


class SparkplugDecoder(Decoder):
    """`source` is GROUP/NODE, whose devices' metrics go by DEVICE/METRIC, or GROUP/NODE/DEVICE.

    Set `publish` to let it ask the node for a new birth. It sends no other command.
    """

    def __init__(self, schema: Schema, source: str, addresses: Sequence[str], period: float, tell: Tell) -> None:
        levels = source.split("/")
        if len(levels) not in (2, 3) or not all(levels) or {"+", "#"} & {*source}:
            raise InputError("Write --sparkplug as GROUP/NODE or GROUP/NODE/DEVICE.")
        group, node, self._device = [*levels, ""][:3]
        self._schema, self._addresses, self._period, self._tell, self._source = schema, addresses, period, tell, source
        # Every device's messages, since they share the node's sequence numbers.
        self.topic, self._commands = f"{_NAMESPACE}/{group}/+/{node}/#", f"{_NAMESPACE}/{group}/NCMD/{node}"
        self.publish: Callable[[str, bytes], None] = lambda topic, payload: None
        self._births: dict[str, dict[str, Any]] = {}  # by device: the aliases, and the signals' columns and types
        self._session: int | None = None
        self._sequence: int | None = None
        self._asked_at, self._is_owed = -math.inf, False

    def decode(self, payload: bytes, batch: Batch) -> Sequence[Part]:
        _, _, kind, _, device = [*batch.topic.split("/"), ""][:5]
        if kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA", "NDEATH", "DDEATH") or batch.is_retained:
            return []
        check_size(payload)
        try:
            message = Payload.FromString(payload)
        except DecodeError:
            raise MalformedError("It is not a Sparkplug B payload.") from None
        if kind == "NDEATH":
            return self._death(message)
        parts = self._in_sequence(message, kind)
        if self._device and device != self._device:
            return parts
        if kind.endswith("BIRTH"):
            self._birth(message, device)
        if device not in self._births:
            self.ask_for_birth()
            raise MalformedError("It came before its birth, which has been asked for.")
        if kind != "DDEATH":
            return [*parts, *self._samples(message, device, batch, kind.endswith("BIRTH"))]
        self._tell(f"The Sparkplug device {device!r} has died.")
        columns = [column for column, _ in self._births.pop(device)["signals"].values()]
        return [*parts, *(self._sample(column, math.nan, message.timestamp, batch) for column in columns)]

    def ask_for_birth(self) -> None:
        self._is_owed = True
        if time.monotonic() - self._asked_at >= _SECONDS_BETWEEN_REBIRTHS:
            self._asked_at, now = time.monotonic(), round(1000 * time.time())
            rebirth = {"name": "Node Control/Rebirth", "timestamp": now, "datatype": BOOLEAN, "boolean_value": True}
            self.publish(self._commands, Payload(timestamp=now, metrics=[rebirth]).SerializeToString())

    def memory(self) -> dict[str, Any]:
        known = {"births": self._births, "session": self._session, "sequence": self._sequence}
        return known | {"for": [self._source, *self._addresses]}

    def recall(self, memory: dict[str, Any]) -> None:
        if memory["for"] == [self._source, *self._addresses]:
            self._births, self._session, self._sequence = memory["births"], memory["session"], memory["sequence"]

    def _in_sequence(self, message: Any, kind: str) -> list[Part]:
        """A node reports changes only. After a lost message no value is sure, nor any alias, until the next birth."""
        expected, self._sequence = self._sequence, (message.seq + 1) % 256 if message.HasField("seq") else None
        if kind == "NBIRTH":
            self._births, self._session, self._is_owed = {}, _session_of(message), False
        elif None not in (expected, self._sequence) and message.seq != expected:
            self._tell(f"Sparkplug messages were lost: number {message.seq} came instead of {expected}.")
            self._births = {device: birth | {"aliases": {}} for device, birth in self._births.items()}
            self.ask_for_birth()
            return [Contact.BROKEN]
        if self._is_owed:
            self.ask_for_birth()
        return []

    def _death(self, message: Any) -> list[Part]:
        """The will of an earlier connection may come after the next birth."""
        if self._session is not None and _session_of(message) not in (None, self._session):
            return []
        self._tell("The Sparkplug node has died.")
        self._births, self._sequence = {}, None
        return [Contact.BROKEN]

    def _birth(self, message: Any, device: str) -> None:
        metrics = dict(_flat(message.metrics, self._prefix(device), {}))
        found = match_names(self._addresses, metrics).values()
        signals = {name: [column, metrics[name].datatype] for column, name in enumerate(found) if name is not None}
        units = {self._schema.names[c]: _properties(metrics[name]).get("engUnit") for name, (c, _) in signals.items()}
        self._schema.check_units({name: str(unit) for name, unit in units.items() if unit}, self._source)
        # A name that is not UTF-8 comes as bytes, which a state cannot hold.
        aliases = {str(metric.alias): str(metric.name) for metric in message.metrics if metric.HasField("alias")}
        self._births[device] = {"aliases": aliases, "signals": signals}
        names = [name for name in metrics if name != "bdSeq" and "Control/" not in name]
        if names and not signals:
            self._tell(f"The birth of {device or self._source!r} has no signal, only {listed(names)}. See --tags.")

    def _samples(self, message: Any, device: str, batch: Batch, is_birth: bool) -> Iterator[Sample]:
        birth = self._births[device]
        if any(not metric.name and str(metric.alias) not in birth["aliases"] for metric in message.metrics):
            self.ask_for_birth()
            raise MalformedError("It has an alias that no birth explains. A new birth has been asked for.")
        for name, metric in _flat(message.metrics, self._prefix(device), birth["aliases"]):
            if name in birth["signals"]:
                column, datatype = birth["signals"][name]
                value = None if metric.is_null else _value_of(metric, datatype)
                is_sound = is_good({"quality": _properties(metric).get("Quality")})
                number = number_of_cell(value, self._schema.columns[column].codes) if is_sound else math.nan
                stamp = metric.timestamp or message.timestamp
                is_old = is_birth and message.timestamp - stamp > 1000 * self._period
                yield self._sample(column, number, stamp, batch)._replace(is_old=is_old)

    def _sample(self, column: int, value: float, milliseconds: int, batch: Batch) -> Sample:
        if not milliseconds:
            return Sample(column, value, math.nan, None, batch.arrived)
        if milliseconds > 2**47:
            raise MalformedError(f"{milliseconds} is not a time in milliseconds since 1970.")
        stamp = datetime.fromtimestamp(milliseconds / 1000, UTC)
        return Sample(column, value, seconds_in_stamp(stamp, self._schema), stamp, batch.arrived)

    def _prefix(self, device: str) -> str:
        return f"{device}/" if device and not self._device else ""


def _flat(metrics: Any, prefix: str, aliases: dict[str, str]) -> Iterator[tuple[str, Any]]:
    """The members of a template's instance go by INSTANCE/MEMBER."""
    for metric in metrics:
        name = f"{prefix}{metric.name or aliases.get(str(metric.alias), '')}"
        if not metric.HasField("template_value"):
            yield name, metric
        elif not metric.template_value.is_definition:
            yield from _flat(metric.template_value.metrics, f"{name}/", {})


def _value_of(holder: Any, datatype: int) -> Any:
    """Signed integers travel in unsigned fields."""
    value = getattr(holder, field) if (field := holder.WhichOneof("value")) else None
    if isinstance(value, int) and (bits := SIGNED_BITS.get(datatype)):
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return value


def _properties(metric: Any) -> dict[str, Any]:
    pairs = zip(metric.properties.keys, metric.properties.values, strict=False)
    return {key: _value_of(holder, holder.type) for key, holder in pairs}


def _session_of(message: Any) -> int | None:
    return next((metric.long_value or metric.int_value for metric in message.metrics if metric.name == "bdSeq"), None)
