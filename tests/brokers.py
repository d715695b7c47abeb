"""A real MQTT broker on loopback, and the plant's side of it."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from peers import PATIENCE, free_port, wait_for

paho = pytest.importorskip("paho.mqtt.client")
MOSQUITTO = shutil.which("mosquitto", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")
needs_mosquitto = pytest.mark.skipif(MOSQUITTO is None, reason="mosquitto is not installed")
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

    def stop(self):
        """In good order, which saves its queues if it has `persistence`."""
        self._process.terminate()
        self._process.wait()

    def close(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def plant_side(broker, authority=None, topic="plant/verdicts", read=json.loads):
    """Gives a function that publishes, and the verdicts that come back."""
    client, verdicts, ready = paho.Client(paho.CallbackAPIVersion.VERSION2), [], []
    client.on_message = lambda _, __, message: verdicts.append(read(message.payload))
    client.on_subscribe = lambda *_: ready.append(True)
    if authority:
        client.tls_set(str(authority))
        client.username_pw_set("operator", SECRET)
    client.connect("127.0.0.1", broker.port)
    client.subscribe(topic, 1)
    client.loop_start()
    wait_for(lambda: ready)

    def publish(topic, payload, retain=False):
        text = payload if isinstance(payload, str | bytes) else json.dumps(payload, default=str)
        client.publish(topic, text, 1, retain).wait_for_publish(PATIENCE)

    try:
        yield publish, verdicts
    finally:
        client.disconnect()
        client.loop_stop()


def judged(verdicts):
    return [verdict for verdict in list(verdicts) if verdict["status"] != "no-data"]
