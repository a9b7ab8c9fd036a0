"""Ties each hazard to the safeguards, claims and steps that bear on it.

A frame lists the ways in which each tie may be made. The other statement may stand in the same `sentence`, `passage`,
`procedure` (numbered steps, a sequence diagram, a paragraph) or `section`; concern the same `component` or one
`downstream` of it; share a `quantity` or a `term`; be `general`; stand anywhere in a `brief` document or in any
`document`; or stand `anywhere`. Four more words narrow these. `agreeing`: they are not about different quantities.
`alike`: beyond the section they share a quantity or a term, and a file. `own`: a safeguard that names its two sides
must name this one. `same-check`: what another check does with its own rejections is no answer.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator
from itertools import product

from graphlens.documents.flows import Network
from graphlens.documents.language.frames import frames
from graphlens.documents.statements import Statement

#: Of the statements that share one thing with a hazard, this many on either side of it are considered.
NEIGHBOURS = 8
MOST_TIES = 4
#: A hint counts this many lines from the hazard, and a cue this many after it.
HINT_REACH = 14
CUE_REACH = 6
REMOTE_WAYS = ("quantity", "term", "general", "brief", "document", "anywhere")
WAYS = ("sentence", "passage", "procedure", "section", "component", "downstream", *REMOTE_WAYS)
_BESIDE = frozenset({"section"})


def _keys(statement: Statement, way: str) -> list[Hashable]:
    """What another statement must have in common with this one, to be tied to it in this way."""
    file, passage = statement.place.file, statement.passage
    match way:
        case "sentence":
            return [(file, passage.line, statement.sentence)]
        case "passage" if passage.form == "label":
            return [(file, passage.block, passage.leads)]
        case "passage":
            return [
                (file, passage.block, text) for text in (passage.text, *passage.leads[:1] * (passage.form == "item"))
            ]
        case "procedure":
            return [(file, passage.procedure)]
        case "section":
            return [passage.section]
        case "downstream" if statement.component:
            return [statement.component]
        case "component" | "downstream":
            return list(statement.named)
        case "quantity":
            return list(statement.quantities)
        case "term":
            return [(file, term) for term in sorted(statement.terms)]
        case "general" | "document":
            return [file]
        case "brief":
            return [] if statement.in_long_document else [file]
    return [None]


def _shares(first: Iterable[Hashable], second: Iterable[Hashable]) -> bool:
    return not set(first).isdisjoint(second)


def _apart(first: Iterable[Hashable], second: Iterable[Hashable]) -> bool:
    """Whether both have members, and none in common."""
    mine, theirs = set(first), set(second)
    return bool(mine and theirs) and mine.isdisjoint(theirs)


def _order(statement: Statement) -> tuple[str, int]:
    return statement.place


class Ties:
    def __init__(self, statements: list[Statement], network: Network) -> None:
        self.statements, self.network = sorted(statements, key=_order), network
        self._given = [each for each in statements if each.is_given]
        self._of_kind: dict[str, list[Statement]] = {}
        self._indices: dict[tuple[str, str], dict[Hashable, list[Statement]]] = {}
        for statement in self.statements:
            self._of_kind.setdefault(statement.kind, []).append(statement)

    def _sharing(self, statement: Statement, kind: str, way: str) -> Iterator[Statement]:
        """The nearest statements of a kind that can be tied to this one in one way."""
        if (index := self._indices.get((kind, way))) is None:
            index = self._indices[kind, way] = {}
            for other in self._of_kind.get(kind, ()):
                for key in _keys(other, way) if way != "general" or other.is_general else ():
                    index.setdefault(key, []).append(other)
        keys = _keys(statement, way)
        if way == "downstream":
            keys = list(dict.fromkeys(end for start in statement.named[:3] for end in self.network.routes(start)))
        for key in keys:
            others = index.get(key, [])
            at = bisect_left(others, _order(statement), key=_order)
            yield from others[max(0, at - NEIGHBOURS) : at + NEIGHBOURS]

    def nearest(self, statement: Statement, kind: str, ways: frozenset[str]) -> list[Statement]:
        found = dict.fromkeys(other for other in self._given if other.kind == kind and _covers(other, statement))
        for way in filter(ways.__contains__, WAYS):
            fitting = [other for other in self._sharing(statement, kind, way) if _fits(statement, other, way, ways)]
            found.update(dict.fromkeys(sorted(fitting, key=lambda other: _distance(statement, other))))
        return list(found)

    def make(self) -> None:
        groups: dict[Statement, list[Statement]] = {}
        for statement in self.statements:
            if statement.stance == "says" and statement.frame.ties and not statement.is_hint:
                groups.setdefault(self._first(statement), []).append(statement)
        for members in groups.values():
            ties = members[0].frame.ties
            answers = [kind for kind in ties if frames()[kind].role == "safeguard"]
            for member, kind in product(members, [kind for kind in ties if kind not in answers]):
                member.ties += _fewest(each for each in self.nearest(member, kind, ties[kind]) if each.stance == "says")
            # A safeguard is often told where the harm would be done, and it guards a step however often that is told.
            tied = (each for member in members for each in member.ties)
            steps = dict.fromkeys(each for each in tied if each.frame.role == "step" and "section" in ties[each.kind])
            sentences = {member.sentence for member in members}
            for kind in answers:
                found = [each for member in members for each in self.nearest(member, kind, ties[kind])]
                beside = (each for step in steps for each in self._at_step(step, kind))
                if "same-check" in ties[kind]:
                    beside = (each for each in beside if not _is_by_another_check(members[0], each))
                found += [each for each in beside if each.sentence not in sentences]
                pooled = _fewest(_believed(members, found))
                for member in members:
                    member.ties += pooled

    def _at_step(self, step: Statement, kind: str) -> Iterator[Statement]:
        """The safeguards of a kind that go on from a step: a cue soon after it, or anything in its own paragraph."""
        for other in self.nearest(step, kind, _BESIDE):
            if other.stance == "suggests" or (other.stance == "says" and other.passage is step.passage):
                yield other

    def _first(self, statement: Statement) -> Statement:
        """The earliest statement that says the same of the same subject."""
        ways = {"passage", "section", "component", "quantity", "agreeing", "general"}
        if not statement.named and not statement.quantities:
            ways.add("document")
        earlier = (other for other in self.nearest(statement, statement.kind, frozenset(ways)) if other.first)
        same = (other.first for other in earlier if other.first and _is_same(statement, other, other.first))
        statement.first = next(same, statement)
        return statement.first


def _is_same(statement: Statement, other: Statement, first: Statement) -> bool:
    if _apart(statement.quantities, first.quantities):
        return False
    return statement.passage is other.passage or not _apart(statement.named, [*other.named, *first.named])


def _distance(statement: Statement, other: Statement) -> tuple[bool, int, tuple[str, int]]:
    return statement.place.file != other.place.file, abs(statement.place.line - other.place.line), _order(other)


def _covers(given: Statement, statement: Statement) -> bool:
    is_for_it = given.component in (None, *statement.named) and not _apart(given.quantities, statement.quantities)
    return is_for_it and given is not statement


def _fits(statement: Statement, other: Statement, way: str, ways: frozenset[str]) -> bool:
    if other is statement or other.is_given:
        return False
    if other.stance == "suggests":
        if statement.sentence < 0:  # a picture shows the hazard, and the text under it may answer
            return way == "component" and _is_beside(statement, other)
        return way == "section" and _follows(statement, other)
    if other.is_hint and (way in REMOTE_WAYS or not _is_beside(statement, other)):
        return False
    is_answer = other.frame.role == "safeguard"
    if is_answer and _is_about_something_else(statement, other):
        return False
    if is_answer and way == "downstream" and not _shares_a_topic(statement, other):
        return False
    if is_answer and way == "component" and not _shares_a_subject(statement, other):
        return False
    if is_answer and way == "brief" and not _is_about_the_same(statement, other):
        return False
    if "alike" in ways and way not in ("passage", "section") and not _is_alike(statement, other):
        return False
    if "same-check" in ways and _is_by_another_check(statement, other):
        return False
    goes_on = other.passage is statement.passage and other.refers_back
    if "agreeing" in ways and not goes_on and _apart(statement.quantities, other.quantities):
        return False
    if "own" in ways and way in ("quantity", "section") and len(other.named) > 1 and "OfBoth" not in other.traits:
        return not _apart(statement.named[:1], other.named)
    return way != "section" or not is_answer or _is_related(statement, other)


def _is_beside(statement: Statement, hint: Statement) -> bool:
    """Whether a hint stands a few lines on, or just before under the same heading. No clause answers itself."""
    is_own_clause = hint.sentence == statement.sentence and hint.clause == statement.clause
    ahead = hint.place.line - statement.place.line
    is_near = hint.place.file == statement.place.file and abs(ahead) <= HINT_REACH
    is_new_matter = hint.in_long_document and hint.passage.form == "prose" and hint.passage is not statement.passage
    if is_new_matter and not hint.refers_back and statement.sentence >= 0 and len(hint.terms & statement.terms) < 2:
        return False
    return is_near and not is_own_clause and (ahead > 0 or hint.passage.section is statement.passage.section)


def _follows(statement: Statement, cue: Statement) -> bool:
    """Whether a cue stands in a sentence soon after: in the same paragraph, or in text on the same subject."""
    if cue.sentence <= statement.sentence or not 0 <= cue.place.line - statement.place.line <= CUE_REACH:
        return False
    if cue.passage is statement.passage:
        return True
    if cue.in_long_document and cue.passage.form == "prose":
        return False  # there a new paragraph is a new matter
    is_on_subject = cue.refers_back or _shares(statement.named, cue.named) or _shares(statement.terms, cue.terms)
    return is_on_subject and (cue.passage.form == "prose" or cue.passage.form == statement.passage.form == "item")


def _is_about_something_else(statement: Statement, other: Statement) -> bool:
    """Whether it says "commissions are reconciled" where the hazard is about seats."""
    is_foreign = bool(other.patient) and other.patient not in statement.terms and not other.quantities
    return is_foreign and other.passage is not statement.passage and bool(statement.quantities)


def _is_by_another_check(statement: Statement, other: Statement) -> bool:
    if not statement.component or not other.component or other.passage is statement.passage:
        return False
    is_check = any(map(other.component.is_a, ("GUARD", "CHECK_NAME", "FILTER_NAME")))
    return is_check and statement.component not in other.named and other.component not in statement.named


def _is_about_the_same(statement: Statement, other: Statement) -> bool:
    return _shares(statement.named, other.named) or len(statement.terms & other.terms) > 1


def _is_alike(statement: Statement, other: Statement) -> bool:
    has_one_topic = _shares(statement.quantities, other.quantities) or _shares(statement.terms, other.terms)
    return has_one_topic and statement.place.file == other.place.file


def _shares_a_subject(statement: Statement, other: Statement) -> bool:
    """Whether one names the other's subject. That both name a third component says little."""
    if statement.sentence < 0 and other.component is None and not other.in_long_document:
        return True  # a picture is about all its boxes
    return statement.component in (None, *other.named) or other.component in statement.named


