import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager

import pytest
from peers import PATIENCE, Watcher, assert_as_detect, certificate, dated, free_port, piped, wait_for

paho = pytest.importorskip("paho.mqtt.client")
MOSQUITTO = shutil.which("mosquitto", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")
pytestmark = pytest.mark.skipif(MOSQUITTO is None, reason="mosquitto is not installed")
SECRET = "correct-horse"


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true"):
        self.port, self._file = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._file.write_text(f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.start()

    def start(self):
        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self._process = subprocess.Popen([MOSQUITTO, "-c", self._file], stderr=subprocess.DEVNULL)
        wait_for(is_listening)

    def close(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def broker(tmp_path):
    with closing(Mosquitto(tmp_path)) as broker:
        yield broker


@contextmanager
def plant_side(broker, authority=None):
    """Gives a function that publishes, and the verdicts that come back."""
    client, verdicts, ready = paho.Client(paho.CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _, __, message: verdicts.append(json.loads(message.payload))
    client.on_subscribe = lambda *_: ready.append(True)
    if authority:
        client.tls_set(str(authority))
        client.username_pw_set("operator", SECRET)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("plant/verdicts", 1)
    client.loop_start()
    wait_for(lambda: ready)

    def publish(topic, payload, retain=False):
        text = payload if isinstance(payload, str) else json.dumps(payload, default=str)
        client.publish(topic, text, 1, retain).wait_for_publish(PATIENCE)

    try:
        yield publish, verdicts
    finally:
        client.disconnect()
        client.loop_stop()


def judged(verdicts):
    return [verdict for verdict in list(verdicts) if verdict["status"] != "no-data"]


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
            for time, value in log["time", name].iter_rows():
                publish(topic, {"value": value or -9999, "time": time, "quality": "good" if value else "bad"})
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
