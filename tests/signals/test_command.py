import io
import json
import random
from pathlib import Path

import pytest

from graphlens.errors import GraphlensError
from graphlens.project.files import find_project
from graphlens.settings import Settings
from graphlens.signals.discovery import scans_in
from graphlens.signals.envelopes import OUTLINE
from graphlens.signals.located_json import read_documents

SAMPLES = Path(__file__).parents[2] / "samples" / "signals"
SCAN, STATE = (SAMPLES / "scan.json").read_text(), (SAMPLES / "state.json").read_text()
GHOST = {"pattern": {"present": False, "classification": "UP"}}


@pytest.fixture
def signals(project, cli):
    def run(content, *options):
        project({"scan.json": content if isinstance(content, str | bytes) else json.dumps(content)})
        return cli("signals", "--from-json", "scan.json", *options)

    return run


def test_the_sample_has_each_shape_at_the_line_of_its_result(signals):
    report = signals(SCAN, "--json").json
    assert len({each["shape"] for each in report["findings"]}) == 6
    for each in report["findings"]:
        cited = SCAN.splitlines()[each["line"] - 1][each["column"] - 1 :]
        assert cited.startswith(f'"{each.get("skill") or each["strategy"]}"')
    assert [(each["ticker"], each["error"]) for each in report["failed"]] == [("AEROUSD", "no candles returned")]


def test_text_is_worst_first_and_findings_fail_only_when_asked(signals):
    outcome = signals(SCAN)
    badges = [line.split()[0] for line in outcome.out.splitlines() if "  [" in line]
    assert (outcome.status, badges) == (0, ["HIGH"] * 3 + ["MEDIUM"] * 2 + ["LOW"])
    assert "AEROUSD: no candles returned" in outcome.out
    drift = {"tickers": {"A": {"skills": {"k": {"signals": {"a": {"weight": 2}}}}}}}
    assert [signals(drift, "--fail-on", floor).status for floor in ("high", "medium", "low", "huge")] == [0, 1, 1, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_standard_input_unwrapped_and_on_one_line(cli, monkeypatch, encoding):
    content = json.dumps(json.loads(SCAN)["data"]).encode(encoding)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    found = cli("signals", "--json").json["findings"]
    assert (len(found), {(each["file"], each["line"]) for each in found}) == (6, {("<stdin>", 1)})


def test_flat_scans_of_two_timeframes_are_compared(signals):
    def flat(interval, label):
        pattern = {"present": True, "classification": label}
        return json.dumps({"interval": interval, "tickers": {"A": {"l2": {"k": {"pattern": pattern}}}}})

    (found,) = signals(f"{flat('4h', 'WEAKENING')}\n{flat('1h', 'HEALTHY_UPTREND')}", "--json").json["findings"]
    assert (found["tf"], found["line"], found["other"]["line"]) == ("1h/4h", 2, 1)


def test_timeframes_hide_flat_keys_unless_they_are_empty(signals):
    flat = {"skills": {"flat": GHOST}}
    tickers = {"A": {**flat, "tfs": {"4h": {"skills": {"nested": GHOST}}}}, "B": {**flat, "tfs": {}}}
    found = signals({"tickers": tickers}, "--json").json["findings"]
    assert [(each["skill"], each["tf"]) for each in found] == [("nested", "4h"), ("flat", "?")]


def test_whatever_was_not_checked_is_listed(signals):
    tickers = {
        "good": {"skills": {"fine": {"signals": {}}, "broke": {"error": "boom"}, "odd": {"score": 1}, "list": []}},
        "crashed": {"strategies": {"s": {"ideas": [], "narrative": "error: division by zero"}}},
        "heavy": {"skills": {"k": {"signals": {"a": {"weight": 1e300}}}}},
        "null": None,
    }
    envelope = {"data": {"tickers": tickers}, "errors": ["macro feed is down"]}
    failed = signals(envelope, "--json").json["failed"]
    assert [each["name"] or each["ticker"] for each in failed] == ["broke", "odd", "list", "s", "k", "null", None]
    assert "No findings in what could be checked" in signals(envelope).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "scan.json: is empty"),
        ("[1]", "scan.json:1: not a classifier envelope"),
        ('{"data": {"results": {}}}', "its keys are results"),
        ('{"tickers": {}}', "'tickers' is empty"),
        ('{\n"tickers": ["A"]}', "scan.json:2: 'tickers' must be an object"),
        ('{"tickers": {"A": {"price": 1}}}', "nothing could be checked"),
        ('{"tickers": {"A": {"error": "no data"}}}', "A: no data"),
        ('{"ok": false, "error": "rate limit"}', "failed upstream: rate limit"),
        ('{"tickers": {"A": {},\n"A": {}}}', "scan.json:2: 'A' is already given on line 1"),
        ('{"tickers": {\n"A": {}\n"B": {}}}', "scan.json:3: not JSON"),
        ('{"tickers": {"A": {"skills": {', "it ends too early"),
        ('{"open_findings": [\n7]}', "scan.json:2: an entry"),
        ("[" * 100_000, "nested too deeply"),
        (b'{"tickers": "\xe9"}', "not UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_an_error(signals, content, cause):
    assert cause in signals(content).refusal
    outcome = signals(content, "--json")
    assert (outcome.status, json.loads(outcome.out)["ok"]) == (2, False)


def test_the_reader_takes_and_refuses_what_json_does():
    chance = random.Random(3)
    for _ in range(500):
        whole = chance.choice([SCAN, STATE])
        at = chance.randrange(1, len(whole) - 3)
        text = whole[:at] + chance.choice(["", ",", "}", '"', "]", " ", ":", "\\"]) + whole[at + 1 :]
        try:
            json.loads(text)
        except ValueError:
            with pytest.raises(GraphlensError, match=r"f:\d+: "):
                read_documents(text.encode(), "f", OUTLINE)
        else:
            assert len(read_documents(text.encode(), "f", OUTLINE)) == 1


def test_state_file(project, cli, monkeypatch):
    folder = project({"market-skills/swing_scan_state.json": STATE, "other.json": '{"open_findings": [{"key": 1}]}'})
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert "XDG_DATA_HOME is not set" in cli("signals", "--from-state").refusal
    (bare,) = cli("signals", "--from-state=other.json", "--json").json["findings"]
    assert (bare["tag"], bare["severity"], bare["shape"], bare["ticker"]) == ("[INFO]", "low", "state_tracker", None)
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))
    found = cli("signals", "--from-state", "--json").json["findings"]
    assert [(each["severity"], each["ticks_seen"], each["line"]) for each in found] == [
        ("medium", 4, 3),
        ("high", 1, 11),
    ]


