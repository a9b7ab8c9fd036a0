"""From signs to steps: which signs tell of one step, which guards bear on it, and whether it is only a question."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from graphlens.documents.flows import Network
from graphlens.documents.signs import Role, Sign, Strength, table
from graphlens.documents.vocabulary import GUARDS, Covers, Guard, Step

#: A guard in the step's section, and no more lines away than this, is taken to be about it.
NEARBY = 12
#: Outside plain prose, an admission makes a finding of a faint sign only from as near as this.
ADJOINING = 3
#: How many signs of one step are weighed, and how many of them are cited.
MOST_SIGNS, MOST_CITED = 20, 5
#: How many guards of one kind in other documents are weighed.
MOST_ELSEWHERE = 20
MOST_PARTS = 5
_ELSEWHERE = 1_000_000
_ASKING = "The document touches on this step without describing it, so this is a question and no finding."


@dataclass(frozen=True, slots=True)
class Manner:
    """How a document is written. Among hundreds of fragments some fit a pattern by chance, as prose seldom does."""

    #: It is short, or in whole sentences with little code.
    is_plain: bool
    #: It is short enough for all that it says of one kind of step to be about one step.
    is_short: bool
    moves_money: bool
    sentences: int = 0


class Weighed(NamedTuple):
    step: Step
    #: How likely it is to be worth a question.
    weight: float


class _Bearing(NamedTuple):
    """A guard, how it stands to a step, and how many lines part them."""

    guard: Sign
    covers: Covers
    distance: int


class Signs:
    """The signs of all documents, since a guard counts wherever it is described."""

    def __init__(self, signs: Iterable[Sign]) -> None:
        self._by_kind: dict[tuple[str, Role], dict[str, list[Sign]]] = {}
        for sign in signs:
            self._by_kind.setdefault((sign.kind, sign.role), {}).setdefault(sign.file, []).append(sign)

    def within(self, file: str, kind: str, role: Role) -> list[Sign]:
        return self._by_kind.get((kind, role), {}).get(file, [])

    def guards(self, file: str, kind: str) -> list[Sign]:
        """All that a document says of a kind of guard, and some of what the others describe."""
        roles: tuple[Role, ...] = ("guard", "absent", "planned")
        others = (signs for name, signs in self._by_kind.get((kind, "guard"), {}).items() if name != file)
        told = (sign for signs in others for sign in signs if sign.strength >= Strength.TOLD)
        return [*(sign for role in roles for sign in self.within(file, kind, role)), *islice(told, MOST_ELSEWHERE)]


def weigh(file: str, signs: Signs, network: Network, manner: Manner) -> list[Weighed]:
    """A document's steps: those that are guarded, the findings, and all that could be asked about."""
    weighed = []
    for kind in GUARDS:
        for group in _groups(signs.within(file, kind, "step"), table()[kind].topics):
            weighing = _Weighing(group, signs, manner)
            weighed.append(weighing.step(network))
            # A long document may tell of a second step of this kind in another place.
            if not manner.is_plain and (rest := weighing.uncited()):
                step, weight = _Weighing(rest, signs, manner).step(network)
                weighed.append(Weighed(replace(step, stated=False, doubt=_ASKING), weight - Strength.TOLD))
    return weighed


def promises(file: str, signs: Signs) -> list[Guard]:
    """The guards that a document says it has."""
    kinds = dict.fromkeys(kind for guards in GUARDS.values() for kind in guards)
    said = (
        sign for kind in kinds for sign in [*signs.within(file, kind, "guard"), *signs.within(file, kind, "promise")]
    )
    told = (sign for sign in said if sign.strength >= Strength.TOLD)
    return list(
        dict.fromkeys(Guard(sign.kind, sign.cite, parts=tuple(each.name for each in sign.named)) for sign in told)
    )


def is_question(step: Step) -> bool:
    covers = {guard.covers for guard in step.guards if guard.kind != "total_cap"}
    return "this" not in covers and (not step.stated or "unsure" in covers)


def _distance(one: Sign, other: Sign) -> int:
    return abs(one.cite.line - other.cite.line) if one.file == other.file else _ELSEWHERE


