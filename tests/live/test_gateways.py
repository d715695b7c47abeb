"""JSON of any shape through --extract, with the manual's expressions, and Sparkplug B."""

import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from brokers import Mosquitto, needs_mosquitto, plant_side
from peers import Watcher, assert_as_detect, dated, piped

from faultbound.live.samples import Batch, Contact
from faultbound.live.sparkplug import SparkplugDecoder
from faultbound.live.sparkplug_payload import Payload

PAGE = (Path(__file__).parents[2] / "docs/gateways.md").read_text(encoding="utf-8")
EXPRESSIONS = dict(re.findall(r"^\| ([^|]+) \| `([^`]+)` \|$", PAGE, re.MULTILINE))
BAD = {"Code": 0x80050000, "Symbol": "BadCommunicationError"}


def telegraf(time, values):
    fields = {name: value for name, value in values.items() if value is not None}
    return [{"fields": fields, "name": "tanks", "tags": {"host": "edge"}, "timestamp": int(time.timestamp())}]


def telegraf_by_field(time, values):
    """As its OPC UA input writes them."""
    qualities = {True: "The operation succeeded. StatusGood (0x0)", False: "StatusBadNoCommunication (0x80310000)"}
    fields = [{name: value or 9, "Quality": qualities[bool(value)]} for name, value in values.items()]
    return [{"metrics": [telegraf(time, part)[0] for part in fields]}]


def kepware(time, values):
    now = int(1000 * time.timestamp())
    tags = [{"id": f"Line.PLC.{name}", "v": value or 9, "q": bool(value), "t": now} for name, value in values.items()]
    return [{"timestamp": now + 300, "values": part} for part in (tags[:2], tags[2:])]


def pubsub(time, values):
    stamp = time.isoformat().replace("+00:00", "Z")
    payload = {name: {"Value": v, "SourceTimestamp": stamp} if v else {"Status": BAD} for name, v in values.items()}
    message = {"DataSetWriterId": 1, "Timestamp": stamp, "Payload": payload}
    return [{"MessageId": "1", "MessageType": "ua-data", "Messages": [message, {"MessageType": "ua-keepalive"}]}]


@pytest.fixture(scope="module")
def gappy(log):
    return dated(log[:80].with_columns(log["level3"][:80].clone().scatter(7, None)))


@pytest.mark.parametrize(
    ("gateway", "shape", "options"),
    [
        ("Telegraf", telegraf, []),
        ("Telegraf, in batches", telegraf_by_field, []),
        ("Kepware IoT Gateway", kepware, ["--tags", "Line.PLC.{tag}"]),
        ("OPC UA PubSub", pubsub, []),
    ],
)
def test_the_manuals_expressions_give_detects_verdicts(tanks, model, gappy, gateway, shape, options):
    messages = [message for row in gappy.to_dicts() for message in shape(row.pop("time"), row)]
    ran, verdicts = piped("\n".join(map(json.dumps, messages)), model, "--extract", EXPRESSIONS[gateway], *options)
    assert ran.err.startswith("Judged 80 rows; skipped none.")
    is_zoned = shape is pubsub
    assert_as_detect(
        verdicts, tanks, gappy if is_zoned else gappy.with_columns(pl.col("time").dt.replace_time_zone(None))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], '--extract reads other shapes. It begins: {"data": {"flow": 1}}'),
        (["--extract", "data"], "no signal in it, only 'flow'. It begins: {"),
        (["--extract", "abs(data)"], "--extract fails on it"),
        (["--extract", "data.["], "not a JMESPath expression"),
    ],
)
def test_a_message_without_a_signal_is_shown(model, options, message):
    ran, _ = piped('{"data": {"flow": 1}}', model, *options)
    assert (ran.code, message in ran.err) == (2, True), ran.err


