import asyncio
import threading
from contextlib import closing

import pytest
from peers import PATIENCE, Watcher, assert_as_detect, certificate, dated, free_port, piped

asyncua = pytest.importorskip("asyncua")
ua = asyncua.ua
SECRET = "correct-horse"


class Operators:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        from asyncua.crypto.permission_rules import User, UserRole

        return User(role=UserRole.User) if (username, password) == ("operator", SECRET) else None


class Plant:
    """A server with a node for each signal. It notes every attempt to write."""

    def __init__(self, signals):
        self.url, self.writes = f"opc.tcp://127.0.0.1:{free_port()}", []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._build(signals))

    def start(self, identity=None):
        self._call(self._start(identity))

    def close(self):
        self._call(self._server.stop())

    def show(self, log, signals):
        for row in log.iter_rows(named=True):
            for name in signals:
                quality = ua.StatusCode(ua.StatusCodes.Good if row[name] else ua.StatusCodes.UncertainLastUsableValue)
                value = ua.DataValue(ua.Variant(row[name] or -9999.0), quality, SourceTimestamp=row["time"])
                self._call(self._server.write_attribute_value(ua.NodeId(name, 2), value))

    def _call(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result(PATIENCE)

    async def _build(self, signals):
        from asyncua.common.callback import CallbackType

        self._server = server = asyncua.Server()
        await server.init()
        server.set_endpoint(self.url)
        await server.register_namespace("urn:plant")
        for name in signals:
            node = await server.nodes.objects.add_variable(ua.NodeId(name, 2), name, 0.0)
            await node.set_writable()
        note = lambda event, _: self.writes.append(event) if event.is_external else None  # noqa: E731
        server.subscribe_server_callback(CallbackType.PreWrite, note)

    async def _start(self, identity):
        from asyncua.server.user_managers import PermissiveUserManager

        server, policies = self._server, ua.SecurityPolicyType
        server._policies.clear()
        server.iserver.endpoints.clear()
        server.set_security_policy([policies.Basic256Sha256_SignAndEncrypt if identity else policies.NoSecurity])
        server.iserver.set_user_manager(Operators() if identity else PermissiveUserManager())
        if identity:
            await server.load_certificate(identity[0])
            await server.load_private_key(identity[1])
        await server.start()


@pytest.fixture(scope="module")
def plant(tanks):
    """One for all the tests, as its address space takes seconds to build."""
    return Plant(tanks.signals)


def test_verdicts_equal_detects_across_a_restart_of_the_server(tanks, model, log, plant):
    log = dated(log[:80])
    log = log.with_columns(log["level3"].clone().scatter(7, None))
    options = ["--tags", "nsu=urn:plant;s={tag}", "--wait", "1h", "--stale-after", "300ms"]
    plant.start()
    with closing(plant), Watcher(model, "--opcua", plant.url, *options) as watcher:
        watcher.until_told("Connected")
        watcher.until_silent()
        plant.show(log[:50], tanks.signals)
        watcher.until(lambda: len(watcher.judged) == 50)
        plant.close()
        watcher.until_told("No connection")
        watcher.until_silent()
        plant.start()
        watcher.until_told("Connected", 2)
        plant.show(log[50:], tanks.signals)
        watcher.until(lambda: len(watcher.judged) == 80)
        assert "Traceback" not in watcher.stop()
    assert_as_detect(watcher.judged, tanks, log)
    assert watcher.judged[7]["status"] == "degraded"
    assert plant.writes == []


def test_encryption_and_passwords(tanks, model, log, plant, tmp_path, monkeypatch):
    own, identity = certificate(tmp_path, "watch", SECRET), certificate(tmp_path, "server")
    monkeypatch.setenv("FAULTBOUND_OPCUA_USERNAME", "operator")
    monkeypatch.setenv("FAULTBOUND_OPCUA_KEY_PASSWORD", SECRET)
    plain = [model, "--opcua", plant.url, "--tags", "ns=2;s={tag}"]
    signed = [*plain, "--opcua-cert", own[0], "--opcua-key", own[1]]
    secure = [*signed, "--opcua-server-cert", identity[0]]
    log = dated(log[:20])
    plant.start(identity)
    with closing(plant):
        for password, arguments, message in [
            (SECRET, plain, "only secure connections"),
            (SECRET, signed, "--opcua-server-cert"),
            (SECRET, [*signed, "--opcua-server-cert", own[0]], "not the trusted one"),
            (SECRET + "!", secure, "BadUserAccessDenied"),
            (SECRET, [*secure, "--map", "u2=ns=2;s=absent"], "cannot give 'u2'"),
            (SECRET, [*secure, "--map", "u2=pump"], "'pump' is not a node"),
        ]:
            monkeypatch.setenv("FAULTBOUND_OPCUA_PASSWORD", password)
            ran, _ = piped("", *arguments)
            assert (ran.code, message in ran.err, SECRET in ran.err) == (2, True, False), ran.err
        # The inputs were set before the watch came, and stand for as long as the connection does.
        plant.show(log[:1], ["u1", "u2"])
        with Watcher(*secure, "--wait", "3s") as watcher:
            watcher.until_told("Connected")
            plant.show(log, ["level1", "level2", "level3"])
            watcher.until(lambda: len(watcher.judged) == 20)
            assert SECRET not in watcher.stop()
    assert_as_detect(watcher.judged, tanks, log)