def _is_near(one: Sign, other: Sign) -> bool:
    is_beside = one.passage.section is other.passage.section and _distance(one, other) <= NEARBY
    return is_beside or one.passage is other.passage


def _stands_alone(sign: Sign) -> bool:
    """Whether it is a row, a label or a titled item, which says nothing of those around it unless they are numbered."""
    passage = sign.passage
    return passage.step is None and (passage.form in ("row", "label") or bool(passage.term and passage.form == "item"))


def _goes_with(sign: Sign, guard: Sign) -> bool:
    """Whether a guard stands in the sign's paragraph, list or sequence of messages."""
    in_block = sign.file == guard.file and sign.passage.block == guard.passage.block and _is_near(sign, guard)
    return sign.passage is guard.passage or (in_block and not _stands_alone(guard))


def _kinship(sign: Sign, guard: Sign) -> int:
    """How many words a guard shares with a sign. A component, or a subject that could be anything, is worth two."""
    shares_part = not set(guard.named).isdisjoint(sign.named)
    if _stands_alone(guard) and sign.passage.block == guard.passage.block:
        return 2 if shares_part and (guard.strength > Strength.HINTED or not guard.passage.cells) else 0
    return len(guard.terms & sign.terms) + (2 if shares_part or guard.is_general else 0)


def _certain(guard: Sign) -> Covers:
    """The standing of a guard that is about this very step."""
    if guard.role == "guard":
        return "this" if guard.strength >= Strength.TOLD else "unsure"
    return "planned" if guard.role == "planned" else "absent"


def _topic(sign: Sign, topics: tuple[str, ...]) -> str:
    return next((topic for topic in sign.topics if topic in topics), "")


def _groups(signs: list[Sign], topics: tuple[str, ...]) -> list[list[Sign]]:
    """The signs of each topic, best first. One with no topic goes with the nearest that has one."""
    signs = [sign for sign in signs if "NOTICE" not in sign.topics or "POSTING" in topics]
    ranked = sorted(signs, key=lambda sign: (-sign.strength, -sign.support, not sign.is_whole, not sign.named))
    anchors = [sign for sign in ranked if _topic(sign, topics)][:MOST_SIGNS]
    groups: dict[str, list[Sign]] = {}
    for sign in ranked:
        nearest = min(anchors, key=lambda anchor: _distance(anchor, sign), default=sign)
        groups.setdefault(_topic(sign, topics) or _topic(nearest, topics), []).append(sign)
    return [group[:MOST_SIGNS] for group in groups.values()]


