"""What is done with market data: how its times are compared, what is dropped, what is kept, and for which markets."""

from __future__ import annotations

from graphlens.audit.code import trees
from graphlens.audit.code.collector import Collector, is_market_data
from graphlens.audit.code.executor import Executor, is_periodic, is_repeated
from graphlens.audit.code.ingredients import Ingredients, cell_names
from graphlens.audit.code.ordering import steps
from graphlens.audit.code.scorer import Scorer
from graphlens.audit.knowledge import named
from graphlens.graph.store import Term
from graphlens.source import ir
from graphlens.source.facts.places import holders, names_of
from graphlens.source.facts.program import guard_sources, messages_in, repeating_loop, replies_in
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Check, Event, Foreign, Frame, Outside, Visit, Write, visits
from graphlens.source.flow.values import ELEMENT, KEY, Cell, Mark, Obj, Opaque, Sources, deep_sources, marks
from graphlens.source.words import means

_COMPARISONS = ("==", "<", "<=", ">", ">=")


def state_feeds(executor: Executor, collector: Collector, scorer: Scorer) -> None:
    frames = executor.one_frame_each(executor.trading | collector.frames | scorer.frames)
    for frame in frames:
        _state_time_comparisons(executor, frame)
        _state_time_orderings(executor, frame)
        _state_quality_gates(executor, frame, frame in scorer.frames)
    _state_windows(executor)
    _state_subscriptions(executor, executor.trading | collector.frames, frames)


def _state_time_comparisons(executor: Executor, frame: Frame) -> None:
    code = frame.routine.code
    for pc, instruction in enumerate(code.instructions):
        for node in (
            trees.nodes(instruction.expr) if instruction.do in (Do.BRANCH, Do.RETURN, Do.ASSIGN, Do.CALL) else ()
        ):
            sides = node.operands if isinstance(node, ir.Op) and node.operator in _COMPARISONS else []
            if (
                len(sides) == 2
                and any(named(last_name(side), "time", "formats_time", "parses_time") for side in sides)
                and code.reaches(0, pc)
            ):
                forms = sorted(_form(executor.ingredients(frame), side, pc) for side in sides)
                if "" not in forms:
                    at = executor.cite_line(frame, instruction.line)
                    executor.state("TimeComparison", at, one=Term(forms[0]), other=Term(forms[1]))


def _state_time_orderings(executor: Executor, frame: Frame) -> None:
    """The survey does not call a sort's comparator, so it is read where it is written."""
    for instruction in frame.routine.code.instructions:
        if instruction.do is Do.CALL and named(last_name(instruction.expr), "sorts"):
            inside = trees.names(instruction.expr.args, enter=True)
            is_parsed = any(named(name, "parses_time") for name in inside)
            if any(named(name, "time") for name in inside) and (is_parsed or "localeCompare" in inside):
                form = Term("Parsed" if is_parsed else "Text")
                executor.state("TimeComparison", executor.cite_line(frame, instruction.line), one=form, other=form)


def _form(ingredients: Ingredients, side: ir.Expr, pc: int) -> str:
    """Formatted text, Parsed, the Clock, Raw as it was received, Kept from earlier, or nothing where it is no time."""
    if isinstance(side, ir.Const):
        return "Formatted" if isinstance(side.value, str) and side.value[:4].isdigit() and "-" in side.value else ""
    spelt = list(ingredients.spelling(side, pc, depth=2)) if isinstance(side, ir.Name) else [side]
    called = [last_name(each) for each in spelt if isinstance(each, ir.Call)]
    is_time = (
        any(named(name, "time") for name in trees.names(spelt))
        or any(named(name, "formats_time") for name in called)
        or "now" in called
    )
    if not is_time:
        return ""
    if any(named(name, "formats_time") for name in called):
        return "Formatted"
    if any(named(name, "parses_time") for name in called):
        parsed = [each.args for each in spelt if isinstance(each, ir.Call)]
        return "Parsed" if any(named(name, "time") for name in trees.names(parsed)) else "Clock"
    if not named(last_name(side), "time"):
        return ""
    atoms = ingredients.of(side, pc).atoms
    is_raw = any(isinstance(atom, Opaque) and atom.root in ("reply", "message", "stored") for atom in atoms)
    return "Raw" if is_raw else "Kept"


