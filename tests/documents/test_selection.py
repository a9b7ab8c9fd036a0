"""What is read, what is passed over, and what is said when there is nothing to follow."""

import pytest

import graphlens
from graphlens.documents.selection import LARGEST_FILE

FAULT = "If the bank does not answer in time, the Payout Worker sends the transfer again.\n"
CODE = {f"module{number}.c": "" for number in range(5)}


@pytest.mark.parametrize(
    "name", ["CHANGELOG.md", "LICENSE.md", "docs/tutorial.md", "INSTALL.md", "docs/getting-started.md", "README.md"]
)
def test_a_folder_scan_finds_nothing_in_a_guide(name, analyze):
    analysis = analyze({name: f"# Payouts\n\n## Installation\n\nRun it.\n\n## Notes\n\n{FAULT}", **CODE})
    assert (analysis.findings, analysis.coverage.unread, analysis.verdict) == ([], [], "INCONCLUSIVE")


def test_a_guide_is_read_when_it_is_named_or_included(project, analyze):
    files = {"docs/tutorial.md": f"# Payouts\n\n{FAULT}", **CODE}
    assert len(analyze({**files, "graphlens.toml": '[documents]\ninclude = ["docs/*.md"]'}).findings) == 1
    project(files)
    assert len(graphlens.analyze("docs/tutorial.md").findings) == 1


def test_only_the_architecture_section_of_a_readme_gives_findings(analyze):
    readme = "# Payouts\n\n## Installation\n\nRun it.\n\n## {}\n\n" + FAULT
    assert len(analyze({"README.md": readme.format("How it works"), **CODE}).findings) == 1
    assert analyze({"README.md": readme.format("Tips") + "\n## Architecture\n\nA → B\n", **CODE}).findings == []


def test_a_document_alone_is_never_clean_until_a_second_reader_has_read_it(analyze):
    sound = {"design.md": "# Design\n\nOrder Router → Broker\n"}
    analysis = analyze(sound)
    assert (analysis.verdict, [gap.file for gap in analysis.coverage.gaps]) == ("INCONCLUSIVE", ["design.md"])
    beside = analyze({**sound, "bot.py": "import ccxt\n\nccxt.binance().create_order('BTC/USD', 'market', 'buy', 1)\n"})
    assert beside.verdict == "CLEAN"
    assert any("No second reader has read design.md" in note for note in beside.coverage.notes)


def test_a_safeguard_counts_wherever_the_readme_mentions_it(analyze):
    readme = f"# Payouts\n\n## Architecture\n\n{FAULT}\n## FAQ\n\nEvery transfer carries an idempotency key.\n"
    assert {each.severity for each in analyze({"README.md": readme, **CODE}).findings} <= {"note"}


def test_a_named_diagram_is_recognised_by_its_content(project):
    project({"system.pl": "@startuml\n[Order Router] --> [Broker]\n@enduml\n"})
    assert len(graphlens.analyze("system.pl").graph.edges) == 1


@pytest.mark.parametrize(
    ("text", "why"),
    [("![the system](system.png)", "only as an image"), ("We like our customers.", "names no components")],
)
def test_a_document_with_nothing_to_follow_is_inconclusive_and_says_why(text, why, review):
    analysis = review(f"# Architecture\n\n{text}\n")
    assert analysis.verdict == "INCONCLUSIVE"
    assert why in " ".join(analysis.coverage.notes)


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"x" * (LARGEST_FILE + 1), "more than 2 MB"), ("# Design".encode("utf-16"), "not UTF-8")],
    ids=["large", "utf-16"],
)
def test_a_document_that_cannot_be_read_is_reported_and_the_rest_is_analysed(content, reason, analyze):
    analysis = analyze({"design.md": content, "overview.md": f"# Payouts\n\n{FAULT}"})
    [unread] = (each for each in analysis.coverage.unread if "second reader" not in each.reason)
    assert (unread.file, reason in unread.reason, len(analysis.findings)) == ("design.md", True, 1)


def test_an_endless_line_is_reported_and_moves_no_other(review):
    analysis = review(f"# Payouts\n\n{'word ' * 5000}\n\n{FAULT}")
    assert [each.line for each in analysis.coverage.unread if each.line] == [3]
    assert analysis.findings[0].step("silence").line == 5
