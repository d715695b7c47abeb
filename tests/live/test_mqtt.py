import ssl
import subprocess
import time
from contextlib import closing
from datetime import timedelta
from unittest import mock

import numpy as np
import pytest
from brokers import SECRET, Mosquitto, judged, needs_mosquitto, plant_side
from peers import (
    PATIENCE,
    Watcher,
    assert_as_detect,
    certificate,
    dated,
    piped,
    stopping_once_told,
    wait_for,
)
from rigs import process_log, tank_log

import faultbound as fb

pytestmark = needs_mosquitto


@pytest.fixture
def broker(tmp_path):
    with closing(Mosquitto(tmp_path, "allow_anonymous true\nmax_queued_messages 0")) as broker:
        yield broker


def test_rows_equal_detects_across_a_restart_of_the_broker(tanks, model, log, broker):
    rows, options = log.to_dicts(), ["--topic", "plant/#", "--publish", "plant/verdicts", "--stale-after", "300ms"]
    with Watcher(model, "--mqtt", broker.url, *options) as watcher:
        with plant_side(broker) as (publish, before):
            watcher.until_told("Connected")
            for row in [*rows[:50], rows[49], rows[3], "{broken"]:
                publish("plant/rows", row)
            watcher.until_told("Skipped", 3)
            watcher.until(lambda: len(judged(before)) == 50)
        broker.close()
        watcher.until_told("No connection")
        watcher.until_silent()
        broker.start()
        with plant_side(broker) as (publish, after):
            watcher.until_told("Connected", 2)
            for row in rows[50:]:
                publish("plant/rows", row)
            watcher.until(lambda: judged(after)[-1:] and judged(after)[-1]["time"] == rows[-1]["time"])
            watcher.process.kill()
            wait_for(lambda: after[-1]["time"] is None)
    assert after[-1]["status"] == "no-data"
    assert_as_detect(watcher.judged, tanks, log)
    assert_as_detect(judged(before) + judged(after)[-150:], tanks, log)


def test_tags_equal_detects(tanks, model, log, broker, tmp_path):
    log = dated(log[:80])
    log = log.with_columns(log["level3"].clone().scatter(7, None))
    (tmp_path / "map.toml").write_text('level1 = "other/LT-1"')
    topics = {name: f"plant/{name}" for name in tanks.signals} | {"level1": "other/LT-1"}
    options = ["--tags", "plant/{tag}", "--map", tmp_path / "map.toml", "--wait", "1h", "--stale-after", "1h"]
    with Watcher(model, "--mqtt", broker.url, *options) as watcher, plant_side(broker) as (publish, _):
        watcher.until_told("Connected")
        publish("plant/u1", {"no": "value"})
        for name, topic in topics.items():
            for stamp, value in log["time", name].iter_rows():
                publish(topic, {"value": value or -9999, "time": stamp, "quality": "good" if value else "bad"})
        watcher.until(lambda: len(watcher.lines) == 80)
        assert "skipped 1 malformed" in watcher.stop()
    assert_as_detect(watcher.lines, tanks, log)


def test_bare_values_are_never_ok_once_stale(tanks, model, log, broker):
    first = log.row(0, named=True)
    with plant_side(broker) as (publish, _):
        for name in tanks.signals:
            publish(f"plant/{name}", first[name], retain=True)
        with Watcher(model, "--mqtt", broker.url, "--tags", "plant/{tag}", "--hold", "u1", "--hold", "u2") as watcher:
            watcher.until_told("Connected")

            def is_judged_without_level3():
                for name in ("level1", "level2"):
                    publish(f"plant/{name}", first[name])
                return any(line["score"] is not None for line in list(watcher.lines))

            watcher.until(is_judged_without_level3)
            watcher.until_silent()
    assert "ok" not in {line["status"] for line in watcher.lines}


