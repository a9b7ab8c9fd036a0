"""Paths through the call graph: whether they repeat, what precedes what, and where a failure on them is absorbed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from graphlens.audit.code.values import is_ordering, local_names
from graphlens.source.view import (
    AT_ONCE,
    RECURRING,
    Code,
    Edge,
    Frame,
    Instruction,
    Loop,
    Op,
    Program,
    Ref,
    Site,
    Stack,
    means,
    starters,
)

EXITS = ("exit", "leave")
#: Calls that only hand a promise on, so that nothing waits unless their own result is used.
_HANDING_ON = ("then", "catch", "finally", "create_task", "ensure_future")


class Path(NamedTuple):
    """An instruction, and the calls that lead to it, outermost first."""

    stack: Stack
    site: Site

    @property
    def sites(self) -> tuple[Site, ...]:
        return (*(edge.site for edge in self.stack), self.site)

    @property
    def top(self) -> Site:
        return self.stack[0].site if self.stack else self.site

    @property
    def is_spawned(self) -> bool:
        """Whether a timer, a thread or a library starts some part of it."""
        return any(edge.kind not in AT_ONCE for edge in self.stack)


def paths_down(site: Site) -> Iterator[Path]:
    """For each call that can lead to a site, a shortest path from that call. The site alone comes first."""
    yield Path((), site)
    below: dict[Frame, Stack] = {site.frame: ()}
    for frame in (waiting := [site.frame]):
        for edge in starters(frame):
            stack = (edge, *below[frame])
            yield Path(stack, site)
            if edge.caller not in below:
                below[edge.caller] = stack
                waiting.append(edge.caller)


def is_main_only(site: Site) -> bool:
    """Whether it stands under `if __name__ == "__main__"` or `if (require.main === module)`."""
    code = site.frame.code
    tests = (code.instructions[guard.branch] for guard in site.instruction.each_guard() if guard.holds)
    slots = [slot for test in tests if test.op is Op.BRANCH for slot in test.args]
    return site.frame.closure is None and not {"__name__", "main"}.isdisjoint(local_names(code, slots))


def is_switched_off(program: Program, site: Site) -> bool:
    """Whether a constant keeps it from running. A field is not trusted to be constant: settings get merged."""
    code = site.frame.code
    for guard in site.instruction.each_guard():
        test = code.instructions[guard.branch]
        if test.op is Op.BRANCH and without_not(code, test.args[0])[0].op in (Op.CONST, Op.VARIABLE):
            made = program.constants.resolve(Ref(site.frame, without_not(code, test.args[0])[0].index))
            is_plain = all(each.frame.closure is None or each.frame is site.frame for each in made)
            if is_plain and program.constants.truth(Ref(site.frame, test.args[0])) is (not guard.holds):
                return True
    return False


def exits_in(frames: Iterable[Frame]) -> list[Site]:
    """The calls that end the process."""
    return [frame.site(at) for frame in frames for at, behaviour in frame.builtins.items() if behaviour in EXITS]


def without_not(code: Code, slot: int) -> tuple[Instruction, bool]:
    """A test without its negations, and the value of the whole when that holds."""
    each, holds = code.bare(slot), True
    while each.op is Op.OPERATOR and each.name == "not":
        each, holds = code.bare(each.args[0]), not holds
    return each, holds


def under(code: Code, test: Instruction, holds: bool | None = None) -> list[Instruction]:
    """The instructions that only one side of a test leads to, or that a CATCH does."""
    return [
        each
        for each in code.instructions[test.index + 1 :]
        if any(guard.branch == test.index and holds in (None, guard.holds) for guard in each.each_guard())
    ]


# What repeats.


def carried(code: Code, loop: Loop) -> list[Instruction]:
    """The values that change from one pass of a loop to the next."""
    following = code.instructions[loop.head + 1 : loop.latch]
    count = next((at for at, each in enumerate(following) if each.op is not Op.PHI), 0)
    return [*following[:count], *([code.instructions[loop.item]] if loop.item >= 0 else [])]


def counts_attempts(code: Code, loop: Loop) -> bool:
    return any(means(code.name_of(each.index), "call.retry") for each in carried(code, loop))


def lasting_loop(site: Site) -> Loop | None:
    """The innermost loop around a site that goes on for good: not over a list, up to a count, or for a retry."""
    code = site.frame.code
    for loop in site.instruction.each_loop() if site.frame.module else ():
        if loop.item >= 0:
            if code.instructions[loop.item].form == "async":
                return loop
        elif not counts_attempts(code, loop) and not _counts_up(code, loop):
            return loop
    return None


def _counts_up(code: Code, loop: Loop) -> bool:
    tests = (each for each in code.instructions[loop.head : loop.latch] if each.op is Op.BRANCH)
    first = None if loop.is_endless else next(tests, None)
    test = code.bare(first.args[0]) if first else None
    return test is not None and is_ordering(test) and any(each.index in test.args for each in carried(code, loop))


def is_periodic(program: Program, path: Path) -> bool:
    """Whether a path leads through a loop that goes on, or through a timer that does."""
    return any(map(lasting_loop, path.sites)) or any(ticks(program, edge) for edge in path.stack)


def ticks(program: Program, edge: Edge) -> bool:
    """Whether an edge is an interval, or a timer that its own callback sets again."""
    return edge.kind == "interval" or (
        edge.kind == "timer" and edge.caller in program.lifetime.led_to_by([edge.callee])
    )


def is_repeated(program: Program, path: Path) -> bool:
    """Whether it is periodic, or a stream or a library calls it again and again."""
    return any(edge.kind in (*RECURRING, "callback") for edge in path.stack) or is_periodic(program, path)


# What comes first.


class Precedence:
    """Which of some instructions can run before a path is taken."""

    def __init__(self, program: Program, paths: Iterable[Path]) -> None:
        """`paths` are the `paths_down` to those instructions."""
        self._program = program
        self._by_frame: dict[Frame, list[Path]] = {}
        for path in paths:
            self._by_frame.setdefault(path.top.frame, []).append(path)

    def before(self, path: Path, roots: list[Frame]) -> Iterator[tuple[Path, Site | None]]:
        """Each with the step of `path` that follows it, or with None where it runs as a module is imported."""
        for root in (each for each in roots[1:] if each is not path.top.frame):
            yield from ((each, None) for each in self._by_frame.get(root, ()) if not is_main_only(each.top))
        for step in path.sites:
            for each in self._by_frame.get(step.frame, ()):
                if step.frame.code.precedes(each.top.instruction.index, step.instruction.index):
                    yield each, step

    def is_certain(self, earlier: Path, step: Site | None) -> bool:
        """Whether what `before` gave has always ended when its step is reached."""
        sites = earlier.sites
        if earlier.is_spawned or any(is_floating(each) or is_switched_off(self._program, each) for each in sites):
            return False
        if any(map(is_optional, sites[1:])):
            return False
        top = earlier.top
        return top.frame.code.dominates(top.instruction.index, step.instruction.index) if step else not is_optional(top)


def is_optional(site: Site) -> bool:
    """Whether its function can return without it. A loop over attempts is taken to run at least once."""
    code, index = site.frame.code, site.instruction.index
    is_retried = any(counts_attempts(code, loop) for loop in site.instruction.each_loop())
    returns = (each for each in code.returns if not (is_retried and each.form == "implicit"))
    return not all(code.dominates(index, each.index) for each in returns)


def is_floating(site: Site) -> bool:
    """Whether it starts asynchronous work whose promise is dropped."""
    frame, call = site
    edges = frame.edges.get(call.index, ())
    is_async = any(edge.kind == "call" and edge.callee.code.function.is_async for edge in edges)
    called = frame.library.get(call.index)
    is_request = called is not None and not frame.is_python and called.operation.kind not in ("store", "load")
    return frame.module is not None and (is_async or is_request) and _is_dropped(frame.code, call.index)


def _is_dropped(code: Code, slot: int) -> bool:
    return all(
        (each.op is Op.TYPED or each.name in _HANDING_ON) and _is_dropped(code, each.index)
        for each in code.users.get(slot, ())
    )


# Where a failure stops.


class Absorption(NamedTuple):
    #: The call whose failure is taken, and the handler that takes it.
    step: Site
    handler: Site


class Handlers:
    """The handlers that can take a failure and neither raise, exit nor record doubt. Classes are not matched."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[Site, Site | None] = {}

    def absorbing(self, path: Path) -> Absorption | None:
        """The lowest such handler that a failure meets on its way up a path."""
        for position, step in reversed(list(enumerate(path.sites))):
            if position < len(path.stack) and path.stack[position].kind not in AT_ONCE:
                break
            if step not in self._known:
                self._known[step] = self._chained(step) or self._around(step.frame, step.instruction.handler)
            if handler := self._known[step]:
                return Absorption(step, handler)
        return None

    def _chained(self, step: Site) -> Site | None:
        """A `.catch(f)` on the call's promise."""
        frame, slots = step.frame, [step.instruction.index]
        for each in (user for slot in slots for user in frame.code.users.get(slot, ()) if user.name in _HANDING_ON):
            slots.append(each.index)
            if each.op is Op.CALL and each.name == "catch":
                edges = frame.edges.get(each.index, ())
                called = self._program.lifetime.led_to_by(edge.callee for edge in edges)
                if not any(self._stops(other, other.code.instructions) for other in called if other.module):
                    return Site(frame, each)
        return None

    def _around(self, frame: Frame, index: int) -> Site | None:
        if index < 0 or frame.module is None:
            return None
        code = frame.code
        catch = code.instructions[index]
        clauses: dict[int, list[Instruction]] = {}
        for each in under(code, catch):
            picked = (guard.branch for guard in each.each_guard() if guard.holds and guard.branch > index)
            clause = min((at for at in picked if code.instructions[at].form == "except"), default=index)
            clauses.setdefault(clause, []).append(each)
        for clause, inside in clauses.items() if catch.form != "finally" else ():
            if not self._stops(frame, inside):
                return frame.site(clause)
        outer = (each.handler for inside in clauses.values() for each in inside if each.op is Op.RAISE)
        return self._around(frame, max(outer, default=-1))

    def _stops(self, frame: Frame, inside: list[Instruction]) -> bool:
        if any(each.op is Op.RAISE for each in inside):
            return True
        callees = [edge.callee for each in inside for edge in frame.edges.get(each.index, ())]
        return any(self._halts(frame, each.index) for each in inside) or any(
            self._halts(callee, each.index) for callee in callees for each in callee.code.instructions
        )

    def _halts(self, frame: Frame, index: int) -> bool:
        program = self._program
        return frame.builtins.get(index) in EXITS or any(
            means(write.cell.name, "state.halt", "state.doubtful")
            or (write in program.mirrors.of and program.mirrors.claim(write) == "doubt")
            for write in program.writes.of(frame).get(index, ())
        )


def goes_on_to(absorbed: Absorption, step: Site | None) -> bool:
    """Whether a step is still reached once a failure before it has been absorbed."""
    frame, handler = absorbed.handler
    return step is None or frame is not step.frame or frame.code.precedes(handler.index, step.instruction.index)
