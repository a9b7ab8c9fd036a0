"""What a program does about a failure: the instructions that then run, and whether any of them stops trading."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphlens.source.linking.atoms import Frame, Site
from graphlens.source.outcomes.builtins import settle
from graphlens.source.outcomes.summary import Summary
from graphlens.source.outcomes.tracing import Level
from graphlens.source.relations.deliveries import HANDING
from graphlens.source.relations.program import Program
from graphlens.source.relations.writes import Write
from graphlens.source.ssa import Loop, Op, bits
from graphlens.source.words import means


def reached(summary: Summary) -> dict[Frame, int]:
    """The instructions that run, in a summary's function and in the callees that are given the outcome."""
    found: dict[Frame, int] = {}
    for each in with_inner(summary):
        found[each.frame] = found.get(each.frame, 0) | each.reached
    return found


def with_inner(summary: Summary) -> list[Summary]:
    found = [summary]
    for each in found:
        found += [inner for called in each.inner.values() for _, inner in called if inner not in found]
    return found


def sites_in(masks: dict[Frame, int]) -> list[Site]:
    return [frame.site(index) for frame, mask in masks.items() for index in bits(mask)]


def only_after_failure(level: Level) -> list[Site]:
    """What runs after the ending and not after success. A `finally` block runs after both, and is told by its lines."""
    usual = reached(level.good)
    found = []
    for summary in with_inner(level.bad):
        frame, shared = summary.frame, usual.get(summary.frame, 0)
        own = [frame.code.instructions[index] for index in bits(summary.reached)]
        # Nothing is known of a good answer, so it too reaches the side of a test that the failure settles.
        own = [
            each
            for each in own
            if not shared >> each.index & 1 or any(summary.decided >> guard.branch & 1 for guard in each.each_guard())
        ]
        if any(each.form == "finally" for each in own):
            lines = {frame.code.instructions[index].line for index in bits(shared)}
            own = [each for each in own if each.line not in lines]
        found += [Site(frame, each) for each in own]
    return found


def raises(level: Level) -> bool:
    """Whether an error leaves the function, raised or inside a promise that it returns."""
    return any(each.is_error or settle(each.value).error for each in level.bad.exits)


def goes_round(level: Level) -> Loop | None:
    """The innermost loop around the call that makes another pass."""
    return next((loop for loop in level.site.instruction.each_loop() if level.bad.reached >> loop.latch & 1), None)


class Aftermath:
    """Some instructions, with all that their calls and timers lead to."""

    def __init__(self, program: Program, sites: Iterable[Site], known: Iterable[Frame] = ()) -> None:
        """Of the `known` functions, only the given instructions run."""
        self._program = program
        self.sites = list(sites)
        followed = {*known, *(site.frame for site in self.sites)}
        callees = (edge.callee for frame, each in self.sites for edge in frame.edges.get(each.index, ()))
        self.frames = program.lifetime.led_to_by((each for each in callees if each not in followed), HANDING)

    def _calls(self) -> Iterator[Site]:
        yield from (site for site in self.sites if site.instruction.op is Op.CALL)
        yield from (Site(frame, call) for frame in self.frames for call in frame.code.calls)

    def writes(self) -> Iterator[Write]:
        of = self._program.writes.of
        yield from (write for frame, each in self.sites for write in of(frame).get(each.index, ()))
        yield from (write for frame in self.frames for found in of(frame).values() for write in found)

    def exits(self) -> bool:
        return any(frame.builtins.get(call.index) in ("exit", "leave") for frame, call in self._calls())

    def unschedules(self) -> bool:
        """Whether it stops a timer, a job or a task of some library."""
        own = (call for frame, call in self._calls() if call.index not in frame.edges)
        return any(means(call.name, "call.unschedule", "state.kill") for call in own)

    def changes(self, sources: int) -> bool:
        aliases = self._program.provenance.aliases
        return any(aliases(write.cell) & sources for write in self.writes())

    def signals(self) -> bool:
        """Whether it sets an event or aborts a controller, as one tells other work to stop."""
        return any(call.name in ("set", "abort") and not call.keys for _, call in self._calls())
