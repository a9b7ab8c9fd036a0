"""How a trader starts and ends: what it reads first, how it watches its clock, and what a signal does."""

from __future__ import annotations

from graphlens.audit.code.executor import Executor, Process, is_raw
from graphlens.audit.code.paths import (
    Path,
    Precedence,
    exits_in,
    goes_on_to,
    is_optional,
    is_repeated,
    lasting_loop,
    paths_down,
    ticks,
    under,
)
from graphlens.audit.code.replies import Replies
from graphlens.audit.code.values import given, local_names
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Term
from graphlens.source.view import CLOCK, Edge, Frame, Op, Outside, Ref, Site, quantity_of, tests_of

#: The fields of an HTTP response that say nothing of its content.
_OF_RESPONSE = frozenset({"ok", "status", "status_code"})


def state_lifecycle(executor: Executor, replies: Replies) -> None:
    for process in executor.traders:
        submits = executor.calls("submit", among=process.frames)
        entry = executor.cite_line(process.roots[0], 1) if process.entry else executor.cite_call(submits[0])
        executor.state("Trader", entry, seenToStart=process.entry is not None)
        preflight = _Preflight(executor, replies, process)
        for call in submits:
            for path in executor.paths(call.anchor, process):
                preflight.state(call, path)
        _state_clock(executor, process, entry)
        _state_signals(executor, process, entry)


class _Preflight:
    """What one process asks of the venue before it submits."""

    def __init__(self, executor: Executor, replies: Replies, process: Process) -> None:
        self._executor, self._replies, self._process = executor, replies, process
        program, graph = executor.program, executor.graph
        calls = executor.calls("read", "cancel", among=process.frames)
        self._calls = {call.anchor: call for call in calls if call.reads_account or call.kind == "cancel"}
        sites = [*self._calls, *self._unexplained()]
        self._precedence = Precedence(program, (path for site in sites for path in paths_down(site)))
        self._reads = [call for call in executor.calls("read", among=executor.possible.frames) if call.reads_account]
        records = (each for each in graph.nodes("BlockingRecord") if graph.values(each, "survivesRestart") == [True])
        #: The tests of a record of unresolved orders that is stored and reloaded.
        self._stored = {graph.place(test) for each in records for test in graph.links(each, "testedAt")}

    def _unexplained(self) -> list[Site]:
        """The calls that may authenticate: requests with an unknown route, and methods of the SDK with no model."""
        executor, frames = self._executor, self._process.frames
        externals = (call.called.external for call in executor.calls("submit", among=frames) if not is_raw(call))
        packages = {each.package for each in externals if each and each.package}
        found = []
        routed = {call.site for call in executor.program.outsides.all}
        for frame, call in executor.sites(frames, Op.CALL):
            called = frame.library.get(call.index)
            if called and called.operation.kind == "http" and not called.is_guessed and (frame, call) not in routed:
                found.append(Site(frame, call))
            is_of_sdk = any(getattr(atom, "package", "") in packages for atom in frame.values[call.args[0]])
            is_method = call.name[:1].islower() and call.form != "new" and frame.code.receiver(call) >= 0
            owners = frame.values[frame.code.receiver(call)] if is_of_sdk and is_method else ()
            if call.index not in frame.library and any(getattr(atom, "parent", None) for atom in owners):
                found.append(Site(frame, call))
        return found

    def state(self, submit: Outside, path: Path) -> None:
        executor = self._executor
        sure: list[Outside] = []
        unsure: list[Site] = []
        for earlier, step in self._precedence.before(path, self._process.roots):
            call, is_certain = self._calls.get(earlier.site), self._precedence.is_certain(earlier, step)
            if is_certain or call is None or call.kind == "read":
                unsure.append(earlier.site)
            if is_certain and call and call.kind == "read" and self._stops_all(call, earlier, step):
                sure.append(call)
        tests = (Site(site.frame, test) for site in path.sites for test in tests_of(site))
        executor.state(
            "FirstSubmit",
            executor.cite_call(submit),
            preflightAt=executor.cite_call(next(iter(sure), None)),
            mayPreflightAt=executor.cite(unsure[0] if unsure else self._concurrent_read(path)),
            storedGuardAt=executor.cite(next((test for test in tests if test.place in self._stored), None)),
            openOrdersReadAt=executor.cite_call(next(filter(self._uses_open_orders, sure), None)),
        )

    def _concurrent_read(self, submit: Path) -> Site | None:
        """A read of the account that may come before a submit, since one of them is called back or was not followed."""
        executor, process = self._executor, self._process
        for site in (read.anchor for read in self._reads):
            paths = executor.paths(site, process) if site.frame in process.frames else []
            if executor.is_unseen(site.frame) or any(submit.is_spawned or path.is_spawned for path in paths):
                return site
        return None

    def _stops_all(self, read: Outside, earlier: Path, step: Site | None) -> bool:
        """Whether a refusal of the read keeps the step from being reached."""
        absorbed = self._executor.handlers.absorbing(Path((*earlier.stack, *read.stack), read.site))
        if absorbed and goes_on_to(absorbed, step):
            return False
        if all(failure.classes for failure in read.operation.failures if not failure.ambiguous):
            return True
        guards = tests_of(step) if step else []
        return any(call.name == "raise_for_status" for call in read.site.frame.code.calls) or any(
            test in guards or any(each.op is Op.RAISE for each in under(frame.code, test))
            for (frame, test), _ in self._replies.tests(read)
        )

    def _uses_open_orders(self, read: Outside) -> bool:
        program = self._executor.program
        if read.operation.subject != "orders":
            return False
        fields = (made.fields for _, made in self._replies.tests(read))
        if any(not (is_raw(read) and each & _OF_RESPONSE) for each in fields):
            return True
        mirrors = program.mirrors
        return any(mirrors.fed_by(each) & program.provenance.bit(read) for each in mirrors.candidates)


