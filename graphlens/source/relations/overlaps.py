"""Work that is still in flight when an order is decided on the state that it has yet to write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphlens.source.linking.atoms import CALLS, Edge, Frame, Record, Site
from graphlens.source.linking.edges import is_callable
from graphlens.source.relations.constants import Ref
from graphlens.source.relations.lifetime import AT_ONCE, Lifetime, in_endless_loop
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.relations.provenance import CLOCK
from graphlens.source.relations.waits import CHAINING, NEVER, Waits, blocking_tests
from graphlens.source.relations.ways import Way
from graphlens.source.relations.writes import Write
from graphlens.source.ssa import Instruction, Op, bits
from graphlens.source.words import means

#: A scheduler's shortest usual period.
_CRON_SECONDS = 60.0
_HELD = ("position", "order")


@dataclass
class Overlap:
    #: Where the work is started and not waited for, innermost first.
    starts: list[Site]
    #: The write that comes too late, the tests that read its state too early, and the order that they let pass.
    write: Write
    tests: list[Site]
    way: Way
    #: What starts it again or goes on: "caller", "loop", "interval" or "stream".
    by: str
    is_guarded: bool = False
    #: The seconds from one start to the next, where the code gives them.
    period: float | None = None


class Overlaps:
    def __init__(self, program: Program, waits: Waits) -> None:
        self._program = program
        self._waits = waits
        self._provenance = program.provenance
        self._marks: dict[Frame, int] = {}
        self._early: dict[Frame, int] = {}
        self._written: dict[Frame, list[Write]] = {}

    def _bits(self, write: Write) -> int:
        return self._provenance.aliases(write.cell)

    def _tested(self, site: Site) -> list[tuple[Instruction, int]]:
        slots = self._provenance.local(site.frame)
        return [(test, slots[test.args[0]]) for test in blocking_tests(site)]

    # In-flight guards.

    def _is_mark(self, write: Write) -> bool:
        """Whether a write can say that work has begun: a flag, a phase, a time, a count, a key taken or given up."""
        frame, each = write.site
        if any(means(cell.name, "state.cached") for cell in (write.cell, *write.holders)):
            return False
        if write.how == "insert":
            if any(isinstance(atom, Record) and atom.site.instruction.keys for atom in write.cell.atoms):
                return False  # a field of a record, set by a computed name
            is_set = frame.builtins.get(each.index) != "insert" or each.name == "add" or _is_searched(write)
            return is_set or self._is_held(write)
        if write.value is None or write.how == "add":
            return write.how != "clear"
        value = frame.code.bare(write.value.slot)
        is_literal = value.op in (Op.CONST, Op.PARAM, Op.RECORD) or value.name.isupper() or self._is_held(write)
        return is_literal or bool(self._provenance.local(frame)[value.index] & CLOCK) or self._is_task(frame, value)

    def _is_task(self, frame: Frame, value: Instruction) -> bool:
        given = [frame.code.bare(slot) for slot in (value.index, *value.args[1:])] if value.op is Op.CALL else []
        return any(each.op is Op.CALL and self._waits.starts(Site(frame, each)) for each in given)

    def _is_held(self, write: Write) -> bool:
        mirrors = self._program.mirrors
        mirror = mirrors.of.get(write)
        return mirror is not None and mirrors.is_mirror(mirror) and mirrors.quantity(mirror) in _HELD

    def _marked_at(self, frame: Frame, index: int) -> int:
        mask = 0
        for write in self._program.writes.of(frame).get(index, ()):
            mask |= self._bits(write) if self._is_mark(write) else 0
        for edge in frame.edges.get(index, ()):
            if edge.kind in CALLS and edge.callee not in self._program.lifetime.trading:
                mask |= self._marked_in(edge.callee)
        return mask

    def _marking(self, frame: Frame) -> list[int]:
        return sorted({*self._program.writes.of(frame), *frame.edges})

    def _marked_in(self, frame: Frame) -> int:
        if frame not in self._marks:
            mask = self._marks[frame] = 0
            for index in self._marking(frame):
                mask |= 0 if self._waits.pauses_between(frame, -1, index) else self._marked_at(frame, index)
            self._marks[frame] = mask
        return self._marks[frame]

    def _marked_first(self, site: Site, since: int, below: int) -> int:
        """What is marked on the way to a site, from an instruction until the first wait. `below` follows the site."""
        frame, call = site
        code, waits, mask = frame.code, self._waits, 0
        floats = waits.starts(site) and waits.joined_at(site) > call.index + 1
        for index in self._marking(frame):
            is_before = code.precedes(index, call.index)
            if index >= since and (is_before or (floats and code.precedes(call.index, index))):
                if not waits.pauses_between(frame, since, index) and (is_before or not self._lowers(frame, index)):
                    mask |= self._marked_at(frame, index)
        mask |= 0 if waits.pauses_between(frame, since, call.index) else below
        return mask & ~self._lowered_at_once(site) if floats else mask

    def _lowers(self, frame: Frame, index: int) -> int:
        mask = 0
        for write in self._program.writes.of(frame).get(index, ()):
            if write.how in ("delete", "clear") or (
                write.value and self._program.constants.truth(write.value) is False
            ):
                mask |= self._bits(write)
        return mask

    def _lowered_at_once(self, site: Site) -> int:
        """The marks that are taken back while the work that a call starts is still in flight."""
        frame, call = site
        end, mask = self._waits.joined_at(site), 0
        for index in self._program.writes.of(frame):
            if index < end and frame.code.dominates(call.index, index):
                mask |= self._lowers(frame, index)
        return mask

    def _is_guarded(self, site: Site, below: int, tested_below: int) -> bool:
        """Whether a test before a site reads what is marked after it with no wait between, or a lock is held."""
        code = site.frame.code
        for test, sources in self._tested(site):
            # A helper that the test calls may test and mark in one step.
            calls = [index for index in bits(code.slices[test.args[0]]) if code.instructions[index].op is Op.CALL]
            own = 0
            for index in calls:
                own |= self._marked_at(site.frame, index) if _is_near(code.instructions[index], test) else 0
            if sources & (own | self._marked_first(site, test.index, below)):
                return True
        # What is marked once the work has started stops the next start at a test further down.
        after = self._marked_first(site, site.instruction.index, 0)
        return bool(after & tested_below) or _is_locked(site)

    # Work that overlaps itself.

    def of_itself(self, outside: Outside) -> Iterator[Overlap]:
        """The ways to an order that can be started again before the order has been booked."""
        waiting, seen = [(Way(outside), 0, 0, False)], set()
        for way, below, tested, is_guarded in waiting:
            site = way.top
            if not way.is_triggered:
                is_guarded = is_guarded or self._is_guarded(site, below, tested)
                below = self._marked_first(site, -1, below)
                for _, sources in self._tested(site):
                    tested |= sources
            starts = self._starts(way)
            if starts and (by := self._repeater(way)) and (overlap := self._overlap(way, starts, by)):
                overlap.is_guarded = is_guarded
                yield overlap
            if in_endless_loop(site) and starts:
                continue
            for longer in way.longer():
                key = (longer.edges[0], bool(starts), is_guarded)
                if key not in seen:
                    seen.add(key)
                    waiting.append((longer, below, tested, is_guarded))

    def _starts(self, way: Way) -> list[Site]:
        """The calls on a way that nothing waits for, innermost first. Work that loops for good is started once."""
        found: list[Site] = []
        for edge in reversed(way.edges):
            if in_endless_loop(way.sites[way.edges.index(edge) + 1]) and _is_service(way, edge):
                return found
            if edge.kind in ("route", "signal", "exit", "callback", "reply") or edge.kind == "executor":
                continue
            if edge.kind in ("interval", "listener", "message"):
                found += [edge.site] if not edge.callee.is_python and self._waits.gives_promise(edge.callee) else []
            elif self._waits.ends_at(edge.site, edge) == NEVER and not _only_delays(edge) and _is_run(edge):
                found.append(edge.site)
        return found

    def _repeater(self, way: Way) -> str:
        edge = way.edges[0]
        if edge.kind == "interval":
            return "interval"
        if edge.kind == "message" or (edge.kind == "listener" and means(edge.topic, "trigger.frequent")):
            return "stream"
        if way.is_triggered or not edge.site.instruction.loop or not edge.caller.module:
            return ""
        return "loop" if in_endless_loop(edge.site) and not _counts(edge.site) else "list"

    def _overlap(self, way: Way, starts: list[Site], by: str) -> Overlap | None:
        sites = way.sites[way.is_triggered :]
        tests = [(Site(site.frame, test), sources) for site in sites for test, sources in self._tested(site)]
        if loop := (not way.is_triggered and way.top.instruction.loop):
            tests = [(test, mask) for test, mask in tests if test.frame is not way.top.frame or test[1].index in loop]
        inner = sites[sites.index(starts[0]) + 1 :] if starts[0] in sites else sites
        late = [write for site in reversed(inner) for write in self._after(site)]
        late += [write for site in inner for write in self._phases(site, [test for test, _ in tests])]
        if by == "list":  # each pass has a key of its own
            late = [write for write in late if write.key < 0 and not write.holders and write.how != "insert"]
        elif by != "interval" and not self._program.request(way.outside, way.stack).closes:
            late += self._held_writes
        for write in late:
            reading = [test for test, sources in tests if sources & self._bits(write) and test.frame.module]
            if reading:
                return Overlap(starts, write, reading, way, "loop" if by == "list" else by, period=self._period(way))
        return None

    @cached_property
    def _held_writes(self) -> list[Write]:
        """For each record of positions, a write that fills it."""
        mirrors = self._program.mirrors
        held = [each for each in mirrors.candidates if each.quantity == "position"]
        filling = (next((write for write in each.writes if self._fills(write)), None) for each in held)
        return [write for write in filling if write]

    def _fills(self, write: Write) -> bool:
        return write.how in ("insert", "add") and not (write.value and self._program.constants.constant(write.value))

    def _period(self, way: Way) -> float | None:
        frame, call = way.top
        if way.edges[0].kind != "interval":
            return None
        if frame.builtins.get(call.index) != "interval":
            return _CRON_SECONDS
        return self._number(Ref(frame, call.args[2])) / 1000 or None if len(call.args) > 2 else None

    def _number(self, ref: Ref) -> float:
        """The least that a value is known to be set to, or 0."""
        found = []
        for each in self._program.constants.resolve(ref):
            made = each.instruction
            if made.op is Op.CONST and isinstance(made.constant, int | float):
                found.append(float(made.constant))
            elif made.op is Op.OPERATOR and made.name == "*":
                found.append(self._factor(each.at(made.args[0])) * self._factor(each.at(made.args[1])))
        return min(found, default=0.0)

    def _factor(self, ref: Ref) -> float:
        return self._number(ref) or 1.0

    def _after(self, site: Site) -> Iterator[Write]:
        """The writes of lasting state that follow a call in its function."""
        frame, call = site
        for index in self._marking(frame):
            if frame.code.precedes(call.index, index):
                yield from self._writes_at(frame, index)

    def _phases(self, site: Site, tests: list[Site]) -> Iterator[Write]:
        """The flags and phases, by any name, that are set after a call and that one of these tests names itself."""
        frame, call = site
        for index, writes in self._program.writes.of(frame).items():
            for write in writes if frame.code.precedes(call.index, index) else ():
                is_set = write.how == "set" and write.value and self._program.constants.constant(write.value)
                if is_set and write in self._program.mirrors.of and any(self._names(test, write) for test in tests):
                    yield write

    def _names(self, test: Site, write: Write) -> bool:
        frame, each = test
        cells = [cell for index in bits(frame.code.slices[each.args[0]]) for cell in frame.cells.get(index, ())]
        return bool(self._provenance.mask(cells) & self._bits(write))

    def _writes_at(self, frame: Frame, index: int) -> list[Write]:
        found = [write for write in self._program.writes.of(frame).get(index, ()) if self._is_claim(write)]
        for edge in frame.edges.get(index, ()):
            found += self._writes_in(edge.callee) if edge.kind in AT_ONCE else []
        return found

    def _is_claim(self, write: Write) -> bool:
        mirrors = self._program.mirrors
        mirror = mirrors.of.get(write)
        if mirror is None or not mirrors.is_mirror(mirror) or means(write.cell.name, "state.cached"):
            return False
        return mirrors.quantity(mirror) in _HELD

    def _writes_in(self, frame: Frame) -> list[Write]:
        """One write for each cell that a function or its callees write, outside loops that run for good."""
        if frame not in self._written:
            self._written[frame] = []
            by_cell = {}
            for index in self._marking(frame):
                if not in_endless_loop(frame.site(index)):
                    for write in self._writes_at(frame, index):
                        by_cell.setdefault(write.cell, write)
            self._written[frame] = list(by_cell.values())
        return self._written[frame]

    # Work that its caller does not wait for.

    def with_caller(self, frame: Frame) -> Iterator[Overlap]:
        """The work that a function starts and leaves, where it or a caller goes on to decide an order."""
        for index, edges in frame.edges.items():
            site = frame.site(index)
            edge = next((each for each in edges if each.kind in ("call", "timer", "thread")), None)
            if edge is None or not _is_run(edge) or (end := self._waits.ends_at(site, edge)) <= index + 1:
                continue
            late = [write for write in self._writes_in(edge.callee) if self._books(write, edge)]
            early = self._marked_early(edge.callee) if edge.kind == "call" and not frame.is_python else 0
            late = [write for write in late if not self._bits(write) & early]
            if late:
                yield from self._decisions(site, end, late, early)

    def _books(self, write: Write, edge: Edge) -> bool:
        """Whether a write books an order, rather than refreshes what is known."""
        return edge.callee in self._program.lifetime.trading or write.how == "add"

    def _marked_early(self, frame: Frame) -> int:
        """What a function marks before it first waits."""
        if frame not in self._early:
            mask = self._early[frame] = 0
            for index in self._marking(frame):
                if not self._waits.pauses_between(frame, -1, index):
                    for write in self._program.writes.of(frame).get(index, ()):
                        mask |= self._bits(write)
                    for edge in frame.edges.get(index, ()):
                        mask |= self._marked_early(edge.callee) if edge.kind in CALLS else 0
            self._early[frame] = mask
        return self._early[frame]

    def _decisions(self, start: Site, end: int, late: list[Write], marked: int) -> Iterator[Overlap]:
        waiting, seen = [(start, end, marked)], {start}
        for site, end, marked in waiting:
            frame, call = site
            for index in self._marking(frame):
                if frame.code.dominates(index, call.index) and (call.loop is None or index in call.loop):
                    marked |= self._marked_at(frame, index)
            for other in frame.code.calls if frame in self._program.lifetime.trading else ():
                order = Site(frame, other)
                if order != start and (overlap := self._decided(site, end, order, late, marked)):
                    overlap.starts = [start]
                    yield overlap
                    return
            for edge in frame.callers if end == NEVER else ():
                if edge.kind in CALLS and edge.site not in seen:
                    seen.add(edge.site)
                    waiting.append((edge.site, NEVER, marked))

    def _decided(self, start: Site, end: int, order: Site, late: list[Write], marked: int) -> Overlap | None:
        frame, code, first = start.frame, start.frame.code, start.instruction.index
        loop = start.instruction.loop if in_endless_loop(start) else None
        next_pass = loop if loop and end > loop.latch else range(0)

        def follows(index: int) -> bool:
            return (code.precedes(first, index) and index <= end) or index in next_pass

        call = order.instruction
        if not (code.precedes(first, call.index) or call.index in next_pass):
            return None
        lifetime = self._program.lifetime
        made = (
            each for each in lifetime.outsides_at(order, lifetime.trading) if each[0].kind in ("submit", "transfer")
        )
        outside, stack = next(made, (None, ()))
        if outside is None:
            return None
        tests, slots = self._tested(order), self._provenance.local(frame)
        used = 0
        for slot in (*call.args[1:], *(test.args[0] for test, _ in tests)):
            used |= code.slices[slot]
        reads = [each for each in code.of(Op.LOAD, Op.CALL, Op.INDEX, Op.OPERATOR) if used >> each.path & 1]
        for write in late:
            stale = [
                Site(frame, each)
                for each in reads
                if follows(each.index) and _reads(each, slots, self._bits(write), code.instructions)
            ]
            if stale:
                is_guarded = any(sources & marked for test, sources in tests if follows(test.index))
                way = Way(outside, stack[: len(stack) - len(outside.stack)])
                return Overlap([], write, stale, way, "caller", is_guarded)
        return None


def _reads(each: Instruction, slots: list[int], wanted: int, instructions: list[Instruction]) -> bool:
    """Whether an instruction itself takes a value from such state, and does not merely pass one on."""
    given = [slot for slot in each.args if slots[slot] & wanted]
    is_variable = any(instructions[slot].op is Op.VARIABLE for slot in given)
    return bool(slots[each.index] & wanted) and (is_variable or not given)


def _is_searched(write: Write) -> bool:
    """Whether a list is used as a set: the function that adds to it also asks what is in it."""
    frame, code = write.site.frame, write.site.frame.code
    asked = [code.receiver(call) for call in code.calls if frame.builtins.get(call.index) == "has"]
    asked += [each.args[1] for each in code.of(Op.OPERATOR) if each.name == "in"]
    return any(slot >= 0 and code.bare(slot).path == code.bare(write.owner).path for slot in asked)


def _is_near(call: Instruction, test: Instruction) -> bool:
    """Whether nothing else is tested between a call and the test of its result."""
    return call.guards is test.guards


def _is_run(edge: Edge) -> bool:
    """A Python coroutine runs only if it is handed to the event loop."""
    frame, call = edge.site
    return edge.kind != "call" or not edge.callee.is_python or _is_scheduled(frame, call.index, {frame})


def _is_scheduled(frame: Frame, slot: int, seen: set[Frame]) -> bool:
    for call in (each for each in frame.code.users.get(slot, ()) if each.op is Op.CALL):
        if means(call.name, "call.defers", "call.schedules"):
            return True
        for edge in (each for each in frame.edges.get(call.index, ()) if each.callee not in seen):
            params = (
                param for param, given in zip(edge.callee.code.params, edge.bindings, strict=True) if slot in given
            )
            if any(_is_scheduled(edge.callee, param, {*seen, edge.callee}) for param in params):
                return True
    return False


def _counts(site: Site) -> bool:
    """Whether a call's innermost loop runs up to a number, as a loop of attempts does."""
    code, loop = site.frame.code, site.instruction.loop
    tests = (
        code.bare(each.args[0]) for each in code.of(Op.BRANCH) if each.loop is loop and loop and each.line == loop.line
    )
    return any(test.op is Op.OPERATOR and code.bare(test.args[0]).op is Op.PHI for test in tests)