def test_an_earlier_report_is_passed_through_with_its_failures(signals):
    first = signals(SCAN, "--json")
    second = signals(first.out, "--json").json
    assert [each["summary"] for each in second["findings"]] == [each["summary"] for each in first.json["findings"]]
    assert second["failed"][0]["ticker"] == "AEROUSD"


def test_names_stay_text(signals):
    envelope = {
        "tickers": {"\x1b[2J|<img>": {"skills": {"k": {"pattern": {"present": False, "classification": '"}'}}}}}
    }
    assert "\\x1b[2J" in signals(envelope).out
    assert "\\|\\<img\\>" in signals(envelope, "--format", "markdown").out


def test_envelopes_in_a_project_are_found(project):
    project({"out/scan.json": SCAN, "cut.json": SCAN[:900], "watch.json": '{"tickers": ["A"]}'})
    scans, unread = scans_in(find_project([Path()], Settings()).files, Settings().signals)
    found = scans.pop("out/scan.json").anomalies
    assert (scans, [each.file for each in unread]) == ({}, ["cut.json"])
    assert len(found) == 6


def test_a_reports_links_lead_from_its_own_folder(project, cli):
    project({"scan.json": SCAN})
    cli("signals", "scan.json", "--output", "out/scan.md")
    assert "](../scan.json#L8)" in Path("out/scan.md").read_text()
