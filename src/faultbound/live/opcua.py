"""OPC UA: subscribe to the mapped nodes. Nothing here writes to a server."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, ua

from faultbound.base.errors import InputError
from faultbound.io.cells import number_of_cell
from faultbound.live.aligner import Sample
from faultbound.live.feeds import TagFeed
from faultbound.live.opcua_security import secure
from faultbound.live.servers import BACK_OFF_SECONDS, Link, Server
from faultbound.preprocess.schema import Schema

PORTS = {"opc.tcp": 4840}
_TIMEOUT_SECONDS = 10
# Servers allow few sessions, so that of a watch that died should not linger.
_SESSION_MS = 60_000
_PUBLISH_MS = 100
_SAMPLES_IN_A_PERIOD = 4
# The values of one node that a server is asked to keep between two deliveries.
_SERVER_QUEUE = 1000
_CHECK_SECONDS = 0.5
_MISTAKES = ("BadUserAccessDenied", "BadIdentityToken", "BadCertificate", "BadSecurity", "BadNodeId", "BadNotReadable")


class Subscriber:
    def __init__(self, server: Server, nodes: Sequence[str], schema: Schema, period: float, feed: TagFeed) -> None:
        self._server, self._schema, self._period, self._feed = server, schema, period, feed
        self._link, self._addresses = Link(server.url, feed.tally.tell), nodes
        self._nodes = [_node(text) for text in nodes]
        self._columns: dict[Any, int] = {}
        self._latest: dict[int, Sample] = {}
        self._is_lost = False
        if bool(server.certificate) != bool(server.trusted):
            raise InputError(
                "A secure connection needs --opcua-cert and --opcua-key, and the certificate that the server "
                "must show as --opcua-server-cert."
            )

    @contextmanager
    def connection(self) -> Iterator[None]:
        # The library logs whole requests and tracebacks, and the link tells what matters.
        logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)
        loop = asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        task = loop.create_task(self._keep_up())
        thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])], daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._feed.inbox.close()
            loop.call_soon_threadsafe(task.cancel)
            thread.join(_TIMEOUT_SECONDS)

    def datachange_notification(self, node: Any, value: object, data: Any) -> None:
        """A node's first notice is the value that it already had."""
        reading, column = data.monitored_item.Value, self._columns[node.nodeid]
        is_good = reading.StatusCode is None or reading.StatusCode.is_good()
        number = number_of_cell(value, self._schema.columns[column].codes) if is_good else math.nan
        stamp = (reading.SourceTimestamp or reading.ServerTimestamp or datetime.now(UTC)).replace(tzinfo=UTC)
        seconds, before = stamp.timestamp(), self._latest.get(column)
        if before and math.isnan(number) != math.isnan(before.value):  # a change of quality may keep an old stamp
            seconds = max(seconds, before.seconds)
        self._latest[column] = Sample(column, number, seconds, stamp, time.monotonic(), is_old=before is None)
        self._feed.inbox.put(self._latest[column])

    def status_change_notification(self, status: Any) -> None:
        self._is_lost = True

    async def _keep_up(self) -> None:
        pause, longest = BACK_OFF_SECONDS
        while True:
            try:
                client = await self._client()
                async with client:
                    await self._subscribe(client)
                    self._link.up()
                    pause = BACK_OFF_SECONDS[0]
                    while not self._is_lost:
                        await asyncio.sleep(_CHECK_SECONDS)
                        await client.check_connection()
                self._link.down("the subscription ended")
            except Exception as error:  # whatever a server or the network does, the watch goes on
                is_mistake = isinstance(error, InputError) or type(error).__name__.startswith(_MISTAKES)
                reason = str(error) or type(error).__name__
                if is_mistake and not self._link.has_worked:
                    self._feed.inbox.close(InputError(f"Cannot use {self._server.url}: {reason}"))
                    return
                self._link.down(reason + self._hint())
            self._feed.inbox.put(None)
            await asyncio.sleep(pause)
            pause = min(2 * pause, longest)

    def _hint(self) -> str:
        """A server may hang up without a word on a client that it does not trust."""
        is_doubtful = self._server.certificate and not self._link.has_worked
        return " (if it is running, does it trust --opcua-cert?)" if is_doubtful else ""

    async def _client(self) -> Any:
        server = self._server
        client = Client(server.url, _TIMEOUT_SECONDS, watchdog_intervall=_TIMEOUT_SECONDS)
        client.name = client.description = "faultbound"
        client.session_timeout = _SESSION_MS
        if server.username:
            client.set_user(server.username)
        if server.password:
            client.set_password(server.password)
        endpoints = await client.connect_and_get_server_endpoints()
        if server.certificate:
            await secure(client, server, endpoints)
        elif all(endpoint.SecurityMode != ua.MessageSecurityMode.None_ for endpoint in endpoints):
            raise InputError(
                "it takes only secure connections. Give --opcua-cert, --opcua-key and --opcua-server-cert."
            )
        return client

    async def _subscribe(self, client: Any) -> None:
        nodes = [await _resolved(client, node) for node in self._nodes]
        self._columns, self._latest, self._is_lost = {node: k for k, node in enumerate(nodes)}, {}, False
        if len(self._columns) < len(nodes):
            raise InputError("two signals are mapped to one node. Give each its own.")
        subscription = await client.create_subscription(_PUBLISH_MS, self)
        # A new stamp on an unchanged value shows that its source is alive. Not every server can report those.
        pending, outcomes = list(range(len(nodes))), {}
        for trigger in (ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp), None):
            if pending:
                requests = [self._request(nodes[column], column, trigger) for column in pending]
                outcomes = dict(zip(pending, await subscription.create_monitored_items(requests), strict=True))
                pending = [column for column in pending if isinstance(outcomes[column], ua.StatusCode)]
        for column in pending:
            name, address = self._schema.names[column], self._addresses[column]
            problem = f"it cannot give {name!r} from {address} ({outcomes[column].name})."
            if not self._link.has_worked:
                raise InputError(f"{problem} Check --tags and --map.")
            raise ConnectionError(problem)

    def _request(self, node: Any, column: int, trigger: Any) -> Any:
        wishes = ua.MonitoringParameters(
            ClientHandle=column + 1,
            SamplingInterval=1000 * self._period / _SAMPLES_IN_A_PERIOD,
            QueueSize=_SERVER_QUEUE,
            DiscardOldest=True,
        )
        if trigger:
            wishes.Filter = trigger
        item = ua.ReadValueId(NodeId=node, AttributeId=ua.AttributeIds.Value)
        return ua.MonitoredItemCreateRequest(item, ua.MonitoringMode.Reporting, wishes)


def _node(text: str) -> Any:
    try:
        return ua.NodeId.from_string(text)
    except ua.UaError:
        raise InputError(f"{text[:80]!r} is not a node. Write it like 'ns=2;s=Pump.Flow' or 'ns=2;i=7'.") from None


async def _resolved(client: Any, node: Any) -> Any:
    """A namespace given by its URI (nsu=) may have another index after each restart of the server."""
    if not (uri := getattr(node, "NamespaceUri", None)):
        return node
    try:
        return ua.NodeId(node.Identifier, await client.get_namespace_index(uri))
    except ValueError:
        raise InputError(f"it has no namespace {uri!r}.") from None
