"""MQTT: subscribe to rows or tags, and publish verdicts."""

import ssl
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from faultbound.base.errors import InputError
from faultbound.live.aligner import Sample
from faultbound.live.feeds import Feed, RowFeed, TagFeed
from faultbound.live.messages import MalformedError, read_tag, seconds_in_stamp
from faultbound.live.servers import BACK_OFF_SECONDS, Link, Server
from faultbound.preprocess.schema import Schema

PORTS = {"mqtt": 1883, "mqtts": 8883}
# At least once. A row that comes twice is skipped by its time.
_QOS = 1
_KEEP_ALIVE_SECONDS = 15
# Verdicts that may wait for the broker. MQTT has 65,535 message numbers.
_MOST_UNSENT = 50_000
_MOST_IN_FLIGHT = 100
_MOST_TOPIC_BYTES = 65_535
# At exit, unsent verdicts wait this long for a connection.
_SECONDS_TO_FLUSH = 5.0
_SECONDS_BETWEEN_TRIES = 0.05


class Broker:
    """One connection, which paho's thread keeps up. With a `client_id`, the broker keeps messages meanwhile."""

    def __init__(self, server: Server, feed: Feed[Any], client_id: str | None) -> None:
        self._server, self._feed, self._link = server, feed, Link(server.url, feed.tally.tell)
        self._topics: Sequence[str] = ()
        self._own_topic = ""
        self._last: MQTTMessageInfo | None = None
        self._unpublished = 0
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id or "", clean_session=not client_id)
        client.reconnect_delay_set(*BACK_OFF_SECONDS)
        client.max_queued_messages_set(_MOST_UNSENT)
        client.max_inflight_messages_set(_MOST_IN_FLIGHT)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail, client.on_disconnect = self._failed, self._lost
        if server.username:
            client.username_pw_set(server.username, server.password)
        if server.scheme == "mqtts":
            client.tls_set_context(_tls(server))
        elif server.trusted or server.certificate:
            raise InputError("Certificates need TLS. Write the broker's address with mqtts://.")

    def subscribe_rows(self, topic: str, feed: RowFeed) -> None:
        def receive(message: MQTTMessage) -> None:
            if not message.retain:  # a retained row may be of any age
                feed.inbox.put([bytes(message.payload)], len(message.payload))

        self._subscribe([_checked(topic, "--topic", wildcards=True)], receive)

    def subscribe_tags(self, topics: Sequence[str], schema: Schema, feed: TagFeed) -> None:
        columns = {_checked(topic, "A tag's topic"): column for column, topic in enumerate(topics)}

        def receive(message: MQTTMessage) -> None:
            if (column := columns.get(message.topic)) is None:  # an earlier session's subscription
                return
            try:
                value, stamp = read_tag(bytes(message.payload), schema.columns[column])
                unknown_age = message.retain and stamp is None
                stamp = datetime.now(UTC) if stamp is None else stamp
                seconds = 0.0 if unknown_age else seconds_in_stamp(stamp, schema)
                sample = Sample(column, value, seconds, stamp, time.monotonic(), message.retain)
                feed.inbox.put(sample, len(message.payload))
            except MalformedError as error:
                feed.inbox.put(MalformedError(f"{message.topic}: {error}"))

        self._subscribe(topics, receive)

    def publisher(self, topic: str, last_word: str) -> Callable[[str], None]:
        if _checked(topic, "--publish") in self._topics:
            raise InputError(f"The watch reads {topic!r}, so it cannot publish there. Choose another topic.")
        self._own_topic = topic
        self._client.will_set(topic, last_word.rstrip(), _QOS)
        return self._publish

    @contextmanager
    def connection(self) -> Iterator[None]:
        client = self._client
        client.connect_async(self._server.host, self._server.port, _KEEP_ALIVE_SECONDS)
        client.loop_start()
        try:
            yield
        finally:
            self._feed.inbox.close()
            self._flush()
            client.on_disconnect = None
            client.disconnect()
            client.loop_stop()

    def _subscribe(self, topics: Sequence[str], receive: Callable[[MQTTMessage], None]) -> None:
        self._topics = topics
        self._client.on_message = lambda _, __, message: None if message.topic == self._own_topic else receive(message)

    def _publish(self, lines: str) -> None:
        for line in lines.rstrip("\n").split("\n"):
            sent = self._client.publish(self._own_topic, line, _QOS)
            # A watch that also reads from the broker must not wait: its answers queue behind the unread rows.
            while sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE and not self._topics and self._client.is_connected():
                time.sleep(_SECONDS_BETWEEN_TRIES)
                sent = self._client.publish(self._own_topic, line, _QOS)
            if sent.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                self._last = sent
                continue
            if not self._unpublished:
                self._feed.tally.tell(f"{_MOST_UNSENT:,} messages wait for the broker. Further ones are dropped.")
            self._unpublished += 1

    def _flush(self) -> None:
        if self._last:
            self._last.rc = MQTTErrorCode.MQTT_ERR_SUCCESS  # it may have been queued before the connection was made
            self._last.wait_for_publish(_SECONDS_TO_FLUSH)
            while self._client.is_connected() and not self._last.is_published():
                self._last.wait_for_publish(_SECONDS_TO_FLUSH)
            if not self._last.is_published():
                self._feed.tally.tell("The last messages did not reach the broker.")
        if self._unpublished:
            self._feed.tally.tell(f"Dropped {self._unpublished:,} messages that the broker could not take.")

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure and reason != "Server unavailable":
            self._refused(f"{reason}. Check FAULTBOUND_MQTT_USERNAME and FAULTBOUND_MQTT_PASSWORD")
        elif reason.is_failure:
            self._link.down(reason)
        elif self._topics:
            client.subscribe([(topic, _QOS) for topic in self._topics])
        else:
            self._link.up()

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, properties: Any) -> None:
        if denied := [topic for topic, reason in zip(self._topics, reasons, strict=False) if reason.is_failure]:
            self._refused(f"it does not let this user read {denied[0]!r}")
        else:
            self._link.up()

    def _failed(self, client: Client, _: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but does not pass it
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.rstrip(".")
            self._refused(f"its certificate is not trusted ({reason}). Name its authority with --mqtt-ca")
        else:
            self._link.down(getattr(error, "strerror", None) or error)

    def _lost(self, client: Client, _: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._link.down("the connection was closed")
        if self._topics and isinstance(self._feed, TagFeed):
            self._feed.inbox.put(None)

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
