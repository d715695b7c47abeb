"""Put a watch together from what the command line asks for."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from faultbound.base.errors import InputError, require
from faultbound.live.aligner import ONE_ROW, Aligner
from faultbound.live.feeds import Feed
from faultbound.live.inbox import reading_lines
from faultbound.live.judge import EventJudge, Judge
from faultbound.live.messages import Decoder, RowReader
from faultbound.live.outlets import Outlet
from faultbound.live.servers import find_server, known_columns, tag_addresses
from faultbound.live.tags import ExtractDecoder, Extractor, TopicDecoder
from faultbound.live.tally import Tally
from faultbound.live.watch import Watch
from faultbound.preprocess.schema import Schema
from faultbound.runtime.intake import USUAL_PERIOD
from faultbound.runtime.lock import locked
from faultbound.storage.model import Model

if TYPE_CHECKING:
    from faultbound.live.mqtt import Broker

# One lost row is not yet silence, and nor is a network's hiccup.
_STALE_PERIODS, _LEAST_STALE_SECONDS = 3, 3.0
_LEAST_LOST_SECONDS = 10.0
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
    sparkplug: str | None
    extract: str | None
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

    @property
    def has_topic_for_each(self) -> bool:
        return self.is_by_tag and self.mqtt is not None and (self.topic, self.opcua, self.sparkplug) == (None,) * 3

    @property
    def reads_lines(self) -> bool:
        return not (self.topic or self.opcua or self.sparkplug or self.has_topic_for_each)

    @property
    def may_align(self) -> bool:
        return bool(self.is_by_tag or self.sparkplug or self.extract)

    def __post_init__(self) -> None:
        needs_broker = self.topic or self.sparkplug or self.publish or self.client_id or any(self.mqtt_files)
        sources = [source for source in (self.topic, self.opcua, self.sparkplug) if source is not None]
        for is_wrong, remedy in [
            (needs_broker and self.mqtt is None, "Name the broker, as in --mqtt mqtts://HOST."),
            (any(self.opcua_files) and self.opcua is None, "Name the server, as in --opcua opc.tcp://HOST:4840."),
            (len(sources) > 1, "Read from one of --topic, --sparkplug and --opcua."),
            (
                self.topic and self.is_by_tag and not self.extract,
                "Read rows (--topic) or tags (--tags, --map), not both.",
            ),
            (self.extract is not None and (self.opcua or self.sparkplug), "--extract is for messages in JSON."),
            (self.opcua is not None and not self.is_by_tag, "Say which nodes to read, with --tags or --map."),
            (
                self.is_by_tag and not (self.mqtt or self.opcua or self.extract),
                "--tags and --map need --mqtt or --opcua.",
            ),
            (
                self.mqtt is not None and not self.publish and (self.reads_lines or self.opcua),
                "Say what the broker is for: --topic, --tags, --map, --sparkplug or --publish.",
            ),
            ((self.hold or self.wait) and not self.may_align, "--hold and --wait go with --tags or --map."),
        ]:
            if is_wrong:
                raise InputError(remedy)


def open_watch(model: Model, plan: Plan, source: BinaryIO, console: Outlet, tally: Tally, stack: ExitStack) -> Watch:
    """Check and compile all, but make no connection yet. `stack` holds the state's lock."""
    schema = model.card.job.log
    if plan.time:
        schema = schema.model_copy(update={"time": plan.time, "reading": schema.reading.updated(time=plan.time)})
    if plan.period and schema.period:
        raise InputError("The model has a period of its own. Leave out --period.")
    has_period = bool(plan.period or schema.period)
    if (plan.is_by_tag or plan.sparkplug) and not has_period:
        raise InputError("The model's history had no times, so say how far apart its rows were, as in --period 5s.")
    period = schema.period or plan.period or USUAL_PERIOD
    lost_after = plan.stale_after or max((schema.lost_after + 1.5) * period, _LEAST_LOST_SECONDS)
    stale_after = plan.stale_after or (
        lost_after if plan.reads_lines else max(_STALE_PERIODS * period, _LEAST_STALE_SECONDS)
    )

    # Inside a message, a signal that has no other address goes by its name.
    pattern = plan.tags if plan.opcua or plan.has_topic_for_each else plan.tags or "{tag}"
    addresses = tag_addresses(schema.names, pattern, plan.maps)
    kept = known_columns(plan.hold, schema.names, "--hold").values()
    restless = _moving(model) - {*kept}
    moving = {column for column, name in enumerate(schema.names) if name in restless}
    aligner = None
    if plan.may_align and has_period:
        # An old value of a signal that moves on every row would look like a fault, so it is not held. OPC UA and
        # Sparkplug differ: they report changes, so on a live connection no news means no change.
        holds = [
            math.inf
            if name in kept or plan.opcua or plan.sparkplug
            else max(ONE_ROW * period, stale_after * (column not in moving))
            for column, name in enumerate(schema.names)
        ]
        aligner = Aligner(
            schema.names, holds, period, plan.wait or max(_WAIT_PERIODS * period, _LEAST_WAIT_SECONDS), tally
        )
    decoder = _decoder(plan, schema, addresses, period if has_period else None, tally)
    feed = Feed(decoder, aligner, tally)
    judge = (EventJudge if plan.events_only else Judge)(model, tally, period)
    if plan.state:
        stack.enter_context(locked(plan.state))

    outlets = [console]
    connections: list[AbstractContextManager[None]] = []
    if plan.mqtt is not None:
        broker = _broker(plan, feed, decoder, addresses)
        if plan.publish:
            outlets.append(broker.publisher(plan.publish, judge.last_word()))
        connections.append(broker.connection())
    watch = Watch(feed, judge, outlets, stale_after, lost_after, plan.state, plan.save_every)
    subscriber = None
    if plan.opcua is not None:
        require("opcua", "OPC UA", "asyncua")
        from faultbound.live import opcua

        server = find_server("opcua", plan.opcua, opcua.PORTS, plan.opcua_files)
        server.check_login(bool(server.certificate), plan.allow_plain_password, "Give --opcua-cert")
        subscriber = opcua.Subscriber(server, addresses, schema, period, feed, moving)
        connections.append(subscriber.connection())

    watch.resume()
    if subscriber:
        subscriber.is_new = not judge.stream.rows_taken
    if plan.reads_lines:
        connections.append(reading_lines(source, feed.inbox))
    watch.connections = connections
    return watch


