"""These make no connection."""

import pytest

import faultbound as fb
from faultbound.live.servers import find_server


def test_a_password_crosses_no_network_unprotected_unless_asked(monkeypatch):
    monkeypatch.setenv("FAULTBOUND_MQTT_USERNAME", "operator")
    monkeypatch.setenv("FAULTBOUND_MQTT_PASSWORD", "correct-horse")
    server = find_server("mqtt", "mqtt://broker.invalid", {"mqtt": 1883}, [None] * 3)
    assert "correct-horse" not in repr(server)
    server.check_login(is_encrypted=True, is_allowed=False, remedy="")
    server.check_login(is_encrypted=False, is_allowed=True, remedy="")
    with pytest.raises(fb.InputError, match="unprotected"):
        server.check_login(is_encrypted=False, is_allowed=False, remedy="")