def _state_clock(executor: Executor, process: Process, entry: Node | None) -> None:
    program = executor.program
    every = [
        call for call in executor.calls("read", among=executor.possible.frames) if call.operation.subject == "time"
    ]
    reads = [call for call in every if call.anchor.frame in process.frames]
    compared = _comparison_with_clock(executor, process, reads)
    paths = [path for call in reads for path in executor.paths(call.anchor, process)]
    periodic = [path for path in paths if is_repeated(program, path)]
    minutes = [each for path in periodic if (each := _minutes(executor, path)) is not None]
    executor.state(
        "ClockWatch",
        executor.cite(compared or (reads[0].anchor if reads else None)) or entry,
        readsServerTime=bool(reads),
        compared=compared is not None,
        atStart=len(periodic) < len(paths) or any(lasting_loop(site) for path in periodic for site in path.sites),
        periodic=bool(periodic),
        everyMinutes=round(min(minutes), 2) if minutes else None,
        mayCheckAt=executor.cite_call(next((call for call in every if executor.is_unseen(call.anchor.frame)), None)),
    )


def _comparison_with_clock(executor: Executor, process: Process, reads: list[Outside]) -> Site | None:
    """A test or a store of something that is made from both the venue's time and the local clock."""
    provenance = executor.program.provenance
    for site in executor.sites(process.frames, Op.BRANCH, Op.STORE, Op.ASSIGN) if reads else ():
        sources = provenance.of(Ref(site.frame, site.instruction.args[-1]))
        if sources & CLOCK and sources & provenance.mask(reads):
            return site
    return None


def _minutes(executor: Executor, path: Path) -> float | None:
    """The time between two passes along a path, where a timer or a loop's sleep alone decides it."""
    for site, edge in reversed(list(zip(path.sites, (*path.stack, None), strict=True))):
        frame, loop = site.frame, lasting_loop(site)
        if edge and ticks(executor.program, edge):
            delays = given(site)[:1] if frame.is_python else given(site)[1:2]
        elif loop and not any(test.index in loop and test.target <= loop.latch for test in tests_of(site)):
            sleeps = (each for each in frame.code.calls if each.loop is loop and named(each.name, "sleeps"))
            delays = [ref for each in sleeps for ref in given(Site(frame, each))[:1]]
        elif loop or is_optional(site):
            return None  # it may be skipped on most passes
        else:
            continue
        return _total_minutes(executor, frame, delays)
    return None