def _state_quality_gates(executor: Executor, frame: Frame, replays: bool) -> None:
    checks = {event.site.line: event for event in frame.events if isinstance(event, Check)}
    for node in trees.nodes(frame.function.body) if checks else ():
        if not (isinstance(node, ir.If) and node.line in checks and node.then and _drops(node.then[-1])):
            continue
        check = checks[node.line]
        sources = check.guard.value.sources
        is_data = (
            any(named(name, "quote", "book_size") for name in cell_names(sources))
            if replays
            else bool(messages_in(sources)) and is_market_data(sources)
        )
        if is_data and _judges_quality(node.test) and (isinstance(node.then[-1], ir.Continue) or _takes_data(frame)):
            logs = any(
                means(name, "call.log", "call.logger")
                for call in trees.calls(node.then)
                for name in trees.names(call.callee)
            )
            executor.state("QualityGate", executor.cite(check), counted=_counts(frame, node), logged=logs)


def _drops(last: ir.Stmt) -> bool:
    return isinstance(last, ir.Continue) or (isinstance(last, ir.Return) and last.value == ir.Const(None))


def _takes_data(frame: Frame) -> bool:
    """A function that returns early where it would have stored something, and not merely have decided something."""
    return not frame.does.isdisjoint(("write", "store"))


def _judges_quality(test: ir.Expr) -> bool:
    if any(named(name, "quality") for name in trees.names(test)):
        return True
    orders = [each for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator in _COMPARISONS]
    for one, other in (each.operands for each in orders):
        quoted = [last_name(side) for side in (one, other) if named(last_name(side), "quote", "book_size")]
        is_crossed = len(quoted) == 2 and named(quoted[0], "ask") != named(quoted[1], "ask")
        if is_crossed or (quoted and ir.Const(0) in (one, other)):
            return True
    return False


def _counts(frame: Frame, gate: ir.If) -> bool:
    inside = list(trees.nodes(gate.then))
    for each in inside:
        if isinstance(each, ir.Assign) and (
            each.operator == "+" or (isinstance(each.value, ir.Op) and each.value.operator == "+")
        ):
            return True
    lines = {each.line for each in inside if isinstance(each, ir.Call)}
    called = [event for event in frame.events if event.site.line in lines and not isinstance(event, Check)]
    adds = (visit.event for visit in visits(called, "write", depth=3))
    return any(isinstance(each, Write) and each.how == "add" for each in adds) or any(
        isinstance(each, Foreign) and named(each.callee.name, "counts") for each in called
    )


def _state_windows(executor: Executor) -> None:
    """The lists of recent market data that an order depends on."""
    paths = [path for call in executor.calls("submit") for path in executor.paths(call)]
    deciding: Sources = frozenset().union(*map(guard_sources, paths))
    windows: dict[Cell, list[Write]] = {}
    for write in executor.events(Write, executor.trading):
        if (
            write.path
            and write.how == "insert"
            and write.cell.name == ELEMENT
            and getattr(write.cell.owner, "kind", "") == "list"
        ):
            home = next((cell for cell in holders(write.cell) if cell.name not in (ELEMENT, KEY)), None)
            home = home or write.cell
            if home in deciding and (home is write.cell or home in write.address.sources) and _lasts(executor, write):
                windows.setdefault(home, []).append(write)
    for home, writes in windows.items():
        ways = [path for write in writes for path in executor.paths(write)]
        fed = (write for write in writes if _holds_prices(write))
        rolling = [path for write in fed for path in executor.paths(write) if is_repeated(path)]
        if rolling:
            loads = [
                Visit(write, path.through)
                for write in executor.program.writes.get(home, ())
                for path in executor.paths(write)
            ]
            warm = next((path for path in (*ways, *loads) if not is_repeated(path) and _is_loaded(path)), None)
            wait = next((mark for mark in marks(deciding, "order") if _waits_until_full(executor, mark, home)), None)
            executor.state(
                "Window",
                executor.cite(rolling[0].event),
                name=home.name if home.name != ELEMENT else "".join(writes[0].path[-1:]),
                warmedAt=warm
                and executor.cite(
                    next(step for step in reversed(steps(warm)) if step not in steps(rolling[0]) or step is warm.top)
                ),
                awaitedAt=executor.cite_line(wait.frame, wait.site.line) if wait and wait.frame and wait.site else None,
            )


