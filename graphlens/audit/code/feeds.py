"""What is done with market data: how its times are compared, what is dropped, what is kept, and for which markets."""

from __future__ import annotations

from graphlens.audit.code import trees
from graphlens.audit.code.collector import Collector
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.paths import Path, is_periodic, is_repeated, under
from graphlens.audit.code.scorer import Scorer
from graphlens.audit.code.values import ORDERINGS, Slice, given, spelling
from graphlens.audit.knowledge import named
from graphlens.graph.store import Term
from graphlens.source.view import Cell, Frame, Op, Outside, Ref, Site, Write, field_name, ir, made_from, means, runtime

_COMPARISONS = ("==", *ORDERINGS)


def state_feeds(executor: Executor, collector: Collector, scorer: Scorer) -> None:
    live = executor.trading | collector.frames
    for site in executor.sites(live | scorer.frames, Op.OPERATOR, Op.CALL):
        if forms := _time_forms(executor, site):
            executor.state("TimeComparison", executor.cite(site), one=Term(forms[0]), other=Term(forms[1]))
    for frame in executor.functions(live | scorer.frames):
        _state_quality_gates(executor, frame, replays=frame in scorer.frames)
    for cell, writes in executor.values.writes.items():
        if cell in executor.deciding.cells:
            _state_window(executor, cell, [write for write in writes if write.cell is cell])
    _state_subscriptions(executor, live)


def _time_forms(executor: Executor, site: Site) -> list[str]:
    """The forms of the two times that an instruction compares or sorts by. Nothing if it does neither."""
    frame, each = site
    if each.op is Op.OPERATOR:
        forms = sorted(_form(executor, Ref(frame, slot)) for slot in each.args) if each.name in _COMPARISONS else []
        return forms if len(forms) == 2 and all(forms) else []
    keys = trees.sort_keys(site)
    if not any(named(name, "time") for name in keys):
        return []
    if any(named(name, "parses_time") for name in keys):
        return ["Parsed", "Parsed"]
    return ["Text", "Text"] if "localeCompare" in keys else []


def _form(executor: Executor, ref: Ref) -> str:
    """Formatted text, Parsed, the Clock, Raw as it was received, or nothing where it is none of these."""
    frame, code = ref.frame, ref.frame.code
    each = code.bare(ref.slot)
    if isinstance(each.constant, str):
        return "Formatted" if each.constant[:4].isdigit() and "-" in each.constant else ""
    if named(name := field_name(ref.at(each.index)), "time") and name:
        made = executor.values.slice(ref)
        return "Raw" if (made.outsides or made.is_streamed) and not executor.values.literal_field(ref) else ""
    if each.op is not Op.CALL or not named(each.name, "formats_time", "parses_time"):
        return ""
    if named(each.name, "formats_time"):
        return "Formatted"
    parts = list(made_from(code, [each.index]))
    if any(named(name, "time") for part in parts if part.op is not Op.CALL for name in spelling(code, part)):
        return "Parsed"
    return "Clock" if any(frame.builtins.get(part.index) == "clock" for part in parts) else ""


def _state_quality_gates(executor: Executor, frame: Frame, *, replays: bool) -> None:
    tests = {each.line: each for each in frame.code.of(Op.BRANCH) if not each.form}
    for node in trees.nodes(frame.code.function.body) if tests else ():
        if (
            isinstance(node, ir.If)
            and node.line in tests
            and _drops(executor, frame, node)
            and _judges_quality(node.test)
        ):
            test = Site(frame, tests[node.line])
            made = executor.values.slice(Ref(frame, test.instruction.args[0]))
            if made.has_field("quote", "book_size") if replays else made.is_streamed and made.is_market_data:
                callees = (name for call in trees.calls(node.then) for name in trees.names(call.callee))
                logs = any(means(name, "call.log", "call.logger") for name in callees)
                executor.state("QualityGate", executor.cite(test), counted=_counts(executor, test), logged=logs)


def _drops(executor: Executor, frame: Frame, gate: ir.If) -> bool:
    """Whether it skips a row, or returns early from a function that would have stored something."""
    last = gate.then[-1] if gate.then else None
    if isinstance(last, ir.Return) and last.value == ir.Const(None):
        return any(map(executor.program.writes.of, executor.program.lifetime.led_to_by([frame])))
    return isinstance(last, ir.Continue)


