"""What is written or sent when a read fails, comes back empty too early, or lacks a field."""

from __future__ import annotations

from graphlens.graph.store import Node, Term, Values
from graphlens.source.facts import endings
from graphlens.source.facts.checks import Comparison, call_behind, gates, is_diffuse, is_guardian
from graphlens.source.facts.citing import Facts, callee_of
from graphlens.source.facts.liveness import recurs_unprompted
from graphlens.source.facts.mirrors import Claim, written_sources
from graphlens.source.facts.program import ACCOUNT, TRADES, acts_before, cells_in, guard_sources, is_call, steps_of
from graphlens.source.facts.tracing import Trace, spot
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Event, Guard, Invoke, Outside, Visit, Write
from graphlens.source.flow.machine import Walk
from graphlens.source.flow.promises import as_promise
from graphlens.source.flow.values import (
    INVENTED,
    MADE_UP,
    SIGN,
    TOLD,
    Opaque,
    Site,
    Sources,
    Value,
    deep_sources,
    flag_of,
    marks,
    parts,
)
from graphlens.source.flow.walks import Ending, climb, in_turn
from graphlens.source.words import means

#: The reads that can take the place of one that failed, by its subject.
_ALTERNATIVES = {"order": ACCOUNT, "fills": ACCOUNT, "orders": {"order", "orders"}, "price": {"price", "book"}}
_MODELLED = ("position", "order", "balance", "payment")


def state_absences(facts: Facts) -> None:
    program, consulted = facts.program, _consulted(facts)
    studies = [
        (read, failures_of(read) + [endings.empty(read)] * _is_straight_after_effect(facts, read))
        for read in program.calls("read")
        if read.site in consulted and read.operation.subject != "time"
    ]
    defaulted = (
        atom for mark in program.machine.defaults for atom in mark.operands[0].atoms if isinstance(atom, Opaque)
    )
    for call, name in dict.fromkeys((field.call, field.name) for field in defaulted):
        if call and call.site in consulted and call in call.frame.events and _is_vital(call, name):
            studies.append((call, [endings.lacking(call, name)]))
    for call, ways in in_turn(program.machine, studies):
        follow(facts, call, ways)


def _consulted(facts: Facts) -> set[Site]:
    """The calls whose replies reach a trade or a mirror when all goes well. No other's absence can matter."""
    trades = facts.program.trades
    sources = set().union(*(tested for _, _, tested in trades), *(facts.request(call).sources for call, _, _ in trades))
    for write, _ in facts.mirrors.claims(*_MODELLED, ""):
        sources.update(written_sources(write), *(guard_sources(path) for path in facts.program.paths(write)[:3]))
    return {source.call.site for source in sources if isinstance(source, Opaque) and source.call}


def _is_vital(call: Outside, field: str) -> bool:
    """`x || 0` is everywhere. It matters for a filled size, and for a price."""
    is_of_order = call.is_effect or call.operation.subject == "order"
    if means(field, "reply.price"):
        return call.kind == "submit" or call.operation.subject in ("price", "market")
    return is_of_order and means(field, "reply.filled") and not means(field, "state.incidental")


def failures_of(read: Outside) -> list[Ending]:
    """For a read, one ending of each sort is enough."""
    found: dict[tuple[bool, bool], Ending] = {}
    for ending in (each for each in endings.failures(read) if not each.guessed):
        found.setdefault((endings.is_raised(ending), endings.is_raised(ending) and ending.name == "ambiguous"), ending)
    return list(found.values())


def _is_straight_after_effect(facts: Facts, read: Outside) -> bool:
    paths = facts.program.paths(read)[:8] if read.operation.subject in ("fills", "position") else []
    for step in (step for path in paths for step in _in_one_go(path)[-3:] if step.instruction.loop is None):
        last = next((each for each in reversed(acts_before(step)) if isinstance(each.event, Outside)), None)
        if (
            last
            and len(last.through) < 3
            and is_call(last.event, "submit", *["cancel"] * (read.operation.subject == "fills"))
        ):
            between = step.frame.routine.code.instructions[last.top.pc : step.pc]
            if not any(each.do is Do.CALL and means(last_name(each.expr), "call.sleep") for each in between):
                return True
    return False


