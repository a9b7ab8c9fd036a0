"""Checks a reply against its schema, the quoted lines and the call graph. What fails is dropped and counted."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from graphlens.documents import asking
from graphlens.graph.store import Graph, Node
from graphlens.project.secrets import mask
from graphlens.review.file import Answered, Asked
from graphlens.review.functions import Functions
from graphlens.review.replies import Call, Chain, Cite, Statement, Verdict
from graphlens.review.standing import Shown
from graphlens.rules.folding import MOST_STEPS_A_ROLE

Said = TypeVar("Said", bound=Statement)
LONGEST_SENTENCE = 400
#: The key by which the answer to each kind of question is told from other JSON in a reply.
KEYS = {"document": "steps", "source": "chains", "gap": "calls"}
#: The chains of these rules pass through shared state or through time, so no call need join their places.
NOT_BY_CALLS = frozenset({
    "dead-watcher", "duplicate-replay", "guard-bypass", "parallel-model", "stale-reference", "stream-gap",
    "stuck-latch", "uncapped-cluster", "unsafe-shutdown", "volatile-guard",
})  # fmt: skip


class Unusable(Exception):
    """A reply gave nothing that can be kept. The message says why."""


class Checker:
    def __init__(self, graph: Graph, rules: Collection[str]) -> None:
        self._graph, self._functions, self._rules = graph, Functions(graph), rules

    def check(self, reply: str, question: str, asked: Asked, shown: Shown, reader: str) -> Answered:
        data = _answer_in(reply, question, KEYS[asked.kind])
        answered = Answered(asked, reader)
        try:
            if asked.kind == "document":
                return _document(msgspec.convert(data, asking.Answer), answered, shown)
            if asked.kind == "gap":
                given = msgspec.convert(data["calls"], list[Any])
                calls = tuple(_tidy(call) for call in _typed(given, Call) if _defines(call, shown))
                return replace(answered, calls=calls, dropped=_dropped(len(given), len(calls)))
            return self._source(data, answered, shown)
        except msgspec.ValidationError as error:
            raise Unusable(f"its JSON has the wrong shape: {error}") from error

    def _source(self, data: dict[str, Any], answered: Answered, shown: Shown) -> Answered:
        chains, verdicts = (msgspec.convert(data.get(key, []), list[Any]) for key in ("chains", "verdicts"))
        sound = [chain for chain in _typed(chains, Chain) if self._holds(chain, shown)]
        claims = range(1, len(answered.asked.claims) + 1)
        judged = [each for each in _typed(verdicts, Verdict) if each.claim in claims and _is_grounded(each, shown)]
        dropped = _dropped(len(chains) + len(verdicts), len(sound) + len(judged))
        kept = []
        for chain in sound:
            via = tuple(filter(shown.bears_out, chain.via))
            dropped += len(chain.via) - len(via)
            kept.append(_tidy(replace(chain, via=via[:MOST_STEPS_A_ROLE])))
        return replace(answered, chains=tuple(kept), verdicts=tuple(map(_tidy, judged)), dropped=dropped)

    def _holds(self, chain: Chain, shown: Shown) -> bool:
        cites = (chain.origin, chain.silence, chain.impact)
        if chain.rule not in self._rules or not chain.title.strip() or not all(map(shown.bears_out, cites)):
            return False
        return chain.rule in NOT_BY_CALLS or all(self._may_meet(chain.silence, cite, shown) for cite in cites)

    def _may_meet(self, one: Cite, other: Cite, shown: Shown) -> bool:
        """False only where the graph has both functions, in two files, and no calls or mirrors lead between them."""
        places = [place for cite in (one, other) if (place := shown.place(cite.file, cite.line))]
        first, second = ({self._island[each.node] for each in self._functions.around(*place)} for place in places)
        return one.file == other.file or not first or not second or not first.isdisjoint(second)

    @cached_property
    def _island(self) -> dict[Node, int]:
        """A number for each set of functions that calls or mirrors join."""
        import networkx

        joined: networkx.Graph[Node] = networkx.Graph()
        joined.add_nodes_from(self._functions.by_node)
        for node in self._functions.by_node:
            joined.add_edges_from((node, end) for by in ("invokes", "changes") for end in self._graph.links(node, by))
        return {node: number for number, nodes in enumerate(networkx.connected_components(joined)) for node in nodes}


def _answer_in(reply: str, question: str, key: str) -> dict[str, Any]:
    """The last JSON object with the key. Runners print prose and fences around it, and some repeat the question."""
    decoder, found, end = json.JSONDecoder(strict=False), None, 0
    for start in (match.start() for match in re.finditer(r'\{\s*"', reply)):
        if start < end:
            continue
        try:
            data, end = decoder.raw_decode(reply, start)
        except (ValueError, RecursionError):
            continue
        if key in data and reply[start:end] not in question:
            found = data
    if found is None:
        raise Unusable(f'it has no JSON object with "{key}"')
    return dict(found)


def _typed(items: list[Any], kind: type[Said]) -> Iterator[Said]:
    for item in items:
        try:
            yield msgspec.convert(item, kind, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            continue


def _dropped(given: int, kept: int) -> int:
    """An answer of which nothing holds must not pass for one that found nothing."""
    if given and not kept:
        raise Unusable(f"none of its statements ({given:,}) passed the checks of shape, quotes and calls")
    return given - kept


def _is_grounded(verdict: Verdict, shown: Shown) -> bool:
    has_line = verdict.because is not None and shown.bears_out(verdict.because)
    return verdict.verdict != "false" or (has_line and bool(verdict.reason.strip()))


def _defines(call: Call, shown: Shown) -> bool:
    if not (re.fullmatch(r"(?:[\w$]+\.)?#?[\w$]+", call.name) and shown.bears_out(call.at)):
        return False
    return call.name.rpartition(".")[2] in call.at.quote and bool(call.effect) != bool(call.read)


def _tidy(said: Said) -> Said:
    """With its sentences on one line, masked, and of bounded length."""

    def tidied(name: str, value: object) -> object:
        if isinstance(value, Statement):
            return _tidy(value)
        if isinstance(value, tuple):
            return tuple(map(_tidy, value))
        if isinstance(value, str) and name in ("title", "text", "checked", "fix", "reason"):
            return mask(" ".join(value[: 2 * LONGEST_SENTENCE].split()))[:LONGEST_SENTENCE]
        return value

    return replace(said, **{name: tidied(name, value) for name, value in msgspec.structs.asdict(said).items()})


def _document(answer: asking.Answer, answered: Answered, shown: Shown) -> Answered:
    file = next(iter(answered.asked.text))
    text = shown.texts.whole(file)
    reading, dropped = asking.check(answer, file, text, answered.reader)
    _dropped(len(answer.components) + len(answer.steps), len(reading.parts) + len(reading.steps))
    names, flows = {part.name for part in reading.parts}, {(each.start, each.end, each.line) for each in reading.flows}
    components = tuple(name for name in answer.components if " ".join(name.split()) in names)

    def holds(step: asking.AnsweredStep) -> bool:
        return bool(asking.check(replace(answer, components=(), flows=(), steps=(step,)), file, text, "").reading.steps)

    steps = tuple(filter(holds, answer.steps))
    kept = replace(answer, components=components, flows=tuple(f for f in answer.flows if f in flows), steps=steps)
    return replace(answered, document=kept, dropped=dropped)