def _judges_quality(test: ir.Expr) -> bool:
    if any(named(name, "quality") for name in trees.names(test)):
        return True
    for sides in (
        each.operands for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator in _COMPARISONS
    ):
        quoted = [name for name in map(trees.last_name, sides) if named(name, "quote", "book_size")]
        is_crossed = len(quoted) == 2 and named(quoted[0], "ask") != named(quoted[1], "ask")
        if is_crossed or (quoted and ir.Const(0) in sides):
            return True
    return False


def _counts(executor: Executor, gate: Site) -> bool:
    frame, program = gate.frame, executor.program
    inside = under(frame.code, gate.instruction, True)
    one = (each for each in inside if each.op is Op.OPERATOR and each.name == "+")
    if any(executor.values.number(Ref(frame, each.args[1])) is not None for each in one):
        return True
    callees = program.lifetime.led_to_by(edge.callee for each in inside for edge in frame.edges.get(each.index, ()))
    writes = (write for callee in callees for here in program.writes.of(callee).values() for write in here)
    is_counted = any(each.form == "+" or (each.op is Op.CALL and named(each.name, "counts")) for each in inside)
    return is_counted or any(write.how == "add" for write in writes)


def _state_window(executor: Executor, cell: Cell, writes: list[Write]) -> None:
    """State that an order depends on is a window if market data is appended to it again and again."""
    program, values = executor.program, executor.values
    if means(cell.name, "quantity.order", "quantity.position", "quantity.book"):
        return  # an order or a trade has a price too
    fed = [
        (path, values.slice(write.value._replace(stack=path.stack)))
        for write in writes
        for process in executor.traders
        if write.value and write.site.frame in process.frames
        for path in executor.paths(write.site, process)
    ]
    appended = (
        path for path, made in fed if runtime.method(path.site.instruction.name) == "insert" and made.is_market_data
    )
    rolling = next((path for path in appended if is_repeated(program, path)), None)
    if rolling is None:
        return
    warm = next((path for path, made in fed if not is_repeated(program, path) and _is_loaded(made)), None)
    executor.state(
        "Window",
        executor.cite(rolling.site),
        name=cell.name,
        warmedAt=executor.cite(_parting(warm, rolling) if warm else None),
        awaitedAt=executor.cite(_test_of_length(executor, cell)),
    )


def _test_of_length(executor: Executor, window: Cell) -> Site | None:
    """Where an order depends on how many samples a window holds."""
    values = executor.values
    for ref in executor.deciding.comparisons:
        if any(window in values.slice(each).cells for each in values.counted(ref)):
            return ref.frame.site(ref.slot)
    return None


def _parting(path: Path, other: Path) -> Site:
    """The lowest step of a path that another does not take."""
    return next((site for site in reversed(path.sites) if site not in other.sites), path.top)


def _is_loaded(made: Slice) -> bool:
    called = (ref.frame.library.get(ref.slot) for ref in made.refs)
    return bool(made.outsides) or any(each and each.operation.kind in ("load", "sql") for each in called)


def _state_subscriptions(executor: Executor, among: set[Frame]) -> None:
    connects = executor.calls("connect", among=among) or executor.calls("subscribe", among=among)
    lookups = [call for call in executor.calls("read", among=among) if call.operation.subject == "market"]
    modules = {frame.module for frame in among if frame.module}
    if not (connects and lookups and any(named(name, "expiry") for each in modules for name in each.outline.mentions)):
        return
    sends = [site for site in executor.sites(among, Op.CALL) if site.instruction.name.startswith(("send", "subscribe"))]
    for connect in connects:
        _state_subscription(executor, connect, sends, lookups)


def _state_subscription(executor: Executor, connect: Outside, sends: list[Site], lookups: list[Outside]) -> None:
    renewed = [call for call in lookups if _recurs(executor, call.anchor)]
    asking = [connect.site, *(site for site in sends if site.frame.module is connect.site.frame.module)]
    found = {site: _lookups_in(executor, site, lookups) for site in asking}
    rotations = (site for site in asking if _recurs(executor, site) and any(each in renewed for each in found[site]))
    once = (call for calls in found.values() for call in calls if not renewed)
    executor.state(
        "ExpiringSubscription",
        executor.cite(connect.site),
        rotatesAt=executor.cite(next(rotations, None)),
        chosenOnceAt=executor.cite_call(next(once, None)),
    )


def _recurs(executor: Executor, site: Site) -> bool:
    return any(is_periodic(executor.program, path) for path in executor.paths(site))


def _lookups_in(executor: Executor, site: Site, lookups: list[Outside]) -> list[Outside]:
    return [call for call in executor.values.slice(*given(site), past_state=True).outsides if call in lookups]
