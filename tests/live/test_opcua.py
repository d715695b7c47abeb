import asyncio
import threading
from contextlib import closing
from datetime import UTC, datetime
from unittest import mock

import pytest
from peers import PATIENCE, Watcher, assert_as_detect, certificate, dated, free_port, piped
from rigs import TAGS, process_log, tank_log

import faultbound as fb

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


def serving(revise=lambda item, result: None, at_once=100, absent=None):
    """Give the server the limits of a small one."""
    from asyncua.common.utils import ServiceError
    from asyncua.server.monitored_item_service import MonitoredItemService as Service

    async def limited(service, wishes, *rest, create=Service.create_monitored_items, **options):
        if len(wishes.ItemsToCreate) > at_once:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        for item in wishes.ItemsToCreate:
            if item.ItemToMonitor.NodeId.Identifier == absent:
                item.ItemToMonitor.NodeId = ua.NodeId("gone", 2)
        results = await create(service, wishes, *rest, **options)
        for item, result in zip(wishes.ItemsToCreate, results, strict=True):
            revise(item.ItemToMonitor, result)
        return results

    return mock.patch.object(Service, "create_monitored_items", limited)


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


def test_a_stuck_sensor_is_frozen_and_a_node_may_go_missing(plant, tanks, tmp_path):
    log = dated(process_log(760).drop("fault").rename(dict(zip(TAGS, tanks.signals[2:], strict=True))))
    (detector := fb.fit(log[:600])).save(tmp_path / "m.fb")
    plant.start()
    with closing(plant), Watcher(tmp_path / "m.fb", "--opcua", plant.url, "--tags", "ns=2;s={tag}") as watcher:
        watcher.until_told("Connected")
        plant.show(log[600:620], detector.signals)
        plant.show(log[620:700], detector.signals[1:])
        watcher.until(lambda: len(watcher.judged) == 100)
        assert (watcher.judged[-1]["status"], watcher.judged[-1]["blame"]) == ("alarm", "level1")
        plant.close()
        watcher.until_told("No connection")
        with serving(absent="level2"):
            plant.start()
            watcher.until_told("goes on without it")
            watcher.until_told("Connected", 2)
            plant.show(log[700:], ["level1", "level3"])
            watcher.until(lambda: watcher.judged[-1].get("lost") == "level2")


def test_a_server_that_takes_few_nodes_at_once_and_samples_slowly(plant, model):
    arguments = [model, "--opcua", plant.url, "--tags", "ns=2;s={tag}"]
    plant.start()
    with closing(plant):
        with serving(lambda item, result: setattr(result, "RevisedSamplingInterval", 5000.0), at_once=2):
            ran, _ = piped("", *arguments)
        assert (ran.code, "only every 5 s, and the model has a row every 1 s" in ran.err) == (2, True), ran.err

        def slow_one(item, result):
            result.RevisedSamplingInterval = 5000.0 if item.NodeId.Identifier == "level1" else 100.0

        log = dated(tank_log(20))
        with serving(slow_one), Watcher(*arguments) as watcher:
            watcher.until_told("Connected")
            plant.show(log[::5], ["level1"])
            plant.show(log, ["u1", "u2", "level2", "level3"])
            watcher.until(lambda: len(watcher.judged) == 20)
    assert [line["status"] for line in watcher.judged[5:11]] == ["ok", *["degraded"] * 4, "ok"]


def test_a_stamp_of_1601_is_none(plant, tanks, model, log):
    plant.start()
    with closing(plant), Watcher(model, "--opcua", plant.url, "--tags", "ns=2;s={tag}") as watcher:
        watcher.until_told("Connected")
        began = datetime.now(UTC)
        plant.show(dated(log[:1], datetime(1601, 1, 1, tzinfo=UTC)), tanks.signals)
        watcher.until(lambda: watcher.judged)
    assert began <= datetime.fromisoformat(watcher.judged[0]["time"]) <= datetime.now(UTC)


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
