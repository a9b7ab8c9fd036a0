import pytest

from tests.planted import FILES, SWEEP, VENUE

IGNORE = "graphlens: " + "ignore"
COMMENT = f"// {IGNORE}[lost-cancel] the venue expires it"


def report(planted, cli, changes):
    planted(changes)
    return cli("chains", "-f", "json").json


@pytest.mark.parametrize(
    "changes",
    [
        {"src/venue.ts": VENUE.replace("catch (error) {", f"catch (error) {{ {COMMENT}")},
        {"src/venue.ts": VENUE.replace("    } catch", f"{COMMENT}\n// and more words\n    }} catch")},
        {"src/venue.ts": VENUE.replace("      log.warn", f"{COMMENT}\n      log.warn")},
        {"src/sweep.ts": SWEEP.replace("delete(id);", f"delete(id); /* {COMMENT[3:]} */")},
    ],
    ids=["behind", "above", "moved below the brace", "at the impact"],
)
def test_a_comment_sets_a_finding_aside(changes, planted, cli):
    result = report(planted, cli, changes)
    assert result["verdict"] == "CONCERNS"
    assert [(each["rule"], each["reason"]) for each in result["ignored"]] == [("lost-cancel", "the venue expires it")]
    assert result["ignore_problems"] == []
    assert "lost-cancel" not in [each["ruleId"] for each in cli("chains", "-f", "sarif").json["runs"][0]["results"]]


def test_a_comment_in_a_document_covers_its_paragraph(planted, cli):
    text = FILES["overview.md"].replace("Tenants are", f"<!-- {IGNORE}[one-bus] by design -->\nFirst.\nTenants are")
    assert [each["reason"] for each in report(planted, cli, {"overview.md": text})["ignored"]] == ["by design"]


@pytest.mark.parametrize(
    ("comment", "problem"),
    [
        (f"// {IGNORE}[one-bus] why", "ignore[one-bus] is unused"),
        (f"// {IGNORE}[lost-cancl] why", "did you mean 'lost-cancel'?"),
        (f"// {IGNORE}", "names no rule"),
    ],
)
def test_a_comment_that_does_nothing_is_reported(comment, problem, planted, cli):
    result = report(planted, cli, {"src/venue.ts": VENUE.replace("catch (error) {", f"catch (error) {{ {comment}")})
    assert result["verdict"] == "BLOCKED"
    assert [(each["line"], problem in each["problem"]) for each in result["ignore_problems"]] == [(6, True)]
    assert problem in cli("chains").out


def test_a_comment_elsewhere_hides_nothing(planted, cli):
    result = report(planted, cli, {"src/venue.ts": f"{COMMENT}\n{VENUE}"})
    assert (result["verdict"], len(result["ignore_problems"])) == ("BLOCKED", 1)


def test_the_words_in_a_string_are_no_comment(planted, cli):
    result = report(planted, cli, {"src/sweep.ts": SWEEP.replace("delete(id);", f'delete(id, "{COMMENT}");')})
    assert (result["verdict"], result["ignore_problems"]) == ("BLOCKED", [])
