"""MQTT: subscribe to rows or tags, and publish verdicts."""

import ssl
import sys
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.matcher import MQTTMatcher

from faultbound.base.errors import InputError
from faultbound.live.feeds import Feed
from faultbound.live.outlets import Outlet
from faultbound.live.samples import Batch, Contact, Receipt
from faultbound.live.servers import BACK_OFF_SECONDS, Link, Server

PORTS = {"mqtt": 1883, "mqtts": 8883}
# At least once. The feed skips what comes twice.
_QOS = 1
_KEEP_ALIVE_SECONDS = 15
_MOST_IN_FLIGHT = 100
_MOST_TOPIC_BYTES = 65_535
# Some brokers take no more filters in one request.
_FILTERS_AT_ONCE = 8


class Publisher(Outlet):
    """A line is sent once the broker has confirmed it. The others wait here, as MQTT has few message numbers."""

    def __init__(self, client: Client, topic: str) -> None:
        super().__init__("the broker")
        self._client, self._topic = client, topic
        self._sent: deque[tuple[MQTTMessageInfo, str]] = deque()
        self._lines: deque[str] = deque()
        client.on_publish = lambda *_: self._move()

    def waiting(self) -> int:
        while self._sent and self._sent[0][0].is_published():
            self._sent.popleft()
        while self._lines and len(self._sent) < 100 * _MOST_IN_FLIGHT:
            info = self._client.publish(self._topic, line := self._lines.popleft(), _QOS)
            info.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # without a connection, it is queued all the same
            self._sent.append((info, line))
        return len(self._sent) + len(self._lines)

    def unsent(self) -> str:
        self.waiting()
        return "".join(f"{line}\n" for line in [*(line for _, line in self._sent), *self._lines])

    def _queue(self, lines: str) -> None:
        self._lines.extend(lines.rstrip("\n").split("\n"))
        self.waiting()


