"""OPC UA: subscribe to the mapped nodes. Nothing here writes to a server."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, ua

from faultbound.base.durations import spoken
from faultbound.base.errors import InputError, listed
from faultbound.io.cells import number_of_cell
from faultbound.io.timeline import PERIOD_TOLERANCE
from faultbound.live.aligner import ONE_ROW
from faultbound.live.feeds import Feed
from faultbound.live.opcua_security import secure
from faultbound.live.samples import Contact, Hold, Sample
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
_SECONDS_BETWEEN_TRIES = 3.0
# A status code's bits that say that the server's queue has lost values.
_OVERFLOW = 0x480
_MISTAKES = ("BadUserAccessDenied", "BadIdentityToken", "BadCertificate", "BadSecurity", "BadNodeId", "BadNotReadable")


class Subscriber:
    """`moving` are the columns that change on most rows. Only a watch that `is_new` refuses a node that is missing."""

    def __init__(
        self, server: Server, nodes: Sequence[str], schema: Schema, period: float, feed: Feed, moving: Collection[int]
    ) -> None:
        self._server, self._schema, self._period, self._feed, self._moving = server, schema, period, feed, moving
        self.is_new = True
        self._link, self._addresses = Link(server.url, feed.tally.tell), nodes
        self._nodes = [_node(text) for text in nodes]
        self._sources: dict[int, datetime | None] = {}
        self._missing: dict[int, str] = {}
        self._subscription: Any = None
        self._at_once = len(nodes)
        self._latest: dict[int, Sample] = {}
        self._is_lost = False
        if bool(server.certificate) != bool(server.trusted):
            raise InputError(
                "A secure connection needs --opcua-cert and --opcua-key, and the certificate that the server "
                "must show as --opcua-server-cert."
            )
        feed.inbox.put(Contact.BROKEN)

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

    def _published(self, result: Any) -> None:
        for notice in result.NotificationMessage.NotificationData or ():
            self._is_lost |= isinstance(notice, ua.StatusChangeNotification)
            for item in getattr(notice, "MonitoredItems", None) or ():
                self._changed(item.ClientHandle - 1, item.Value)

    def _changed(self, column: int, reading: Any) -> None:
        """A node's first notice is the value that it already had."""
        status, before, now = reading.StatusCode or ua.StatusCode(), self._latest.get(column), time.monotonic()
        value = reading.Value.Value if reading.Value and status.is_good() else None
        number = number_of_cell(value, self._schema.columns[column].codes)
        source, received = _time(reading.SourceTimestamp), _time(reading.ServerTimestamp) or datetime.now(UTC)
        is_new_quality = before is not None and math.isnan(number) != math.isnan(before.value)
        has_moved = before is not None and abs(number - before.value) > 0
        # A source whose stamp stands still while its value moves has no clock.
        stamp = source if source and not (source == self._sources.get(column) and has_moved) else received
        seconds, self._sources[column] = stamp.timestamp(), source
        if before and is_new_quality:  # it may keep an old stamp
            seconds = max(seconds, before.seconds)
        if before and status.value & _OVERFLOW == _OVERFLOW and seconds > before.seconds + 1.5 * self._period:
            self._feed.inbox.put(Sample(column, math.nan, before.seconds + self._period, stamp, now))
        self._latest[column] = Sample(column, number, seconds, stamp, now, is_old=before is None)
        self._feed.inbox.put(self._latest[column])

    async def _keep_up(self) -> None:
        pause, longest = BACK_OFF_SECONDS
        while True:
            try:
                client = await self._client()
                async with client:
                    await self._subscribe(client)
                    self._link.up()
                    pause, tried_at, self.is_new = BACK_OFF_SECONDS[0], time.monotonic(), False
                    while not self._is_lost:
                        await asyncio.sleep(_CHECK_SECONDS)
                        await client.check_connection()
                        if self._missing and time.monotonic() - tried_at > _SECONDS_BETWEEN_TRIES:
                            await self._monitor(client, list(self._missing))
                            tried_at = time.monotonic()
                self._link.down("the subscription ended")
            except Exception as error:  # whatever a server or the network does, the watch goes on
                is_mistake = isinstance(error, InputError) or type(error).__name__.startswith(_MISTAKES)
                reason = str(error) or type(error).__name__
                if is_mistake and not self._link.has_worked:
                    self._feed.inbox.close(InputError(f"Cannot use {self._server.url}: {reason}"))
                    return
                self._link.down(reason + self._hint())
            self._feed.inbox.put(Contact.BROKEN)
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
        self._latest, self._sources, self._is_lost = {}, {}, False
        interval = min(_PUBLISH_MS, 1000 * self._period)
        wishes = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=interval,
            RequestedLifetimeCount=math.ceil(_SESSION_MS / interval),
            RequestedMaxKeepAliveCount=math.ceil(_SESSION_MS / interval / 12),
            PublishingEnabled=True,
        )
        # Not through the library's `Subscription`, which hides what the server has revised.
        self._subscription = await client.uaclient.create_subscription(wishes, self._published)
        await self._monitor(client, range(len(self._nodes)))

    async def _monitor(self, client: Any, columns: Sequence[int]) -> None:
        nodes = {column: node for column in columns if (node := await _resolved(client, self._nodes[column]))}
        if len(set(nodes.values())) < len(nodes):
            raise InputError("two signals are mapped to one node. Give each its own.")
        # A new stamp on an unchanged value shows that its source is alive. Not every server can report those.
        pending = list(nodes)
        results: dict[int, Any] = {}
        for trigger in (ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp), None):
            requests = [self._request(nodes[column], column, trigger) for column in pending]
            results |= dict(zip(pending, await self._create(client, requests), strict=True))
            pending = [column for column in pending if not results[column].StatusCode.is_good()]
        missing = {c: results[c].StatusCode.name for c in pending} | {
            c: "no such namespace" for c in columns if c not in nodes
        }
        for column in missing.keys() - self._missing.keys():
            problem = f"cannot give {self._schema.names[column]!r} from {self._addresses[column]} ({missing[column]})."
            if self.is_new:
                raise InputError(f"it {problem} Check --tags and --map.")
            self._feed.tally.tell(f"The server {problem} The watch goes on without it, and asks again.")
        self._missing = missing
        self._check_pace({column: result for column, result in results.items() if column not in missing})

    async def _create(self, client: Any, requests: list[Any]) -> list[Any]:
        """In batches as large as the server takes."""
        results: list[Any] = []
        while batch := requests[len(results) : len(results) + self._at_once]:
            wishes = ua.CreateMonitoredItemsParameters(
                self._subscription.SubscriptionId, ua.TimestampsToReturn.Both, batch
            )
            try:
                results += await client.uaclient.create_monitored_items(wishes)
            except ua.uaerrors.BadTooManyOperations:
                if len(batch) == 1:
                    raise InputError("it will not monitor even one node (BadTooManyOperations).") from None
                self._at_once = len(batch) // 2
        return results

    def _check_pace(self, results: dict[int, Any]) -> None:
        """No news is no change only if the server looks often enough. Else a held value would look like a fault."""
        slow = {}
        for column in results.keys() & self._moving:
            queued = self._subscription.RevisedPublishingInterval / max(results[column].RevisedQueueSize, 1)
            pace = max(results[column].RevisedSamplingInterval, queued) / 1000
            if pace > (1 + PERIOD_TOLERANCE) * self._period:
                slow[self._schema.names[column]] = pace
            self._feed.inbox.put(
                Hold(column, ONE_ROW * self._period if self._schema.names[column] in slow else math.inf)
            )
        if slow:
            pace = spoken(max(slow.values()))
            names, period = listed(sorted(slow)), spoken(self._period)
            problem = f"samples {names} only every {pace}, and the model has a row every {period}."
            if self.is_new and len(slow) == len(self._moving):
                raise InputError(f"it {problem} Have it sample faster, or fit a model with --resample.")
            self._feed.tally.tell(f"The server {problem} Between its samples they are missing.")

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


def _time(stamp: datetime | None) -> datetime | None:
    """The earliest time, in 1601, stands for none, and so does the latest (Part 6). So does an unset clock's 1970."""
    return stamp.replace(tzinfo=UTC) if stamp and 1970 < stamp.year < 9999 else None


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
        return None