def _decoder(
    plan: Plan, schema: Schema, addresses: Sequence[str], period: float | None, tally: Tally
) -> Decoder | None:
    extract = None if plan.extract is None else Extractor(plan.extract)
    if plan.sparkplug is not None and period:
        require("mqtt", "Sparkplug B", "google", "google.protobuf")
        from faultbound.live.sparkplug import SparkplugDecoder

        return SparkplugDecoder(schema, plan.sparkplug, addresses, period, tally.tell)
    if plan.has_topic_for_each:
        return TopicDecoder(schema, addresses, extract)
    if extract:
        return ExtractDecoder(schema, addresses, extract, period is not None)
    return None if plan.opcua else RowReader(schema, is_json=not plan.reads_lines)


def _broker(plan: Plan, feed: Feed, decoder: Any, addresses: Sequence[str]) -> "Broker":
    require("mqtt", "MQTT", "paho")
    from faultbound.live import mqtt

    server = find_server("mqtt", plan.mqtt or "", mqtt.PORTS, plan.mqtt_files)
    server.check_login(server.scheme == "mqtts", plan.allow_plain_password, "Use mqtts://")
    broker = mqtt.Broker(server, feed, plan.client_id)
    if plan.sparkplug is not None:
        broker.subscribe([decoder.topic], "--sparkplug", wildcards=True)
        decoder.publish, broker.on_subscribed = broker.command, decoder.ask_for_birth
    elif plan.has_topic_for_each:
        broker.subscribe(addresses, "A tag's topic", wildcards=False)
    elif plan.topic is not None:
        broker.subscribe([plan.topic], "--topic", wildcards=True)
    return broker


def _moving(model: Model) -> set[str]:
    """The signals that change on most rows."""
    if plant := model.card.job.plant:
        return set(plant.columns[len(plant.inputs) :])
    return {signal.name for signal in model.card.job.log.signals if signal.frozen_after or signal.kind == "counter"}