# Encoded with Eclipse Tahu's classes: a negative Int16, a Float, a stale Double, a null, and a Boolean in a template.
TAHU_BIRTH = bytes.fromhex(
    "0880c8ab99f331120b0a05626453657120045803120e0a0275311001200250fbffffff0f120f0a027532100220093000650000003f1227"
    "0a066c6576656c311003200a4a100a075175616c6974791205080318f40369000000000000d03f120e0a066c6576656c321004200a3801"
    "12300a0474616e6b2013920125121e0a066c6576656c33200b4a100a075175616c6974791205080318c001700122015428001800220178"
)


def test_a_sparkplug_nodes_life(tanks):
    names, asked = [*tanks.signals[:4], "tank/level3"], []
    decoder = SparkplugDecoder(tanks.model.card.job.log, "site/edge", names, 1.0, lambda line: None)
    decoder.publish = lambda topic, payload: asked.append((topic, Payload.FromString(payload).metrics[0].name))

    def decoded(kind, **fields):
        payload = Payload(timestamp=1714550401000, **fields).SerializeToString() if fields else TAHU_BIRTH
        return decoder.decode(payload, Batch([], 0.0, f"spBv1.0/site/{kind}/edge"))

    np.testing.assert_array_equal([sample.value for sample in decoded("NBIRTH")], [-5, 0.5, np.nan, np.nan, 1])
    [sample] = decoded("NDATA", seq=1, metrics=[{"alias": 1, "int_value": 65_535}])
    assert sample[:3] == (0, -1, 1714550401)
    assert decoded("NDEATH", metrics=[{"name": "bdSeq", "long_value": 2}]) == []
    assert decoded("NDATA", seq=3) == [Contact.BROKEN]
    assert asked == [("spBv1.0/site/NCMD/edge", "Node Control/Rebirth")]
    assert decoded("NDEATH", metrics=[{"name": "bdSeq", "long_value": 3}]) == [Contact.BROKEN]


def test_a_sparkplug_name_that_is_not_utf8_can_be_kept_in_a_state(tanks):
    decoder = SparkplugDecoder(tanks.model.card.job.log, "site/edge", tanks.signals, 1.0, lambda line: None)
    birth = Payload(metrics=[{"name": "caf?", "alias": 1}, {"name": "u1", "alias": 2, "int_value": 3}])
    payload = birth.SerializeToString().replace(b"?", b"\xe9")
    [sample] = decoder.decode(payload, Batch([], 0.0, "spBv1.0/site/NBIRTH/edge"))
    assert sample.value == 3
    assert json.loads(json.dumps(decoder.memory())) == decoder.memory()


@needs_mosquitto
def test_sparkplug_gives_detects_verdicts(tanks, model, gappy, tmp_path):
    """The device reports only changes, by alias. Another device has the same names."""
    options = ["--sparkplug", "site/edge/tanks", "--stale-after", "1h"]
    with (
        closing(Mosquitto(tmp_path)) as broker,
        plant_side(broker, topic="spBv1.0/site/NCMD/edge", read=Payload.FromString) as (publish, commands),
        Watcher(model, "--mqtt", broker.url, *options) as watcher,
    ):
        sent, before = [], {}

        def send(topic, time, metrics):
            payload = Payload(timestamp=int(1000 * time.timestamp()), seq=len(sent) % 256, metrics=metrics)
            sent.append(publish(f"spBv1.0/site/{topic}", payload.SerializeToString()))

        watcher.until(lambda: commands)
        for row in gappy.to_dicts():
            time, metrics = row.pop("time"), []
            for alias, (name, value) in enumerate(row.items()):
                metric = {"alias": alias} | ({"double_value": value} if value else {"is_null": True})
                metrics += [metric if before else metric | {"name": name, "datatype": 10}] * (
                    value != before.get(name, 0)
                )
            if not before:
                send("NBIRTH/edge", time, [{"name": "bdSeq", "datatype": 4, "long_value": 0}])
            send("DDATA/edge/other" if before else "DBIRTH/edge/other", time, [{"name": "level1", "double_value": 9}])
            send("DDATA/edge/tanks" if before else "DBIRTH/edge/tanks", time, metrics)
            before = row
        watcher.until(lambda: len(watcher.lines) == 80)
        assert "skipped none" in watcher.stop()
    assert_as_detect(watcher.lines, tanks, gappy)
