"""States the rows of a scan as a graph.

Rows that are alike in all that a rule can ask share one node, so the queries' work grows with the
classifier's variety and not with the number of tickers.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeVar

from graphlens.graph.store import Graph, Node
from graphlens.settings.signals import SignalSettings
from graphlens.signals.model import Envelopes, SkillRow

Key = TypeVar("Key", bound=Hashable)
#: One ticker's results from one skill, by timeframe.
Timeline = dict[str, SkillRow]
#: Beyond this a query cannot compare an integer, and no threshold comes near it.
LARGEST_CONVICTION = 2**62


@dataclass(slots=True)
class Facts:
    graph: Graph = field(default_factory=Graph)
    #: For each node, the positions of the skill rows, strategy rows or timelines that it stands for.
    members: dict[str, list[int]] = field(default_factory=dict)
    timelines: list[Timeline] = field(default_factory=list)

    def share(self, kind: str, keys: Iterable[Key]) -> Iterator[tuple[Node, Key]]:
        """One node for each distinct key."""
        positions: dict[Key, list[int]] = {}
        for position, key in enumerate(keys):
            positions.setdefault(key, []).append(position)
        for number, (key, members) in enumerate(positions.items()):
            node = self.graph.node(f"{kind}:{number}", kind)
            self.members[node] = members
            yield node, key


def state_facts(envelopes: Envelopes, settings: SignalSettings) -> Facts:
    facts = Facts(timelines=_timelines(envelopes.skills))
    graph = facts.graph
    _state_thresholds(graph, settings)
    for node, reading in facts.share("SkillResult", (row.reading for row in envelopes.skills)):
        graph.add(
            node,
            patternPresent=reading.present,
            patternClaimed=reading.claimed or None,
            classification=reading.label,
            presentSignals=reading.present_signals,
            presentWeight=reading.present_weight,
            totalWeight=reading.total_weight,
            weightlessSignals=reading.weightless or None,
        )
    for node, ideas in facts.share("StrategyResult", (row.ideas for row in envelopes.strategies)):
        convictions = (min(conviction, LARGEST_CONVICTION) for conviction, _ in ideas.convictions)
        graph.add(node, ideaCount=ideas.ideas, topConviction=max(convictions, default=None))

    outlines = (
        tuple((tf, row.reading.claimed, row.reading.label) for tf, row in each.items()) for each in facts.timelines
    )
    for node, outline in facts.share("SkillTimeline", outlines):
        for number, (tf, claimed, label) in enumerate(outline):
            view = graph.node(f"{node}:{number}", "TimeframeView")
            graph.add(view, timeframe=tf, patternClaimed=claimed or None, classification=label, viewOf=node)
    return facts


def _timelines(rows: list[SkillRow]) -> list[Timeline]:
    """Only labelled results on several timeframes can disagree. Of two for one timeframe, the later stands."""
    timelines: dict[tuple[str, str], Timeline] = {}
    for row in rows:
        timelines.setdefault((row.ticker, row.name), {})[row.tf] = row
    labelled = (
        {tf: row for tf, row in each.items() if row.reading.label is not None}
        for each in timelines.values()
        if len(each) > 1
    )
    return [each for each in labelled if len(each) > 1]


def _state_thresholds(graph: Graph, settings: SignalSettings) -> None:
    def places(weight: Decimal) -> Decimal:
        return round(weight, 18).normalize()

    graph.node(
        "thresholds",
        "SignalThresholds",
        minSubSignals=settings.min_sub_signals,
        minWeight=places(settings.min_weight),
        highWeight=places(settings.high_weight),
        weightTolerance=places(settings.weight_tolerance),
        minIdeas=settings.min_ideas,
        highConviction=settings.high_conviction,
        healthyLabel=settings.healthy,
        weakeningLabel=settings.weakening,
    )
