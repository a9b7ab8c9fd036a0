"""Sets a second reader's chains and verdicts beside the findings of the queries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from graphlens.findings import ROLES, Finding, Opinion, Step, at_least
from graphlens.graph.store import Graph, Node, Place
from graphlens.project.lines import Lines
from graphlens.project.secrets import mask
from graphlens.review.file import Answered, Claim
from graphlens.review.replies import Chain, Cite
from graphlens.review.standing import Shown, Standing
from graphlens.rules.catalog import Rule
from graphlens.rules.fingerprints import digest, fingerprint_findings, marks_of
from graphlens.rules.folding import MOST_STEPS_A_ROLE

#: Two readers who cite lines no further apart than this mean one statement or one handler.
SAME_PLACE = 2


def with_second_reader(
    found: list[Finding],
    standing: Standing,
    rules: Sequence[Rule],
    severities: Mapping[str, str],
    graph: Graph,
    lines: Lines,
) -> list[Finding]:
    """The findings, each with the reader's opinion, and the reader's further chains."""
    names = {rule.name for rule in rules if rule.input == "source" and severities.get(rule.name) != "off"}
    kin = {frozenset((rule.name, other)) for rule in rules if rule.input == "source" for other in rule.yields_to}
    for answered, shown in standing.fresh:
        _give_opinions(found, answered, shown)
    hosts = [each for each in found if each.input == "source" and (not each.opinion or each.opinion.is_real)]
    added: list[Finding] = []
    for finding in sorted(_chains(standing, names, graph), key=Finding.rank):
        finding.severity = severities.get(finding.rule, finding.severity)
        if host := next((each for each in (*hosts, *added) if _are_one(each, finding, kin)), None):
            _take_in(host, finding, may_raise=host.rule not in severities)
        else:
            added.append(finding)
    for finding in added:
        finding.marks = marks_of(finding, [step for step in finding.steps if step.role != "via"], graph, lines)
    fingerprint_findings(added)
    for finding in added:  # a query may give the same chain, which the reader has called false
        finding.fingerprint = digest("second reader", finding.fingerprint)
    return sorted([*found, *added], key=Finding.rank)


def is_claimed(finding: Finding, claim: Claim, shown: Shown) -> bool:
    """Whether the claim is this finding, and the reader saw each impact that it cites today."""
    silence = finding.step("silence")
    return (
        (finding.input, finding.rule) == ("source", claim.rule)
        and shown.place(claim.file, claim.line) == (silence.file, silence.line)
        and all((step.file, step.line) in shown.places for step in own_steps(finding) if step.role == "impact")
    )


def own_steps(finding: Finding) -> list[Step]:
    """Less those that a reader, a document or a ledger has added."""
    return [step for step in finding.steps if step.role == "via" or step in finding.marks.values()]


def _give_opinions(found: list[Finding], answered: Answered, shown: Shown) -> None:
    claims = dict(enumerate(answered.asked.claims, 1))
    for verdict in answered.verdicts:
        is_real = verdict.verdict == "real"
        because = verdict.because if verdict.because and shown.bears_out(verdict.because) else None
        place = because and shown.place(because.file, because.line)
        if verdict.claim not in claims or not (is_real or (verdict.verdict == "false" and place)):
            continue
        reason = mask(verdict.reason) + (f" See {place.file}:{place.line}." if place and not is_real else "")
        for finding in found:
            # Where two answers disagree, the finding stands.
            if is_claimed(finding, claims[verdict.claim], shown) and (is_real or not finding.opinion):
                finding.opinion = Opinion(answered.reader, is_real, reason)


def cites_of(chain: Chain) -> list[tuple[str, Cite]]:
    via = [("via", cite) for cite in chain.via]
    return [("origin", chain.origin), ("silence", chain.silence), *via, ("impact", chain.impact)]


def _chains(standing: Standing, rules: set[str], graph: Graph) -> Iterator[Finding]:
    parts = sorted((place, node) for node in graph.nodes("Component") if (place := graph.place(node)))
    for answered, shown in standing.fresh:
        for chain in answered.chains:
            cites = cites_of(chain)
            if chain.rule in rules and all(shown.bears_out(cite) for _, cite in cites):
                steps = [
                    _step(role, cite, place, answered.reader, parts, graph)
                    for role, cite in cites
                    if (place := shown.place(cite.file, cite.line))
                ]
                yield Finding(
                    rule=chain.rule,
                    severity=chain.severity,
                    confidence="medium",
                    title=mask(chain.title),
                    fingerprint="",
                    components=list(dict.fromkeys(step.component for step in steps if step.component)),
                    steps=steps,
                    fix=mask(chain.fix),
                    remarks=[mask(chain.checked)] if chain.checked else [],
                    readers=[answered.reader],
                )


def _step(role: str, cite: Cite, place: Place, reader: str, parts: list[tuple[Place, Node]], graph: Graph) -> Step:
    """Its component is taken to be the last that starts above it in its file."""
    in_file = [(at.line, node) for at, node in parts if at.file == place.file]
    above = [node for line, node in in_file if line <= place.line] or [node for _, node in in_file[:1]]
    component, text = above[-1] if above else None, mask(cite.text or cite.quote)
    key = f"answer:{place.file}:{place.line}:{digest(text)}"
    node = graph.node(key, "Site", place, text=text, component=component, readBy=reader)
    return Step(role, *place, text, node, mask(graph.text(component or "", "name")))


def _meet(finding: Finding, other: Finding, role: str) -> bool:
    cited = other.step(role)
    steps = (step for step in finding.steps if step.role == role)
    return any(step.file == cited.file and abs(step.line - cited.line) <= SAME_PLACE for step in steps)


def _are_one(host: Finding, chain: Finding, kin: set[frozenset[str]]) -> bool:
    """`kin` has the pairs of rules that can name one fault. Under other rules, two faults may share their lines."""
    if chain.rule not in host.rules:
        are_kin = frozenset((host.rule, chain.rule)) in kin
        return are_kin and _meet(host, chain, "silence") and _meet(host, chain, "impact")
    return _meet(host, chain, "silence") or (_meet(host, chain, "impact") and _meet(host, chain, "origin"))


def _take_in(host: Finding, chain: Finding, *, may_raise: bool) -> None:
    """The host keeps its fingerprint and its first steps, so that a baseline and a mark still know it."""
    host.readers += [reader for reader in chain.readers if reader not in host.readers]
    host.also += [rule for rule in chain.rules if rule not in host.rules]
    if may_raise and not at_least(host.severity, chain.severity):
        host.rate(chain.severity)
    for role in ("silence", "impact"):
        if not _meet(host, chain, role) and sum(1 for step in host.steps if step.role == role) < MOST_STEPS_A_ROLE:
            host.steps.append(chain.step(role))
    host.steps.sort(key=lambda step: ROLES.index(step.role))