def test_a_stop_in_a_backlog_loses_no_row(tanks, model, broker, tmp_path):
    log = tank_log(600).drop("fault")
    options = [model, "--mqtt", broker.url, "--topic", "plant/rows", "--publish", "plant/verdicts"]
    options += ["--client-id", "tanks", "--state", tmp_path / "state"]
    with plant_side(broker) as (publish, verdicts):
        with Watcher(*options) as first:
            first.until_told("Connected")
            first.stop()
        for row in log.to_dicts():
            publish("plant/rows", row)
        with Watcher(*options) as second:
            second.until(lambda: second.judged)
            second.stop()
        with Watcher(*options) as third:
            third.until(lambda: len(second.judged + third.judged) >= len(log))
            third.stop()
        wait_for(lambda: len(judged(verdicts)) >= len(log) and verdicts[-1]["time"] is None)
    assert_as_detect(second.judged + third.judged, tanks, log)
    assert_as_detect(judged(verdicts), tanks, log)


def test_tags_outlast_a_kill_within_a_row_and_one_wrong_clock(tanks, model, broker, tmp_path):
    log = dated(tank_log(120).drop("fault"))
    options = [model, "--mqtt", broker.url, "--tags", "plant/{tag}", "--client-id", "t", "--state", tmp_path / "state"]
    messages = [
        (f"plant/{name}", {"value": row[name], "time": row["time"] + timedelta(hours=2 * (name == "level2"))})
        for row in log.to_dicts()
        for name in tanks.signals
    ]
    with plant_side(broker) as (publish, _):
        with Watcher(*options, "--wait", "1min") as first:
            first.until_told("Connected")
            for message in messages[:302]:
                publish(*message)
            first.until(lambda: len(first.judged) == 60)
        for message in messages[302:]:
            publish(*message)
        with Watcher(*options, "--wait", "1min") as second:
            second.until(lambda: second.judged and second.judged[-1]["time"] == log["time"][-1].isoformat())
    assert "'level2' is 2 h ahead" in "".join(first.log)
    assert_as_detect(list({line["time"]: line for line in first.judged + second.judged}.values()), tanks, log)


def test_an_old_subscription_feeds_nothing_and_an_error_is_the_last_word(model, log, broker):
    options = [model, "--mqtt", broker.url, "--client-id", "reused", "--publish", "plant/verdicts"]
    with Watcher(*options, "--topic", "north/#") as watcher:
        watcher.until_told("Connected")
    with Watcher(*options, "--topic", "south/rows") as watcher, plant_side(broker) as (publish, verdicts):
        watcher.until_told("Connected")
        publish("north/rows", log.row(1, named=True))
        for row in log[:38:2].to_dicts():
            publish("south/rows", row)
        wait_for(lambda: len(judged(verdicts)) > 5)
        publish("south/rows", log.row(38, named=True))
        assert watcher.process.wait(PATIENCE) == 2
        wait_for(lambda: verdicts[-1]["time"] is None)
    assert {line["time"] % 2 for line in watcher.judged} == {0}
    assert "Ignoring 'north/rows'" in "".join(watcher.log)


def test_a_backlog_of_bare_values_keeps_its_rows(broker, tmp_path):
    log = process_log(620).drop("fault")
    (detector := fb.fit(log[:600].with_columns(log["time"][:600] / 5), method="ellipsoid")).save(tmp_path / "m.fb")
    options = [tmp_path / "m.fb", "--mqtt", broker.url, "--tags", "plant/{tag}", "--client-id", "bare"]
    options += ["--state", tmp_path / "state"]

    def send(rows):
        for row in rows.drop("time").to_dicts():
            for name, value in row.items():
                publish(f"plant/{name}", value)

    with plant_side(broker) as (publish, _):
        with Watcher(*options) as watcher:
            watcher.until_told("Connected")
            send(log[600:601])
            watcher.until(lambda: watcher.judged)
            watcher.stop()
        send(log[601:609])
        time.sleep(1.6)  # the time that they would have taken
        with Watcher(*options) as watcher:
            watcher.until(lambda: len(watcher.judged) >= 8)
    np.testing.assert_allclose([line["score"] for line in watcher.judged], detector.detect(log[601:609, 1:]).score)


def test_many_tags_are_asked_for_eight_at_a_time(broker, tmp_path):
    from paho.mqtt.client import Client

    values = np.random.default_rng(0).normal(size=(20, 300))
    history = {"time": np.arange(300.0)} | {f"s{k}": column for k, column in enumerate(values)}
    fb.fit(history, method="box").save(tmp_path / "m.fb")
    sizes, subscribe = [], Client.subscribe

    def counted(client, topics):
        sizes.append(len(topics))
        return subscribe(client, topics)

    with mock.patch.object(Client, "subscribe", counted), stopping_once_told("Connected"):
        assert piped("", tmp_path / "m.fb", "--mqtt", broker.url, "--tags", "{tag}")[0].code == 0
    assert sizes == [8, 8, 4]