def _in_one_go(path: Visit) -> list[Event]:
    """The steps since the last timer or callback, which runs at a time of its own."""
    spawns = [position for position, call in enumerate(path.through, 1) if call.how == "spawn"]
    return steps_of(Visit(path.event, path.through[max(spawns, default=0) :]))


def follow(facts: Facts, read: Outside, ways: list[Ending]) -> None:
    subject = "order" if read.is_effect else read.operation.subject
    walk, done = Walk(frozenset(_ALTERNATIVES.get(subject, {subject or "nothing"})), invents=True), endings.done(read)
    for level, alive in climb(facts.program.machine, walk, read, done, ways, patience=0):
        for ending in list(alive):
            if not _Absence(Trace(facts, level, ending, [done]), read).state():
                alive.remove(ending)


def _asked_for(facts: Facts, submit: Visit) -> Sources:
    """The size of an order, also as it was handed to a wrapper whose frame many calls share."""
    given = (part for call in submit.through[:1] for each in call.arguments.values() for part in parts(each, depth=1))
    return facts.request(submit.event).size.union(
        *(part.sources for name, part in given if means(name, "request.size"))
    )


def _sizes(write: Event) -> Sources:
    assert isinstance(write, Write)
    fields = parts(write.value, depth=1)[1:]
    return deep_sources(*([part for name, part in fields if means(name, "request.size")] or [write.value]))