class _Weighing:
    """The signs of one step, set against the guards."""

    def __init__(self, group: list[Sign], signs: Signs, manner: Manner) -> None:
        first = self.first = group[0]
        self.entry, self.manner = table()[first.kind], manner
        self.topics = {topic for sign in group if (topic := _topic(sign, self.entry.topics))}
        self.sufferer = self._sufferer(first, signs.within(first.file, first.kind, "suffers"))
        self.own_words = {sign.cite.quote for sign in (first, self.sufferer) if sign}
        self._set_against([guard for kind in GUARDS[first.kind] for guard in signs.guards(first.file, kind)], group)

    def _set_against(self, guards: list[Sign], group: list[Sign]) -> None:
        first, manner = self.first, self.manner
        bearings = {sign: list(self._bearings(sign, guards)) for sign in group}
        unguarded = [sign for sign in group if not any(map(_settles, bearings[sign]))]
        # Plain prose tells of a step once. Elsewhere two mentions of one topic may well be two steps.
        as_strong = [sign for sign in group if sign.strength == first.strength] if manner.is_short else [first]
        self.is_guarded = not unguarded or (manner.is_plain and any(sign not in unguarded for sign in as_strong))
        self.group = group if self.is_guarded else unguarded
        self.first = self.group[0]
        self.cited = [self.first]
        # In a long document, a guard that stands by a faint sign says little of a strong one.
        peers = [sign for sign in group if sign.strength >= min(self.first.strength, Strength.LOOSE) or manner.is_short]
        self.bearings = sorted((each for sign in peers for each in bearings[sign]), key=lambda each: each.distance)

    def _bearings(self, sign: Sign, guards: list[Sign]) -> Iterator[_Bearing]:
        for guard in guards:
            if covers := self._covers(sign, guard):
                yield _Bearing(guard, covers, _distance(sign, guard))

    def _is_off_topic(self, guard: Sign) -> bool:
        own = {topic for topic in guard.topics if topic in (*self.entry.topics, "NOTICE")}
        return bool(own) and own.isdisjoint(self.topics) and (bool(self.topics) or "NOTICE" in own)

    def _covers(self, sign: Sign, guard: Sign) -> Covers | None:
        if guard.is_given:
            return "this" if not self._is_off_topic(guard) and set(guard.named) <= set(sign.named) else None
        if guard.strength == Strength.LOOSE and sign.kind == "startup_sync":
            return None  # a reconciliation with no word on its timing may be this very one
        is_beside = self._is_beside(sign, guard)
        if guard.strength == Strength.HINTED:
            return "unsure" if is_beside and self._adds_something(sign, guard) else None
        if is_beside or table()[guard.kind].reach == "system":
            return _certain(guard)
        return None if table()[guard.kind].reach == "step" else self._far_covers(sign, guard)

    def _adds_something(self, sign: Sign, hint: Sign) -> bool:
        """Whether a hint goes on from the step. The step's own words do only where they put a condition on it."""
        if hint.cite.quote in self.own_words:
            return hint.is_qualified
        return not any(hint.cite.line < each.cite.line and _goes_with(each, hint) for each in (sign, self.first))

    def _is_beside(self, sign: Sign, guard: Sign) -> bool:
        """Whether a guard goes with the step or with what suffers, or stands near and speaks of the same things."""
        if sign.passage is guard.passage:
            return True
        anchors = [sign]
        if self.sufferer and self.sufferer.strength < Strength.TOLD and self.manner.is_short:
            anchors.append(self.sufferer)
        if any(_goes_with(anchor, guard) for anchor in anchors):
            return self.manner.is_short or not self._is_off_topic(guard)
        is_later = guard.cite.line > sign.cite.line or guard.strength > Strength.HINTED
        return (
            is_later
            and not self._is_off_topic(guard)
            and any(_is_near(anchor, guard) and _kinship(anchor, guard) > 0 for anchor in anchors)
        )

    def _far_covers(self, sign: Sign, guard: Sign) -> Covers | None:
        """How a guard that is described somewhere else stands to a step."""
        if self._is_off_topic(guard):
            return "other" if guard.role == "guard" else None
        if guard.named and guard.named[0] in sign.named[:2] and (self.manner.is_plain or guard.role != "guard"):
            return _certain(guard)
        is_related = _kinship(sign, guard) > 1 or not self.topics.isdisjoint(guard.topics)
        if guard.role != "guard":
            return _certain(guard) if is_related else None
        return "unsure" if is_related or not self.manner.is_plain else "other"

    def _sufferer(self, first: Sign, candidates: list[Sign]) -> Sign | None:
        """The line that is wrong if the step goes wrong: one close by, or else a claim, or one of the same topic."""
        if first.kind == "twin_resolver":
            candidates = [each for each in candidates if _is_another_speaker(first, each)]
        elif first.kind in ("rule_clash", "dropped_items"):
            candidates = [each for each in candidates if each.cite != first.cite]

        def is_alike(sign: Sign) -> bool:
            return not self.topics.isdisjoint(sign.topics)

        def remoteness(sign: Sign) -> tuple[bool, bool, bool, bool, int]:
            is_claim, is_later = sign.strength >= Strength.TOLD, sign.cite.line > first.cite.line
            return not _is_near(first, sign), not is_claim, not is_alike(sign), not is_later, _distance(first, sign)

        if not self.entry.needs_sufferer:
            candidates = [
                each for each in candidates if each.strength >= Strength.TOLD or _is_near(first, each) or is_alike(each)
            ]
        return min(candidates, key=remoteness, default=None)

    def _guards(self) -> list[Guard]:
        """The nearest guard of each kind and standing. An admission that is nearer than a guard outweighs it."""
        gap = next((each.distance for each in self.bearings if each.covers in ("absent", "planned")), None)
        found: dict[tuple[Covers, bool], Guard] = {}
        for guard, covers, distance in self.bearings:
            is_partial = guard.kind == "total_cap"
            if covers == "this" and not self.is_guarded and not is_partial:
                covers = "unsure"
            if covers == "unsure" and gap is not None and (gap < distance or guard.strength == Strength.HINTED):
                covers = "other"
            if (covers == "this" or not is_partial) and (covers != "other" or guard.strength >= Strength.TOLD):
                found.setdefault((covers, is_partial), Guard(guard.kind, guard.cite, covers, file=guard.file))
        return list(found.values())

    def _is_stated(self) -> bool:
        """Whether the document shows the step, admits that it lacks its guard, or tells of it in plain words."""
        strength = self.first.strength
        if self.entry.needs_sufferer and not self.sufferer and strength < Strength.SHOWN:
            return False
        least = Strength.LOOSE if self.manner.is_plain else Strength.TOLD
        reach = NEARBY if self.manner.is_plain else ADJOINING
        is_admitted = any(each.covers in ("absent", "planned") and each.distance <= reach for each in self.bearings)
        return strength >= (least - 1 if is_admitted else least)

    def step(self, network: Network) -> Weighed:
        first, guards = self.first, self._guards()
        covers = {guard.covers for guard in guards if guard.kind != "total_cap"}
        is_admitted = not covers.isdisjoint(("absent", "planned"))
        stated = self._is_stated()
        peers = [sign for sign in self.group[1:] if not stated or sign.strength >= min(first.strength, Strength.LOOSE)]
        self.cited = [first, *_spread(first, peers)]
        suffers = self.sufferer.cite if self.sufferer else None if first.kind == "shared_use" else first.cite
        is_money = self.manner.moves_money and self.topics != {"POSTING"}
        step = Step(
            first.kind,
            first.cite,
            self._parts(network),
            suffers,
            "money" if is_money else "work",
            stated,
            tuple(guards),
            tuple(sign.cite for sign in self.cited[1:]),
            "" if stated else _ASKING,
        )
        weight = first.strength + min(len(self.group), MOST_CITED) / MOST_CITED
        weight += (1 if is_admitted else 0) - (1 if "unsure" in covers else 0)
        return Weighed(step, weight - (1 if self.entry.needs_sufferer and not self.sufferer else 0))

    def uncited(self) -> list[Sign]:
        """The signs that stand apart from all that the step cites."""
        return [sign for sign in self.group if not any(_goes_with(each, sign) or each is sign for each in self.cited)]

    def _parts(self, network: Network) -> tuple[str, ...]:
        """Those that the step and its sufferer name and, where they are few, their neighbours."""
        signs = [self.first, *filter(None, [self.sufferer]), *self.cited[1:]]
        named = list(dict.fromkeys(each for sign in signs for each in sign.named[:3]))
        if self.first.named or len(named) < 2:
            for beside in (network.leaving, network.entering):
                others = (each for centre in named[:1] for each in beside.get(centre, ()) if not each.is_a("BYSTANDER"))
                named += [each for each in islice(others, 2) if each not in named]
        return tuple(each.name for each in named[:MOST_PARTS])


def _settles(bearing: _Bearing) -> bool:
    return bearing.covers == "this" and bearing.guard.kind != "total_cap"


def _is_another_speaker(one: Sign, other: Sign) -> bool:
    if one.named and other.named:
        return one.named[0] is not other.named[0] or (one.cite == other.cite and len(one.named) > 1)
    return one.passage is not other.passage or one.cite != other.cite


def _spread(first: Sign, others: list[Sign]) -> list[Sign]:
    """A few further signs to cite, one from each paragraph, list or diagram before a second from any."""
    seen = {first.passage.block}
    leading: list[Sign] = []
    rest: list[Sign] = []
    for sign in others:
        (rest if sign.passage.block in seen else leading).append(sign)
        seen.add(sign.passage.block)
    return [*leading, *rest][: MOST_CITED - 1]
