"""The period and the prices, and how the results are written."""

import json
from datetime import UTC, date, datetime

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._node.text import in_utc
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._operations.report import (
    period,
    prices,
    publishing,
    summary,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._refusal import Refusal

from tests.unit.report.slurm import START, xid


def infracost(folder, encoding="utf-8", **costs):
    resources = [{"name": f"aws_instance.{name}", "hourlyCost": cost} for name, cost in costs.items()]
    projects = [{"breakdown": {"resources": resources}}, {"breakdown": None}]
    (folder / "cost.json").write_text(
        json.dumps({"currency": "EUR", "projects": projects}), encoding=encoding
    )
    return str(folder / "cost.json")


@pytest.mark.parametrize(
    "given",
    [
        "2026-11-01",
        " 2026-11-01 00:00 ",
        "2026-11-01T00:00:00Z",
        "2026-11-01T01:00+01:00",
        "2026-11-01 01:00 Europe/Berlin",
        "2026-11-01 UTC",
        date(2026, 11, 1),
        datetime(2026, 11, 1, tzinfo=UTC),
    ],
)
def test_a_time_is_utc_unless_it_names_a_zone(given):
    assert in_utc(period.read(given, None, START).start) == "2026-11-01T00:00:00Z"


def test_the_period_is_30_days_and_ends_now_at_the_latest():
    assert (
        period.read(None, None, START) == period.read("", "2030-01-01", START) == (START - 30 * 86400, START)
    )
    assert in_utc(period.read(None, "2026-11-01", START).start) == "2026-10-02T00:00:00Z"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("01/11/2026", "ambiguous"),
        (20261101, "ambiguous"),
        ("2026-11-01 08:00 CST", "ambiguous"),
        ("2026-11-31", "no known date"),
        ("2026-11-01 Mars/Olympus", "no known date or zone"),
        ("2026-11-01T08:00Z Europe/Berlin", "two zones"),
        ("2026-10-25 02:30 Europe/Berlin", "twice or never"),
        ("2026-03-29 02:30 Europe/Berlin", "twice or never"),
        ("2026-12-01", "not before now"),
    ],
)
def test_an_ambiguous_or_impossible_time_is_refused(given, message):
    with pytest.raises(Refusal, match=f"report_from is .*{message}"):
        period.read(given, None, START)


def test_without_prices_there_are_hours_alone(slurm):
    slurm.wait(20)
    report = slurm.report()
    assert (report["cost"], report["currency"], report["wastes"][0]["cost"], report["notices"]) == (
        None,
        None,
        None,
        [],
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_price_is_the_users_or_infracosts_or_that_of_its_peers(slurm, encoding):
    slurm.add("own", "i-2", type="a3")
    slurm.add("free", "i-3", type="g6")
    slurm.declare()
    slurm.start(1, g0=2)
    slurm.wait(360)
    given = prices.read({"a3": "40"}, infracost(slurm.folder, encoding, g0="80", own="1", free=None), None)
    report = slurm.report(prices=given)
    assert {each["name"]: each["cost"]["paid"] for each in report["machines"]} == {
        "free": 0,
        "g0": 8,
        "g1": 8,
        "own": 4,
    }
    assert (report["currency"], report["cost"]["paid"], report["users"]["ada"]["cost"]) == ("EUR", 20, 2)
    assert report["notices"] == ["No cost includes the machines of type g6. Add them to report_prices."]


def test_peers_that_disagree_give_no_price(slurm):
    slurm.add("g2", "i-2")
    slurm.declare()
    slurm.wait(20)
    report = slurm.report(prices=prices.read(None, infracost(slurm.folder, g0="80", g1="30"), None))
    assert (report["machines"][2]["cost"]["paid"], len(report["notices"])) == (0, 1)


def test_an_earlier_machine_of_another_type_does_not_get_the_price_of_its_address(slurm):
    slurm.add("g1", "i-small", type="g6")
    slurm.declare()
    slurm.wait(360)
    slurm.add("g1", "i-large")
    slurm.declare()
    slurm.wait(20)
    given = prices.read(None, infracost(slurm.folder, g0="80", g1="80"), None)
    report = slurm.report(START, START + 360, prices=given)
    assert {each["id"]: each["cost"]["paid"] for each in report["machines"]} == {"i-0": 8, "i-small": 0}
    assert "machines of type g6" in report["notices"][0]


def test_bad_prices_are_refused(tmp_path):
    (tmp_path / "plan.json").write_text("[]")
    for arguments, message in (
        (({"p5": "$55"}, None, None), r"report_prices has p5 at '\$55'"),
        (({"p5": "nan"}, None, None), "report_prices has p5"),
        (({"p5": -1}, None, None), "report_prices has p5"),
        (("55", None, None), "not a mapping"),
        ((None, tmp_path / "none.json", None), "cannot be read"),
        ((None, tmp_path / "plan.json", None), "not the output of `infracost"),
        ((None, infracost(tmp_path), "USD"), "is in EUR"),
    ):
        with pytest.raises(Refusal, match=message):
            prices.read(*arguments)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("x;=1+1;", "x;'=1+1;"),
        ('x\t "@a', "x\t' \"@a"),
        ("\t=1", "\t'=1"),
        ("0321", "'0321"),
        ("1e3", "'1e3"),
        ("7b-lr=1e-3;x", "7b-lr=1e-3;x"),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet_that_splits_at_semicolons_or_reads_numbers(slurm, name, cell):
    slurm.start(1, name=name, g0=1)
    slurm.wait(20)
    slurm.report()
    assert slurm.rows("runs")[0]["name"] == cell


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", " =1", '=a",b\r\nc \u00e9'])
def test_a_name_stays_text_in_a_spreadsheet(slurm, name):
    slurm.start(1, user=name, name=name, g0=1)
    slurm.wait(20)
    assert list(slurm.report()["users"]) == [name]
    [run] = slurm.rows("runs")
    assert {run["name"], run["user"], slurm.rows("usage")[0]["name"]} == {f"'{name}"}


def test_the_terminal_gets_ten_lines(slurm):
    slurm.start(1, g0=8)
    slurm.set("g1", "IDLE+DRAIN", xid(0))
    slurm.look()
    slurm.wait(900)
    lines = summary.lines(slurm.report(prices=prices.read({"p5": 80}, None, None)), slurm.folder)
    assert len(lines) == 10
    assert lines[0] == "4.00 GPU-hours, 40.00 USD paid from 2026-11-30T23:00:00Z to 2026-11-30T23:15:00Z"
    assert lines[4] == "sick         50.0%  2.00 GPU-hours, 20.00 USD (mostly Xid 79)"


def test_a_period_without_machines_says_so(slurm):
    report = slurm.report(START - 2000, START - 1000)
    assert (report["gpu_hours"]["paid"], report["notices"]) == (
        0,
        ["The history has no machine with GPUs in this period."],
    )


def test_a_failure_leaves_the_last_report_whole(tmp_path):
    (tmp_path / "report.json").write_text("old")

    def write():
        with publishing.drafts(tmp_path) as drafts:
            (drafts / "report.json").write_text("new")
            raise OSError(28, "No space left on device")

    with pytest.raises(Refusal, match=r"No space left on device\. Set report_dir"):
        write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.json": "old"}