class _Absence:
    """What one function does without the answer."""

    def __init__(self, trace: Trace, read: Outside) -> None:
        self.trace = trace
        self.facts = trace.facts
        self.read = read

    def state(self) -> bool:
        """Gives whether the function goes on without it."""
        trace = self.trace
        if trace.visits and trace.halts:
            return False
        for visit in trace.visits:
            claim = self.facts.mirrors.claim(visit.event)
            if (claim or is_call(visit.event, *TRADES)) and not self._is_answered(visit):
                misled = frozenset().union(*(guard.value.sources for guard in self._misleading(visit)))
                if claim:
                    self._write(visit, claim, misled)
                else:
                    self._trade(visit, misled)
        self._skipped_load()
        return True

    def _is_answered(self, visit: Visit) -> bool:
        """Whether another read decides it, or it is done for each of things that are not there."""
        loops = (guard for guard in visit.guards if guard.kind == "loop" and guard.holds)
        if self.read.operation.subject != "price" and any(INVENTED in guard.value.sources for guard in loops):
            return True
        tests = (guard.value.sources for guard in visit.guards if not guard.decided)
        return any(TOLD in sources and INVENTED not in sources for sources in tests)

    def _misleading(self, visit: Visit) -> list[Guard]:
        """A test that a true answer is sure to pass as well has misled nobody."""
        misleading = list(filter(self._misleads, visit.guards))
        usual = self.trace.usual.get(spot(visit)) if misleading else None
        sure = {(guard.site, guard.pc, guard.holds) for guard in usual.guards if guard.decided} if usual else set()
        return [each for each in misleading if (each.site, each.pc, each.holds) not in sure]

    def _misleads(self, guard: Guard) -> bool:
        """A made-up price may only have tilted a test. What the account holds is what a test is there to ask."""
        sources, ending = guard.value.sources, self.trace.ending.name
        if guard.decided or INVENTED not in sources:
            return INVENTED in sources or (ending == "empty" and guard.decided and SIGN in sources)
        is_slight = ending == "lacking" or self.read.operation.subject in ("price", "book", "market")
        return not is_slight or not self.facts.program.machine.randoms.isdisjoint(sources)

    def _rests_on_answer(self, visit: Visit) -> bool:
        """Whether the answer decides it, or goes into it, when there is one."""
        usual = self.trace.usual.get(spot(visit))
        if usual is None:
            return True
        event = usual.event
        used = deep_sources(event.value) if isinstance(event, Write) else self.facts.request(event).sources
        return TOLD in used or any(TOLD in guard.value.sources and not guard.decided for guard in usual.guards)

    def _write(self, visit: Visit, claim: Claim, misled: Sources) -> None:
        write, subject = visit.event, self.read.operation.subject
        assert isinstance(write, Write)
        is_status = claim.says in ("cancelled", "filled", "rejected")
        if claim.says in ("doubt", "halt") or self.trace.is_resync(visit) or write.cell.owner is None:
            return
        if claim.quantity not in _MODELLED and not (is_status and claim.quantity != "price"):
            return
        fields = [(name, part) for name, part in parts(write.value, depth=1)]
        amounts = [part for name, part in fields[1:] if means(name, "request.size", "reply.filled", "reply.price")]
        made_up = next((part.sources for part in amounts or [write.value] if self._is_made_up(part)), None)
        carried = made_up if subject in ACCOUNT or self.read.is_effect else None
        if carried is None and self._assumes_a_fill(visit, claim):
            carried = MADE_UP
        is_decided = bool(misled) and (is_status or claim.says == "gone") and subject in (*ACCOUNT, "price", "market")
        if (carried or is_decided) and self._rests_on_answer(visit):
            impact = self.facts.impact(visit, claim, " from the made-up value" if carried else " on the strength of it")
            self._absence(
                visit, impact, carried or misled, reaches=Term("Mirror"), mirror=self.facts.mirror(claim.mirror)
            )

    def _assumes_a_fill(self, visit: Visit, claim: Claim) -> bool:
        """Whether the size that was asked for is booked where the read was to give the size that filled."""
        trace, usual = self.trace, self.trace.usual.get(spot(visit))
        is_booked = claim.quantity == "position" and claim.says in ("booked", "adjusted")
        if not (usual and is_booked and self.read.operation.subject in ("order", "fills")):
            return False
        ours, theirs = (_sizes(each.event) for each in (visit, usual))
        earlier = (each for level in trace.level.chain() for each in acts_before(level.entry))
        asked = (_asked_for(self.facts, each) for each in earlier if is_call(each.event, "submit"))
        return TOLD in theirs and TOLD not in ours and any(not ours.isdisjoint(size) for size in asked)

    def _is_made_up(self, value: Value) -> bool:
        if self.trace.ending.name == "empty":
            return SIGN in value.sources and (INVENTED in value.sources or value.atoms == (0,))
        return INVENTED in value.sources and TOLD not in value.sources

    def _trade(self, visit: Visit, misled: Sources) -> None:
        facts, effect = self.facts, visit.event
        assert isinstance(effect, Outside)
        request, usual = facts.request(effect), self.trace.usual.get(spot(visit))
        terms = deep_sources(*request.values("request.size"), *request.values("request.price"))
        is_sized = INVENTED in terms
        if any(value.atoms == (0,) for value in request.values("request.size")) or not self._rests_on_answer(visit):
            return
        opens = effect.kind == "transfer" or not request.is_exit(visit.through)
        can_fail_open = usual and opens and not is_sized and self.trace.ending.name not in ("lacking", "empty")
        passed = (
            [check for check in gates(facts, usual) if TOLD in check.sources and self._feeds(check)]
            if usual and can_fail_open
            else []
        )
        if passed and usual and (self._is_noted(visit) or self._drops_the_item(usual)):
            passed = []
        # It is the made-up value that is the story, unless the check itself makes it up.
        if misled and self.read.operation.subject and not self._answers_yes():
            passed = [check for check in passed if is_guardian(facts, check.site.routine)]
        is_known = bool(self.read.operation.subject) or self.read.is_effect
        if not (passed or (is_known and (is_sized or misled))):
            return
        how = (
            "with a size or price that rests on it" if is_sized else "on the strength of it" if misled else "unchecked"
        )
        steps = [facts.site(visit.top.site, f"{callee_of(visit.top)} is called {how}")]
        impact = facts.trail([*steps, facts.site(effect.site, f"{effect.label} is sent")])
        check = facts.site(passed[0].site, "this check has nothing true to go by") if passed else None
        self._absence(visit, impact or steps[0], terms if is_sized else misled, reaches=Term("Effect"), check=check)

    def _answers_yes(self) -> bool:
        """Whether what first takes the place of the failure is a verdict, rather than a quantity."""
        ending = self.trace.ending
        outcomes = (level.outcome(ending) for level in self.trace.level.chain() if not level.raises(ending))
        result = next((outcome.result for outcome in outcomes if outcome), None)
        value = result and as_promise(result).value
        return value is not None and flag_of(value) is not None

    def _is_noted(self, visit: Visit) -> bool:
        """Whether the handler notes the failure in something that is then tested, such as a list of objections."""
        tested = guard_sources(visit)
        return any(
            isinstance(event, Write) and event.cell in tested and any(guard.pc == catch.pc for guard in event.guards)
            for catch in self.trace.absorbers
            for event in (catch.frame.resumes or catch.frame).events
        )

    def _drops_the_item(self, usual: Visit) -> bool:
        """Whether the failure only keeps one candidate out of the list that is traded."""
        is_listed = any(guard.kind == "loop" and guard.holds and TOLD in guard.value.sources for guard in usual.guards)
        return is_listed and any(catch.instruction.loop for catch in self.trace.absorbers)

    def _feeds(self, check: Comparison) -> bool:
        """Whether the read's answer is among the very things that a check compares."""
        if is_diffuse(check) and self.read.operation.subject == "price":  # a signal, which all else is worked out from
            return False
        calls = (call_behind(self.facts, cell) for cell in cells_in(check.sources) if isinstance(cell, Opaque))
        return bool(marks(check.sources, "declared")) or any(call and call.site == self.read.site for call in calls)

    def _absence(self, visit: Visit | None, impact: Node, invented: Sources, **more: Values) -> None:
        trace, facts = self.trace, self.facts
        if facts.is_new(self.read.site, "absence", trace.ending.name == "lacking", trace.silence.place, impact):
            absorbed = [trace.cite_catch(catch) for catch in trace.absorbers[:1]]
            defaults = (mark.site for mark in marks(invented, "default")[:2] if mark.site)
            made_up = [facts.site(site, "a made-up value takes the place of the answer") for site in defaults]
            trace.state(
                "Absence",
                impact,
                visit,
                *made_up,
                *absorbed,
                invented=bool(invented),
                distance=self._distance(visit),
                **more,
            )

    def _distance(self, visit: Visit | None) -> int:
        """Through how many of the project's functions the made-up value travels."""
        chain = self.trace.level.chain()
        first = next((n for n, level in enumerate(chain) if not level.raises(self.trace.ending)), 0)
        calls = [*(level.entry for level in chain[first + 1 :]), *(visit.through if visit else ())]
        return sum(isinstance(call, Invoke) and bool(call.callee.routine.module) for call in calls)

    def _skipped_load(self) -> None:
        """A mirror that is loaded once, at the start, stays empty when that read fails."""
        trace, program, mirrors = self.trace, self.facts.program, self.facts.mirrors
        if self.read.operation.subject not in ("position", "orders") or not trace.level.catches(trace.ending):
            return
        if recurs_unprompted(program, self.read) or not program.has_main or trace.level.tells(trace.ending):
            return
        for visit in trace.usual.values():
            write, claim = visit.event, mirrors.claim(visit.event)
            if not (
                isinstance(write, Write) and claim and claim.says == "booked" and TOLD in deep_sources(write.value)
            ):
                continue
            decides = any(not mirrors.cells(claim.mirror).isdisjoint(tested) for _, _, tested in program.trades)
            repair = mirrors.repairs.get(claim.mirror)
            if (
                claim.quantity in ("position", "order")
                and decides
                and not (repair and recurs_unprompted(program, repair))
            ):
                mirror = self.facts.mirror(claim.mirror)
                impact = self.facts.site(
                    write.site, f"`{claim.target}` is never loaded, and passes for empty", mirror=mirror
                )
                self._absence(None, impact, MADE_UP, reaches=Term("Start"), mirror=mirror)
                return
