import pytest

from tests.pair_cases import PAIRS, read_pair


@pytest.mark.parametrize("path", sorted(PAIRS.rglob("*.txt")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_rule_fires_on_the_faulty_version_only(path, analyze):
    pair = read_pair(path)

    def findings(files):
        return [each for each in analyze(files).findings if each.rule in pair.rules and each.severity != "note"]

    cited = {
        (step.file, step.line + slack)
        for finding in findings(pair.faulty)
        for step in finding.steps
        if step.role in ("silence", "impact")
        for slack in (-1, 0, 1)
    }
    assert cited & pair.marks
    assert findings(pair.fixed) == []
