"""Reading a walk: where the ending stopped being visible, and whether anything verified it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from graphlens.graph.store import Node, Term
from graphlens.source.facts.citing import Facts, callee_of, caller_of
from graphlens.source.facts.program import replies_in
from graphlens.source.flow.events import Catch, Check, Exit, Guard, Invoke, Outside, Visit, Write
from graphlens.source.flow.values import SIGN, TOLD, Cell, Sources
from graphlens.source.flow.walks import Ending, Level


class Silence(NamedTuple):
    #: Handler, Timer, DroppedValue or NoWait.
    how: str
    level: Level
    catch: Catch | None

    @property
    def place(self) -> tuple[str, int]:
        return (self.catch or self.level.entry).site.place


def spot(visit: Visit) -> tuple[object, ...]:
    """Tells a visit from others, and is the same under every ending."""
    return visit.top.pc, visit.event.site, getattr(visit.event, "cell", None) and visit.event.cell.name  # type: ignore[attr-defined]


class Trace:
    """One level under one ending, set against success."""

    def __init__(self, facts: Facts, level: Level, ending: Ending, successes: list[Ending]) -> None:
        self.facts = facts
        self.level = level
        self.ending = ending
        self.successes = successes
        self.visits = level.visits(ending)

    def below(self) -> Trace | None:
        return Trace(self.facts, self.level.below, self.ending, self.successes) if self.level.below else None

    @cached_property
    def usual(self) -> dict[tuple[object, ...], Visit]:
        """What happens here after a success."""
        found = (visit for ending in self.successes for visit in self.level.visits(ending))
        return {spot(visit): visit for visit in found if isinstance(visit.event, Write | Outside)}

    def is_usual(self, visit: Visit) -> bool:
        """Whether success leads here as well, and, for a write, with the same claim."""
        other = self.usual.get(spot(visit))
        if other and isinstance(visit.event, Write) and isinstance(other.event, Write):
            claims = (self.facts.mirrors.claim(event) for event in (visit.event, other.event))
            return len({claim and claim.says for claim in claims}) == 1
        return other is not None

    @cached_property
    def recorded(self) -> frozenset[Cell]:
        """The cells whose content shows the ending, here or below."""
        found: set[Cell] = set()
        for level in self.level.chain():
            ours, theirs = (_writes(level, ending) for ending in (self.ending, self.successes[0]))
            found.update(cell for cell, *_ in ours ^ theirs)
            found.update(cell for cell, _, is_told, _ in ours if is_told)
        return frozenset(cell for cell in found if cell.owner is not None)

    def verifies(self, guard: Guard) -> bool:
        """Whether a test could go either way on what the venue said, or on what was noted of it."""
        if guard.decided:
            return False
        sources = guard.value.sources
        if SIGN in sources:
            return True
        is_later = guard.frame.scratch or guard.kind == "passed"
        return is_later and not sources.isdisjoint(self.recorded)

    def is_verified(self, visit: Visit) -> bool:
        if any(map(self.verifies, visit.guards)):
            return True
        surveyed = [call.callee for call in visit.through if not call.callee.scratch]
        if not surveyed:
            return False
        inner = (guard for guard in visit.guards if not guard.frame.scratch and guard.frame is not self.level.entry.frame)
        return any(self.confirms(guard.value.sources) or not guard.value.sources.isdisjoint(self.recorded) for guard in inner)

    def confirms(self, sources: Sources) -> bool:
        return any(reply.call in self.later_reads for reply in replies_in(sources, *self.level.walk.confirmed_by))

    @cached_property
    def later_reads(self) -> set[Outside]:
        calls = (visit.event for visit in self.visits if isinstance(visit.event, Outside))
        return {call for call in calls if call.operation.subject in self.level.walk.confirmed_by or call.kind == "confirm"}

    def is_resync(self, visit: Visit) -> bool:
        """Whether it is part of a function that reads the truth afresh."""
        confirming = self.level.walk.confirmed_by
        return any(not call.callee.scratch and not call.callee.does.isdisjoint(confirming) and call.callee.does.isdisjoint(("submit", "cancel", "transfer")) for call in visit.through)

    @cached_property
    def halts(self) -> bool:
        """Whether this ending, unlike success, stops trading or is noted as doubt."""
        for visit in self.visits:
            event = visit.event
            claim = self.facts.mirrors.claim(event) if isinstance(event, Write) else None
            if claim and claim.says in ("halt", "doubt") and not self.is_usual(visit):
                return True
            if isinstance(event, Exit) and any(SIGN in guard.value.sources for guard in visit.guards):
                return True
        return False

    @cached_property
    def silence(self) -> Silence:
        """The highest place at which the ending could still be told from success."""
        level = self.level
        while level.below and not level.below.tells(self.ending):
            level = level.below
        catches = level.catches(self.ending)
        timer = next((catch for each in level.chain() for catch in each.catches(self.ending) if catch.how == "timer"), None)
        if timer:
            return Silence("Timer", level, timer)
        arrives_raised = level.below.raises(self.ending) if level.below else bool(self.ending.script and self.ending.script.classes)
        if catches:
            return Silence("Handler", level, next((each for each in reversed(catches) if each.how == "handler"), catches[-1]))
        if level.entry.frame.routine.module is None and level.below:  # the prelude only passes results on
            return Trace(self.facts, level.below, self.ending, self.successes).silence
        return Silence("NoWait" if arrives_raised else "DroppedValue", level, None)

    def cite_silence(self, *first: Node) -> Node | None:
        facts, silence, ending = self.facts, self.silence, self.ending
        entry = silence.level.entry
        steps = list(first)
        if silence.how == "NoWait":
            steps.append(facts.site(entry.site, f"{caller_of(entry)} does not wait for {callee_of(entry)}"))
        elif silence.how == "DroppedValue":
            frame = silence.level.frame(ending)
            tests = [event for event in (frame.events if frame else ()) if isinstance(event, Check) and SIGN in event.guard.value.sources]
            verb = "goes on whatever" if tests else "does not test what"
            steps.append(facts.site(entry.site, f"{caller_of(entry)} {verb} {callee_of(entry)} returns"))
            steps += [facts.site(test.site, "this test lets it through") for test in tests[:2] if test.site != entry.site]
        catches = [catch for level in reversed(silence.level.chain()) for catch in reversed(level.catches(ending))]
        catches = [*([silence.catch] if silence.catch else []), *catches]
        for catch in list({catch.site.place: catch for catch in reversed(catches)}.values())[::-1][:3]:
            if catch is silence.catch or (catch.how != "finally" and self._absorbs(catch)):
                steps.append(facts.site(catch.site, _CATCHES[catch.how].format(caller_of(catch))))
        return facts.trail(steps)

    def _absorbs(self, catch: Catch) -> bool:
        level = next(each for each in self.level.chain() if catch in each.catches(self.ending))
        return not level.raises(self.ending)

    def cite_route(self, visit: Visit | None = None) -> Node | None:
        """The calls from the silence up to this level, and down again to the visit."""
        chain = self.level.chain()
        above = [level.entry for level in chain[chain.index(self.silence.level) + 1 :]]
        return self.facts.route([*above, *(visit.through if visit else ())])

    def state(self, origin: Outside, kind: str, impact: Node, visit: Visit | None, *first: Node, **more: object) -> Node:
        facts, entry = self.facts, self.silence.level.entry
        guessed = origin.guessed or any(
            isinstance(event, Invoke) and event.guessed
            for event in (*(level.entry for level in self.level.chain()), *(visit.through if visit else ()))
        )
        return facts.state(
            kind,
            after=facts.call(origin),
            ending=Term(self.ending.name.title()),
            failure=self.ending.text,
            guessedEnding=self.ending.guessed,
            hiddenBy=Term(self.silence.how),
            silence=(silence := self.cite_silence(*first)),
            fault="{}:{}".format(*facts.graph.place(silence or "") or self.silence.place),
            callee=callee_of(entry),
            via=self.cite_route(visit),
            impact=impact,
            linkedByName=guessed,
            **more,  # type: ignore[arg-type]
        )


_CATCHES = {
    "handler": "the handler in {} absorbs the failure",
    "finally": "the finally block in {} runs whether or not it failed",
    "timer": "{} stops waiting, and the request runs on",
}


def _writes(level: Level, ending: Ending) -> set[tuple[Cell, object, bool, object]]:
    return {
        (event.cell, event.site, TOLD in event.value.sources, event.value.atoms[0] if SIGN in event.value.sources and TOLD not in event.value.sources and isinstance(event.value.atoms[0], str | int | None) else "")
        for visit in level.visits(ending)
        if isinstance(event := visit.event, Write)
    }
