"""A check says PASS or N/A only where no gap could change that."""

from __future__ import annotations

from collections.abc import Sequence

from graphlens.audit.checks import THE_REST, Check
from graphlens.audit.results import Observation, Result
from graphlens.findings import Coverage, Gap
from graphlens.rules.catalog import Rule

#: The check that lists the gaps. Its sign-off says that a person has read what graphlens did not.
LISTS_GAPS = "trade-path"


def withhold(results: Sequence[Result], coverage: Coverage, rules: Sequence[Rule]) -> None:
    """Turn each PASS or N/A that a gap, or a rule that is off, could change into a REVIEW. It can be called again."""
    is_answered = any(each.check.name == LISTS_GAPS and each.is_signed for each in results)
    gaps = [] if is_answered else coverage.gaps
    named = {name.partition("/")[0] for each in results for name in each.check.rules}
    for result in results:
        if result.withheld:
            result.observations, result.withheld = result.withheld, []
        if result.reviews or result.status not in ("PASS", "N/A"):
            continue
        asked = _rules_of(result.check, rules, named)
        bearing = [gap for gap in gaps if _could_change(gap, result.check, asked, coverage)]
        if bearing:
            more = f" and {len(bearing) - 1:,} more" if len(bearing) > 1 else ""
            where = f" in {bearing[0].file}" if bearing[0].file else ""
            why = f"Not known while there is a gap{where}{more}; see {LISTS_GAPS}"
            result.observations, result.withheld = [Observation("REVIEW", why)], result.observations
        elif off := sorted({rule.name for rule in asked}.intersection(coverage.rules_off)):
            result.observations = [Observation("REVIEW", f"Not known, because the settings turn off {', '.join(off)}")]


def _rules_of(check: Check, rules: Sequence[Rule], named: set[str]) -> list[Rule]:
    """The rules whose findings count against a check. `named` are those that any check names."""
    own = {name.partition("/")[0] for name in check.rules}
    return [rule for rule in rules if rule.name in own or (THE_REST in own and rule.name not in named)]


def _could_change(gap: Gap, check: Check, rules: Sequence[Rule], coverage: Coverage) -> bool:
    if gap.input not in {*check.rests_on, *(rule.input for rule in rules)}:
        return False
    # A collector or a scorer places no order, so that none was recognised says nothing of their checks.
    needs_orders = check.stages == ("live",) and "feeds" not in check.rests_on
    return gap.input != "source" or "source" in coverage.followed or needs_orders
