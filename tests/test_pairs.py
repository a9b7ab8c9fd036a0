import pytest

from tests.pair_cases import PAIRS, read_pair

#: In these, one finding must cite both the silence and the impact, each in its own role.
SOURCE_FOLDERS = ("py", "ts")


def cited(finding):
    """The role, file and line of each silence and impact, give or take a line."""
    steps = [step for step in finding.steps if step.role in ("silence", "impact")]
    return {(step.role, step.file, step.line + slack) for step in steps for slack in (-1, 0, 1)}


@pytest.mark.parametrize("path", sorted(PAIRS.rglob("*.txt")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_rule_fires_on_the_faulty_version_only(path, analyze):
    pair = read_pair(path)

    def findings(files):
        return [each for each in analyze(files).findings if each.rule in pair.rules and each.severity != "note"]

    faulty = findings(pair.faulty)
    if path.parent.name in SOURCE_FOLDERS:
        roles = {role for role, _, _ in pair.marks}
        assert roles and roles in [{role for role, _, _ in cited(each) & pair.marks} for each in faulty]
    else:
        places = {(file, line) for each in faulty for _, file, line in cited(each)}
        assert places & {(file, line) for _, file, line in pair.marks}
    assert findings(pair.fixed) == []
