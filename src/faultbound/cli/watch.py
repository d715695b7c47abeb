"""`faultbound watch`."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from faultbound.base.durations import seconds_in
from faultbound.base.errors import InputError
from faultbound.base.outputs import STATE, check_outputs
from faultbound.cli.arguments import ModelFile, Time
from faultbound.cli.terminal import printable


def _text(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=meaning)


def watch(
    model: ModelFile,
    events_only: Annotated[bool, Option("--events-only", help="Write the start and end of events instead.")] = False,
    state: Annotated[Path | None, _text("FILE", "Carry on from this file, and keep it up to date.")] = None,
    save_every: Annotated[str, _text("TIME", "How often to write the state.")] = "10s",
    stale_after: Annotated[str | None, _text("TIME", "Silence that is no-data (from a server: 3 periods).")] = None,
    time: Time = None,
    mqtt: Annotated[str | None, _text("URL", "A broker: mqtt://HOST, or mqtts://HOST for TLS.")] = None,
    topic: Annotated[str | None, _text("FILTER", "The topic of JSON rows.")] = None,
    sparkplug: Annotated[str | None, _text("GROUP/NODE[/DEVICE]", "Read this Sparkplug B node or device.")] = None,
    extract: Annotated[str | None, _text("JMESPATH", "Find rows or tags' values in JSON of any shape.")] = None,
    publish: Annotated[str | None, _text("TOPIC", "Publish the verdicts here too.")] = None,
    client_id: Annotated[str | None, _text("NAME", "Have the broker keep messages while the watch is down.")] = None,
    opcua: Annotated[str | None, _text("URL", "An OPC UA server: opc.tcp://HOST:4840.")] = None,
    tags: Annotated[str | None, _text("PATTERN", "Topics or nodes, as in 'plant/{tag}' or 'ns=2;s={tag}'.")] = None,
    maps: Annotated[
        list[str] | None, Option("--map", metavar="NAME=ADDRESS|FILE", help="A signal's own topic or node.")
    ] = None,
    hold: Annotated[list[str] | None, _text("NAME", "A tag that is sent only on change, and never goes stale.")] = None,
    wait: Annotated[str | None, _text("TIME", "How long a row waits for its last tag (half a period).")] = None,
    period: Annotated[str | None, _text("TIME", "The time between rows, if the history had no times.")] = None,
    mqtt_ca: Annotated[Path | None, _text("FILE", "The broker's authority, if the system lacks it.")] = None,
    mqtt_cert: Annotated[Path | None, _text("FILE", "The watch's certificate, if the broker wants one.")] = None,
    mqtt_key: Annotated[Path | None, _text("FILE", "Its private key.")] = None,
    opcua_server_cert: Annotated[Path | None, _text("FILE", "The certificate that the server must show.")] = None,
    opcua_cert: Annotated[Path | None, _text("FILE", "The watch's certificate, to sign and encrypt.")] = None,
    opcua_key: Annotated[Path | None, _text("FILE", "Its private key.")] = None,
    allow_plain_password: Annotated[
        bool, Option("--allow-plain-password", help="Send a password over a connection that is not encrypted.")
    ] = False,
) -> None:
    """Judge live rows from standard input, MQTT or OPC UA.

    Standard input takes CSV or JSON lines. Each verdict is one line of JSON on standard output. Logins come from
    FAULTBOUND_MQTT_USERNAME and FAULTBOUND_MQTT_PASSWORD, or the same with OPCUA.
    """
    check_outputs([(state, STATE)], [model])
    from faultbound.live.outlets import Console
    from faultbound.live.plan import Plan, open_watch
    from faultbound.live.tally import Tally
    from faultbound.storage.model_file import read_model

    stale_seconds, wait_seconds, period_seconds = (
        None if text is None else seconds_in(text) for text in (stale_after, wait, period)
    )
    plan = Plan(
        time=time, events_only=events_only, state=state, save_every=seconds_in(save_every), stale_after=stale_seconds,
        mqtt=mqtt, topic=topic, publish=publish, client_id=client_id, mqtt_files=(mqtt_ca, mqtt_cert, mqtt_key),
        opcua=opcua, opcua_files=(opcua_server_cert, opcua_cert, opcua_key), allow_plain_password=allow_plain_password,
        tags=tags, maps=maps or (), hold=hold or (), wait=wait_seconds, period=period_seconds,
        sparkplug=sparkplug, extract=extract,
    )  # fmt: skip
    notes, speaking = Console("standard error", sys.stderr, is_optional=True), threading.Lock()

    def tell(line: str) -> None:
        with speaking:
            notes.put(printable(line) + "\n")

    tally = Tally(tell)
    with closing(notes), ExitStack() as stack:
        console = stack.enter_context(closing(Console("standard output", sys.stdout)))
        running = open_watch(read_model(model), plan, sys.stdin.buffer, console, tally, stack)
        _stop_on_signals(running.stop, stack)
        if sys.stdin.isatty() and plan.reads_lines:
            tell("Reading CSV or JSON lines from standard input. Ctrl-C stops.")
        running.run()
        if tally.skipped["malformed"] == tally.skipped.total() > tally.judged == 0 and not running.is_stopping:
            raise InputError(f"No row could be read. {tally}")
        tell(str(tally) + " An event is still open." * bool(len(running.judge.stream.open_events())))


def _stop_on_signals(stop: Callable[[], None], stack: ExitStack) -> None:
    """The first signal lets the watch finish its rows and save. A second one has its usual effect."""
    with_stop = stack.enter_context(ExitStack())

    def handle(*_: object) -> None:
        stop()
        with_stop.close()

    for number in (signal.SIGINT, signal.SIGTERM):
        with_stop.callback(signal.signal, number, signal.signal(number, handle))