class Broker:
    """One connection, which paho's thread keeps up. With a `client_id`, the broker keeps what is unacknowledged."""

    def __init__(self, server: Server, feed: Feed, client_id: str | None) -> None:
        self._server, self._feed, self._link = server, feed, Link(server.url, feed.tally.tell)
        self.on_subscribed: Callable[[], None] = lambda: None
        self._is_kept = bool(client_id)
        self._topics: Sequence[str] = ()
        self._filters: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._requests: dict[int | None, Sequence[str]] = {}
        self._foreign: set[str] = set()
        self._publisher: Publisher | None = None
        self._own_topic = self._last_word = ""
        self._connections = 0
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id or "", clean_session=not client_id, manual_ack=self._is_kept
        )
        client.reconnect_delay_set(*BACK_OFF_SECONDS)
        client.max_inflight_messages_set(_MOST_IN_FLIGHT)
        client.on_connect, client.on_subscribe, client.on_message = self._connected, self._subscribed, self._received
        client.on_connect_fail, client.on_disconnect = self._failed, self._lost
        if server.username:
            client.username_pw_set(server.username, server.password)
        if server.scheme == "mqtts":
            client.tls_set_context(_tls(server))
        elif server.trusted or server.certificate:
            raise InputError("Certificates need TLS. Write the broker's address with mqtts://.")

    def subscribe(self, topics: Sequence[str], what: str, wildcards: bool) -> None:
        self._topics = [_checked(topic, what, wildcards) for topic in topics]
        for topic in topics:  # a shared subscription's messages come without its prefix
            self._filters[topic.split("/", 2)[-1] if wildcards and topic.startswith("$share/") else topic] = True
        self._feed.inbox.put(Contact.PAUSED if self._is_kept else Contact.BROKEN)

    def command(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def publisher(self, topic: str, last_word: str) -> Publisher:
        if _checked(topic, "--publish") in self._topics:
            raise InputError(f"The watch reads {topic!r}, so it cannot publish there. Choose another topic.")
        self._own_topic, self._last_word, self._publisher = topic, last_word, Publisher(self._client, topic)
        self._client.will_set(topic, last_word.rstrip(), _QOS)
        return self._publisher

    @contextmanager
    def connection(self) -> Iterator[None]:
        client = self._client
        client.connect_async(self._server.host, self._server.port, _KEEP_ALIVE_SECONDS)
        client.loop_start()
        try:
            yield
        finally:
            self._feed.inbox.close()
            # To disconnect cancels the will, so say it: unless the rows have come to their end, nobody watches now.
            if (
                (outlet := self._publisher)
                and client.is_connected()
                and (sys.exception() or not self._feed.inbox.is_spent)
            ):
                outlet.put(self._last_word)
                outlet.drain(lambda: outlet.is_stalled)
            client.on_disconnect = None
            client.disconnect()
            client.loop_stop()

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        topic, payloads, receipt = message.topic, [bytes(message.payload)], None
        if self._is_kept and message.qos:
            acknowledge = partial(self._acknowledge, self._connections, message.mid, message.qos)
            receipt = Receipt(message.mid << 32 | zlib.crc32(payloads[0]), message.dup, acknowledge)
        if not any(self._filters.iter_match(topic)):
            self._drop_subscription(topic)
            payloads = []
        batch = Batch(payloads * (topic != self._own_topic), time.monotonic(), topic, message.retain, receipt)
        self._feed.inbox.put(batch, len(message.payload))

    def _acknowledge(self, connection: int, number: int, qos: int) -> None:
        """On a later connection the number may be another message's."""
        if connection == self._connections:
            self._client.ack(number, qos)

    def _drop_subscription(self, topic: str) -> None:
        """The broker remembers what this client id read in earlier runs."""
        if not self._foreign:
            self._feed.tally.tell(f"Ignoring {topic!r} and other topics that this --client-id was used for before.")
        if topic not in self._foreign and len(self._foreign) < _MOST_TOPIC_BYTES:
            self._foreign.add(topic)
            self._client.unsubscribe(topic)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure and reason != "Server unavailable":
            self._refused(f"{reason}. Check FAULTBOUND_MQTT_USERNAME and FAULTBOUND_MQTT_PASSWORD")
        elif reason.is_failure:
            self._link.down(reason)
        elif self._topics:
            self._feed.inbox.put(Contact.RESUMED if flags.session_present else Contact.BROKEN)
            batches = (self._topics[k : k + _FILTERS_AT_ONCE] for k in range(0, len(self._topics), _FILTERS_AT_ONCE))
            self._requests = {client.subscribe([(topic, _QOS) for topic in batch])[1]: batch for batch in batches}
        else:
            self._link.up()

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, properties: Any) -> None:
        topics = self._requests.pop(number, ())
        if denied := [topic for topic, reason in zip(topics, reasons, strict=False) if reason.is_failure]:
            self._refused(f"it does not let this user read {denied[0]!r}")
        elif not self._requests:
            self.on_subscribed()
            self._link.up()

    def _failed(self, client: Client, _: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but does not pass it
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.rstrip(".")
            remedy = "Name its authority with --mqtt-ca"
            if self._server.trusted:
                remedy = f"It must be in date, be for {self._server.host}, and be signed by {self._server.trusted}"
            self._refused(f"its certificate is not trusted ({reason}). {remedy}")
        else:
            self._link.down(getattr(error, "strerror", None) or error)

    def _lost(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._link.down("the connection was closed")
        self._connections += 1
        if self._topics:
            self._feed.inbox.put(Contact.PAUSED if self._is_kept else Contact.BROKEN)

    def _refused(self, reason: str) -> None:
        """At the start this is a mistake to mend. Later it may be a broker's passing trouble."""
        if self._link.has_worked:
            self._link.down(reason)
        else:
            self._client.on_disconnect = None
            self._feed.inbox.close(InputError(f"Cannot use {self._server.url}: {reason}."))


def _tls(server: Server) -> ssl.SSLContext:
    with suppress(OSError):
        context = ssl.create_default_context(cafile=server.trusted)
        if server.trusted:  # Python 3.13 would refuse an authority without keyUsage, as `openssl req -x509` makes
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if server.certificate:
            context.load_cert_chain(server.certificate, server.key, server.key_password or "")
        return context
    raise InputError(
        "Cannot load --mqtt-ca, --mqtt-cert or --mqtt-key. They must be PEM files, the key must be the "
        "certificate's, and a locked key needs FAULTBOUND_MQTT_KEY_PASSWORD."
    )


def _checked(topic: str, what: str, wildcards: bool = False) -> str:
    levels = topic.split("/")
    if wildcards:
        levels = [level for level in (levels[:-1] if levels[-1] == "#" else levels) if level != "+"]
    if (
        not topic
        or not topic.isprintable()
        or len(topic.encode()) > _MOST_TOPIC_BYTES
        or {"+", "#"} & {*"".join(levels)}
    ):
        rule = "+ and # must be whole levels, and # the last" if wildcards else "it may not hold + or #"
        raise InputError(f"{what} cannot be {topic[:80]!r}: {rule}, and it must be printable text.")
    return topic
