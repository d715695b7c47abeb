"""Put a watch together from what the command line asks for."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from faultbound.base.errors import InputError, require
from faultbound.live.aligner import ONE_ROW, Aligner
from faultbound.live.feeds import Feed, RowFeed, TagFeed
from faultbound.live.inbox import read_lines
from faultbound.live.judge import EventJudge, Judge
from faultbound.live.servers import find_server, known_columns, tag_addresses
from faultbound.live.tally import Tally
from faultbound.live.watch import Watch
from faultbound.runtime.intake import USUAL_PERIOD
from faultbound.storage.model import Model

# One lost row is not yet silence, and nor is a network's hiccup.
_STALE_PERIODS, _LEAST_STALE_SECONDS = 3, 3.0
_WAIT_PERIODS, _LEAST_WAIT_SECONDS = 0.5, 1.0


@dataclass(frozen=True)
class Plan:
    """The options of `faultbound watch`, with times in seconds. Files are the trusted one, a certificate, a key."""

    time: str | None
    events_only: bool
    state: Path | None
    save_every: float
    stale_after: float | None
    mqtt: str | None
    topic: str | None
    publish: str | None
    client_id: str | None
    mqtt_files: Sequence[Path | None]
    opcua: str | None
    opcua_files: Sequence[Path | None]
    allow_plain_password: bool
    tags: str | None
    maps: Sequence[str]
    hold: Sequence[str]
    wait: float | None
    period: float | None

    @property
    def is_by_tag(self) -> bool:
        return self.tags is not None or bool(self.maps)

    def __post_init__(self) -> None:
        has_source = self.topic is not None or self.is_by_tag
        needs_broker = self.topic or self.publish or self.client_id or any(self.mqtt_files)
        for is_wrong, remedy in [
            (needs_broker and self.mqtt is None, "Name the broker, as in --mqtt mqtts://HOST."),
            (any(self.opcua_files) and self.opcua is None, "Name the server, as in --opcua opc.tcp://HOST:4840."),
            (self.topic and (self.is_by_tag or self.opcua), "Read rows (--topic) or tags (--tags, --map), not both."),
            (self.opcua is not None and not self.is_by_tag, "Say which nodes to read, with --tags or --map."),
            (self.is_by_tag and not (self.mqtt or self.opcua), "--tags and --map need --mqtt or --opcua."),
            (
                self.mqtt is not None and not (self.publish or (has_source and not self.opcua)),
                "Say what the broker is for: --topic, --tags, --map or --publish.",
            ),
            ((self.hold or self.wait) and not self.is_by_tag, "--hold and --wait go with --tags or --map."),
        ]:
            if is_wrong:
                raise InputError(remedy)


def open_watch(
    model: Model, plan: Plan, source: BinaryIO, write: Callable[[str], None], tally: Tally, stack: ExitStack
) -> Watch:
    """All is checked and compiled before any connection is made. `stack` closes the connections."""
    schema = model.card.job.log
    if plan.time:
        schema = schema.model_copy(update={"time": plan.time, "reading": schema.reading.updated(time=plan.time)})
    if plan.period and schema.period:
        raise InputError("The model has a period of its own. Leave out --period.")
    if plan.is_by_tag and not (plan.period or schema.period):
        raise InputError("The model's history had no times, so say how far apart its rows were, as in --period 5s.")
    period = schema.period or plan.period or USUAL_PERIOD
    from_lines = not (plan.is_by_tag or plan.topic)
    usual = math.inf if from_lines else max(_STALE_PERIODS * period, _LEAST_STALE_SECONDS)
    stale_after = plan.stale_after or usual

    feed: Feed[Any]
    if plan.is_by_tag:
        addresses = tag_addresses(schema.names, plan.tags, plan.maps)
        wait = plan.wait or max(_WAIT_PERIODS * period, _LEAST_WAIT_SECONDS)
        feed = TagFeed(Aligner(schema.names, _holds(model, plan, period, stale_after), period, wait, tally), tally)
    else:
        feed = RowFeed(schema, tally, is_json=not from_lines)
    judge = (EventJudge if plan.events_only else Judge)(model, tally, period)
    if plan.state and plan.state.exists():
        judge.restore(plan.state)
        tally.tell(f"Carrying on from {plan.state}" + (", with an event open." if judge.stream.in_event else "."))

    outputs = [write]
    connections: list[AbstractContextManager[None]] = []
    if plan.mqtt is not None:
        require("mqtt", "MQTT", "paho")
        from faultbound.live import mqtt

        server = find_server("mqtt", plan.mqtt, mqtt.PORTS, plan.mqtt_files)
        server.check_login(server.scheme == "mqtts", plan.allow_plain_password, "Use mqtts://")
        broker = mqtt.Broker(server, feed, plan.client_id)
        if isinstance(feed, TagFeed) and not plan.opcua:
            broker.subscribe_tags(addresses, schema, feed)
        elif isinstance(feed, RowFeed) and plan.topic:
            broker.subscribe_rows(plan.topic, feed)
        if plan.publish:
            outputs.append(broker.publisher(plan.publish, judge.last_word()))
        connections.append(broker.connection())
    if plan.opcua is not None and isinstance(feed, TagFeed):
        require("opcua", "OPC UA", "asyncua")
        from faultbound.live import opcua

        server = find_server("opcua", plan.opcua, opcua.PORTS, plan.opcua_files)
        server.check_login(bool(server.certificate), plan.allow_plain_password, "Give --opcua-cert")
        connections.append(opcua.Subscriber(server, addresses, schema, period, feed).connection())

    if plan.state:
        judge.save(plan.state)  # a file that cannot be written is better known now
    for connection in connections:
        stack.enter_context(connection)
    if from_lines and isinstance(feed, RowFeed):
        read_lines(source, feed.inbox)
    return Watch(feed, judge, outputs, stale_after, plan.state, plan.save_every)


def _holds(model: Model, plan: Plan, period: float, stale_after: float) -> list[float]:
    """For how long each column's value stands.

    An old value of a signal that moves on every row would look like a fault, so it is not held. OPC UA differs: it
    reports changes, so on a live connection no news means no change.
    """
    schema, plant = model.card.job.log, model.card.job.plant
    if plant:
        moving = set(plant.columns[len(plant.inputs) :])
    else:
        moving = {signal.name for signal in schema.signals if signal.frozen_after or signal.kind == "counter"}
    kept = known_columns(plan.hold, schema.names, "--hold").values()
    one_row = ONE_ROW * period
    short, long = (max(stale_after, one_row), math.inf) if plan.opcua else (one_row, max(stale_after, one_row))
    return [math.inf if name in kept else short if name in moving else long for name in schema.names]
