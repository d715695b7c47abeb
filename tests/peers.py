"""Real parts on loopback for the live tests: the watch as a process, a broker, an OPC UA server, certificates."""

import io
import ipaddress
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import polars as pl
from rigs import run

# Generous, as the machine may be busy. No test waits this long unless it fails.
PATIENCE = 120
FIELDS = ["score", "limit", "alarm", "status", "blame"]
START = datetime(2024, 5, 1, 8, tzinfo=UTC)


def wait_for(condition, describe=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain. {describe()}"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def dated(log, start=START):
    return log.with_columns(time=pl.lit(start) + pl.duration(seconds=pl.col("time").cast(pl.Int64)))


def assert_as_detect(verdicts, detector, log):
    expected = detector.detect(log).rows
    assert [{name: verdict[name] for name in FIELDS} for verdict in verdicts] == expected[FIELDS].to_dicts()
    times = [verdict["time"] for verdict in verdicts]
    assert [datetime.fromisoformat(t) if isinstance(t, str) else t for t in times] == expected["time"].to_list()


def piped(text, *arguments):
    """`faultbound watch` in this process: how it ended, and its lines."""
    source = io.BytesIO(text if isinstance(text, bytes) else text.encode())
    with mock.patch.object(sys, "stdin", io.TextIOWrapper(source)):
        ran = run("watch", *arguments)
    return ran, [json.loads(line) for line in ran.out.splitlines()]


def stopping_once_told(news):
    """Ask a watch in this process to stop, as Ctrl-C would, when its connection says so."""
    from faultbound.live.servers import Link

    def say(link, line, say=Link._say):
        say(link, line)
        if news in line:
            signal.raise_signal(signal.SIGINT)

    return mock.patch.object(Link, "_say", say)


class Watcher:
    """`faultbound watch` as a process of its own."""

    def __init__(self, *arguments, **environment):
        command = [sys.executable, "-m", "faultbound", "watch", *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, env=os.environ | environment, encoding="utf-8", **pipes)
        self.lines, self.log = [], []
        self._threads = [
            threading.Thread(target=self.lines.extend, args=[map(json.loads, self.process.stdout)]),
            threading.Thread(target=self.log.extend, args=[self.process.stderr]),
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._finish()
        self.process.__exit__(None, None, None)

    @property
    def judged(self):
        return [line for line in list(self.lines) if line["status"] != "no-data"]

    def send(self, text):
        self.process.stdin.write(text)
        self.process.stdin.flush()

    def until(self, condition):
        wait_for(lambda: condition() or self.process.poll() is not None, lambda: f"{self.log} {self.lines[-3:]}")
        assert self.process.poll() is None, self.log

    def until_told(self, news, times=1):
        self.until(lambda: "".join(self.log).count(news) >= times)

    def until_silent(self):
        seen = len(self.lines)
        self.until(lambda: len(self.lines) > seen and self.lines[-1]["status"] == "no-data")

    def stop(self):
        self.process.terminate()
        assert self._finish() == 0, self.log
        return "".join(self.log)

    def _finish(self):
        code = self.process.wait(PATIENCE)
        for thread in self._threads:
            thread.join()
        return code


def certificate(folder, name, password=None):
    """A self-signed certificate for 127.0.0.1 and urn:NAME, and its key."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa

    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.UniformResourceIdentifier(f"urn:{name}")]
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    paths = folder / f"{name}.pem", folder / f"{name}-key.pem"
    paths[0].write_bytes(signed.public_bytes(serialization.Encoding.PEM))
    paths[1].write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))
    return paths