def test_tls_and_passwords(tanks, model, log, tmp_path, monkeypatch):
    own, (authority, key) = certificate(tmp_path, "watch", SECRET), certificate(tmp_path, "broker")
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "operator", SECRET], check=True)
    settings = f"certfile {authority}\nkeyfile {key}\ncafile {own[0]}\npassword_file {tmp_path / 'users'}"
    monkeypatch.setenv("FAULTBOUND_MQTT_USERNAME", "operator")
    with closing(Mosquitto(tmp_path, settings + "\nrequire_certificate true")) as broker:
        url = broker.url.replace("mqtt:", "mqtts:")
        secure = ["--mqtt-ca", authority, "--mqtt-cert", own[0], "--mqtt-key", own[1]]
        for password, key_password, options, message in [
            (SECRET, SECRET, [], "certificate is not trusted"),
            (SECRET, SECRET, ["--mqtt-ca", own[0]], "be signed by"),
            (SECRET + "!", SECRET, secure, "Not authorized"),
            (SECRET, "", secure, "FAULTBOUND_MQTT_KEY_PASSWORD"),
        ]:
            monkeypatch.setenv("FAULTBOUND_MQTT_PASSWORD", password)
            monkeypatch.setenv("FAULTBOUND_MQTT_KEY_PASSWORD", key_password)
            ran, _ = piped("", model, "--mqtt", url, "--topic", "rows", *options)
            assert (ran.code, message in ran.err, SECRET in ran.err) == (2, True, False), ran.err
        monkeypatch.setenv("FAULTBOUND_MQTT_KEY_PASSWORD", SECRET)
        ran, _ = piped(log[:5].write_csv(), model, "--mqtt", url, "--publish", "plant/verdicts", *secure)
        assert (ran.code, "Connected" in ran.err) == (0, True)
    with closing(Mosquitto(tmp_path, settings)) as broker, plant_side(broker, authority) as (_, verdicts):
        url = broker.url.replace("mqtt:", "mqtts:")
        piped(log.write_csv(), model, "--mqtt", url, "--publish", "plant/verdicts", "--mqtt-ca", authority)
        wait_for(lambda: len(verdicts) == len(log))
    assert_as_detect(verdicts, tanks, log)


def test_a_plain_authority_is_trusted_where_python_is_strict(model, log, tmp_path):
    authority, key, signed = (tmp_path / name for name in ("ca.pem", "key.pem", "broker.pem"))
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    subprocess.run([*new, "-subj", "/CN=CA", "-keyout", tmp_path / "ca.key", "-out", authority], check=True)
    signer = ["-CA", authority, "-CAkey", tmp_path / "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*new, "-subj", "/CN=broker", "-keyout", key, "-out", signed, *signer], check=True)

    def strict(create=ssl.create_default_context, **options):
        (context := create(**options)).verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    settings = f"allow_anonymous true\ncertfile {signed}\nkeyfile {key}"
    with closing(Mosquitto(tmp_path, settings)) as broker, mock.patch.object(ssl, "create_default_context", strict):
        url = broker.url.replace("mqtt:", "mqtts:")
        ran, _ = piped(log[:5].write_csv(), model, "--mqtt", url, "--publish", "v", "--mqtt-ca", authority)
    assert (ran.code, "Connected" in ran.err) == (0, True), ran.err


@pytest.mark.parametrize(
    ("url", "topic", "message"),
    [
        (f"mqtt://operator:{SECRET}@ADDRESS", "rows", "FAULTBOUND_MQTT_PASSWORD"),
        ("mqtt://", "rows", "mqtt://HOST:PORT"),
        ("ADDRESS", "rows", "mqtt://HOST:PORT"),
        ("mqtt://ADDRESS", "a/#/b", "whole levels"),
    ],
)
def test_a_faulty_address_is_refused(model, broker, url, topic, message):
    ran, _ = piped("", model, "--mqtt", url.replace("ADDRESS", f"127.0.0.1:{broker.port}"), "--topic", topic)
    assert (ran.code, message in ran.err, SECRET in ran.err) == (2, True, False)