def _lasts(executor: Executor, write: Write) -> bool:
    """A local lasts where its function is called once and adds to it in an endless loop."""
    owner = holders(write.cell)[-1].owner
    if not isinstance(owner, Obj):
        return False
    if owner.kind in ("instance", "class") or (owner.kind == "scope" and owner.parent is None):
        return True
    if owner.frame is write.frame and not repeating_loop(write):
        return False
    calls = owner.frame.callers if owner.frame else []
    return not any(is_repeated(path) for call in calls[:1] for path in executor.paths(call))


def _holds_prices(write: Write) -> bool:
    """An order or a trade has a price too."""
    names = (*write.path[-1:], *names_of(write.cell))
    is_other = any(means(name, "quantity.order", "quantity.position", "quantity.book") for name in names)
    return not is_other and is_market_data(deep_sources(write.value))


def _is_loaded(path: Visit) -> bool:
    assert isinstance(path.event, Write)
    sources = deep_sources(path.event.value)
    return any(isinstance(each, Opaque) and each.root in ("reply", "stored") for each in sources)


def _waits_until_full(executor: Executor, mark: Mark, home: Cell) -> bool:
    """Whether it compares the length of a window with a number of samples."""
    if (
        mark.frame is None
        or mark.frame.routine.module is None
        or not any(home in each.sources for each in mark.operands)
    ):
        return False
    ingredients = executor.ingredients(mark.frame)
    return any(home in ingredients.of(each, mark.pc).sources for each in ingredients.counted(mark.pc))


def _state_subscriptions(executor: Executor, among: set[Frame], frames: list[Frame]) -> None:
    calls = [call for call in executor.program.calls("connect", "subscribe") if call.frame in among]
    connects = [call for call in calls if call.kind == "connect"] or calls
    lookups = [
        call for call in executor.program.calls("read") if call.operation.subject == "market" and call.frame in among
    ]
    mentioned = (
        name for module in {frame.routine.module for frame in frames} if module for name in module.outline.mentions
    )
    if not (connects and lookups and any(named(name, "expiry") for name in mentioned)):
        return
    renewed = {call for call in lookups if any(map(is_periodic, executor.paths(call)))}
    sends = [call for call in executor.events(Foreign, among) if call.callee.name.startswith(("send", "subscribe"))]
    for connect in connects:
        asking: list[tuple[Event, Sources]] = [(connect, deep_sources(*(value for _, value in connect.fields)))]
        asking += [
            (call, deep_sources(*call.arguments.values())) for call in sends if call.site.file == connect.site.file
        ]
        rotation = next((event for event, sources in asking if _is_renewed(executor, event, sources, renewed)), None)
        once = (
            call for _, sources in asking for call in lookups if call in _lookups_in(executor, sources) and not renewed
        )
        executor.state(
            "ExpiringSubscription",
            executor.cite(connect),
            rotatesAt=executor.cite(rotation),
            chosenOnceAt=executor.cite(next(once, None)),
        )


def _lookups_in(executor: Executor, sources: Sources) -> set[Outside | None]:
    return {each.call for each in replies_in(executor.origins(sources), "market")}


def _is_renewed(executor: Executor, request: Event, sources: Sources, renewed: set[Outside]) -> bool:
    """Whether a subscription is asked for on the very way that looks the markets up again, with what that found."""
    looking = {
        step.frame
        for call in renewed
        for path in executor.paths(call)
        if is_periodic(path)
        for step in steps(path)
        if step.frame.routine.parent
    }
    ways = (path for path in executor.paths(request) if is_periodic(path))
    is_together = any(
        step.frame in looking and is_periodic(Visit(step, path.through[:at]))
        for path in ways
        for at, step in enumerate(steps(path))
    )
    return is_together and not renewed.isdisjoint(_lookups_in(executor, sources))