def _only_delays(edge: Edge) -> bool:
    """A timer that a function sets for itself is the next pass of a loop."""
    return edge.kind == "timer" and edge.caller in Lifetime.led_to_by([edge.callee])


def _is_service(way: Way, edge: Edge) -> bool:
    loops = way.sites[way.edges.index(edge) + 1].instruction.each_loop()
    code = edge.callee.code
    return any(loop.item < 0 and not any(each.index in loop for each in code.returns) for loop in loops)


def _is_locked(site: Site) -> bool:
    """Whether a call holds a lock, is handed to a queue, or is chained to a promise that is kept."""
    frame, call = site
    code = frame.code

    def is_lock(slot: int) -> bool:
        return any(means(name, "call.lock") for name in code.access_path(slot)[-2:])

    if any(opened < call.index <= last and is_lock(opened) for opened, last in code.scopes):
        return True
    if any(means(each.name, "call.acquires") and code.dominates(each.index, call.index) for each in code.calls):
        return True
    if call.op is not Op.CALL:
        return False
    if frame.builtins.get(call.index) in CHAINING:
        earlier = code.bare(code.receiver(call))
        while earlier.op is Op.CALL and frame.builtins.get(earlier.index) in CHAINING:
            earlier = code.bare(code.receiver(earlier))
        return earlier.op is not Op.CALL or frame.builtins.get(earlier.index) == "get"
    return is_lock(call.index) and any(is_callable(frame.values[slot]) for slot in call.args[1:])