def _total_minutes(executor: Executor, frame: Frame, delays: list[Ref]) -> float | None:
    """Python waits in seconds, and JavaScript in milliseconds."""
    known = [number for each in delays if (number := executor.values.number(each)) is not None]
    return sum(known) / (60 if frame.is_python else 60_000) if known and len(known) == len(delays) else None


def _state_signals(executor: Executor, process: Process, entry: Node | None) -> None:
    signals = [edge for frame in executor.possible.frames for edge in frame.each_edge() if edge.kind == "signal"]
    handlers = [edge for edge in signals if edge in process.edges]
    closing = _cleanup(executor, process, "submit")
    for handler in handlers:
        _state_handler(executor, handler, unwinds=closing is not None)
    if not handlers:
        unsure = closing or next((edge.site for edge in signals if executor.is_unseen(edge.caller)), None)
        cancels = _cleanup(executor, process, "cancel")
        how = "Unwinds" if unsure else "Always" if cancels else "Unhandled"
        at = executor.cite(unsure or cancels) or entry
        executor.state("SignalExit", at, how=Term(how), followed=process.entry is not None)


def _state_handler(executor: Executor, handler: Edge, *, unwinds: bool) -> None:
    """`unwinds` says that orders are sent while an exception leaves the process, as `sys.exit` makes one."""
    frames = executor.program.lifetime.led_to_by([handler.callee], None)
    closes_at = executor.cite_call(next(iter(executor.calls("submit", among=frames)), None))
    followed = not any(edge.kind in ("listener", "callback") for frame in frames for edge in frame.each_edge())
    exits = exits_in(frames)
    for site in exits:
        for path in (each for each in paths_down(site) if each.top.frame is handler.callee):
            how = _exit_condition(executor, path)
            if how == "Always" and unwinds and site.frame.builtins[site.instruction.index] == "leave":
                how = "Unwinds"
            executor.state("SignalExit", executor.cite(site), how=Term(how), closesAt=closes_at, followed=followed)
    if not exits:
        executor.state(
            "SignalExit", executor.cite(handler.site), how=Term("Unwinds"), closesAt=closes_at, followed=True
        )


def _exit_condition(executor: Executor, path: Path) -> str:
    """WhenFlat, Sometimes or Always."""
    tested = executor.values.deciding(path.sites)
    if tested.reads("position") or any(quantity_of(cell.name) == "position" for cell in tested.cells):
        return "WhenFlat"
    # A second signal, a timer or an error may be what it waits for.
    is_conditional = any(guard.holds for site in path.sites for guard in site.instruction.each_guard())
    return "Sometimes" if is_conditional or any(edge.kind == "timer" for edge in path.stack) else "Always"


def _cleanup(executor: Executor, process: Process, kind: str) -> Site | None:
    """In Python a signal is an exception: the first call that leads to a submit, or to a cancel, on its way out."""
    calls = (call for call in executor.calls(kind, among=process.frames) if call.anchor.in_project.frame.is_python)
    for path in (each for call in calls for each in paths_down(call.anchor) if each.top.frame in process.frames):
        is_at_exit = bool(path.stack) and path.stack[0].kind == "exit"
        if is_at_exit or any(_takes_signal(path.top.frame, each.branch) for each in path.top.instruction.each_guard()):
            return path.top
    return None


def _takes_signal(frame: Frame, guard: int) -> bool:
    each = frame.code.instructions[guard]
    caught = local_names(frame.code, each.args) if each.form == "except" else set()
    return each.form == "finally" or not caught.isdisjoint(("KeyboardInterrupt", "CancelledError"))