def _shares_a_topic(statement: Statement, other: Statement) -> bool:
    """Whether a safeguard further down the flow is for these very items: it names them, or neither names any."""
    return _shares(statement.quantities, other.quantities) or not (statement.quantities or other.quantities)


def _is_related(statement: Statement, other: Statement) -> bool:
    """Whether two statements under one heading speak of the same thing."""
    if other.passage is statement.passage or other.is_general:
        return True
    if (_shares(statement.quantities, other.quantities) and not other.is_hint) or _shares(statement.named, other.named):
        return True
    if other.passage.form != "prose" and _apart(statement.named, other.named):
        return False  # the items of a list and the rows of a table each have their own subject
    return other.refers_back or _shares(statement.terms, other.terms)


def _believed(members: list[Statement], found: list[Statement]) -> list[Statement]:
    """Where a safeguard is denied or put off right beside the hazard, no hint and no vague word outweighs that."""
    sections = {member.passage.section for member in members}
    if any(other.stance == "plans" and len(other.terms & member.terms) > 1 for other in found for member in members):
        # What is still to be built for this very step is not what is described for another.
        own = [member.passage for member in members]
        found = [other for other in found if other.is_gap or other.is_given or other.passage in own]
    if not any(other.is_gap and other.passage.section in sections for other in found):
        return found
    quantities = {quantity for member in members for quantity in member.quantities}
    plain = (other for other in found if not other.is_hint)
    return [
        other
        for other in plain
        if other.is_given or other.passage.section in sections or _shares(quantities, other.quantities)
    ]


def _fewest(found: Iterable[Statement]) -> list[Statement]:
    """The nearest few of each stance and set of traits, which is all that a rule can tell apart."""
    alike: dict[Hashable, list[Statement]] = {}
    for other in dict.fromkeys(found):
        alike.setdefault((other.stance, frozenset(other.traits)), []).append(other)
    return [other for others in alike.values() for other in others[:MOST_TIES]]
