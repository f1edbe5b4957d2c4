from ansible_collections.gpufleet.cluster.plugins.module_utils._node.files import fingerprint_of
from ansible_collections.gpufleet.cluster.plugins.module_utils._storage.rpcbind import (
    DROP_IN,
    SERVICE,
    SOCKET,
)

from tests.unit.builders import unit
from tests.unit.roles.storage_nodes import mount

OFF = {"active": False, "enabled": False}


def confine(state=None, *, text=None, once_installed=None, check_mode=False, **changes):
    """By default as its package leaves it. Returns the new text of the drop-in, and the units' changes."""
    units = dict.fromkeys((SOCKET, SERVICE), unit(**state or {}))
    seen = {"units": units, "text": text, "addresses": ["192.0.2.5"]}
    seen |= dict.fromkeys(("is_used", "serves_others", "is_unsure"), False) | changes
    prints = {DROP_IN: text and fingerprint_of(text.encode(), 0o644)}
    later = {"units": dict.fromkeys(units, once_installed)} if once_installed else {}
    work = mount(rpcbind=seen, **later, fingerprints=prints, check_mode=check_mode)
    changed = [(each.name, each.state, each.enabled) for each in work.of("units") if each.name in units]
    return work.texts.get(DROP_IN), changed


def test_it_is_stopped_and_disabled_where_nothing_uses_it():
    text, changes = confine()
    assert changes == [(SOCKET, "stopped", False), (SERVICE, "stopped", False)]
    assert confine(OFF, text=text) == (None, [])


def test_it_is_stopped_in_the_run_whose_package_starts_it():
    text, changes = confine({**OFF, "exists": False}, once_installed=unit())
    assert "192.0.2.5:111" in text
    assert changes == [(SOCKET, "stopped", False), (SERVICE, "stopped", False)]


def test_a_check_run_names_no_unit_that_is_not_there():
    assert confine({**OFF, "exists": False}, check_mode=True)[1] == []


def test_under_nfs_3_it_moves_to_its_addresses_and_is_never_stopped():
    text, changes = confine(is_used=True, addresses=["192.0.2.5", "2001:db8::5", "127.0.0.1"])
    places = [line.partition("=")[2] for line in text.splitlines() if line.startswith("ListenDatagram")]
    assert places == ["127.0.0.1:111", "[::1]:111", "192.0.2.5:111", "[2001:db8::5]:111"]
    assert changes == [(SOCKET, "restarted", False), (SERVICE, None, False)]


def test_a_restart_that_a_killed_run_has_left_is_made_once():
    done = {"is_used": True, "text": confine()[0]}
    assert confine({"enabled": False, "stale": True}, **done) == (None, [(SOCKET, "restarted", False)])
    assert confine({"enabled": False}, **done) == (None, [])


def test_a_server_is_left_alone_or_gets_its_addresses_back():
    assert confine(serves_others=True) == (None, [])
    text, changes = confine({"enabled": False}, serves_others=True, text=confine()[0])
    assert "Listen" not in text
    assert changes == [(SOCKET, "restarted", False)]


def test_a_name_that_does_not_resolve_takes_no_address_away():
    unsure = {"is_used": True, "is_unsure": True, "addresses": []}
    assert confine({"enabled": False}, text=confine()[0], **unsure) == (None, [])
