"""Whether a scorer is honest: what it can see, what it fills against, what it pays, and whether it repeats itself."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.audit.code import trees
from graphlens.audit.code.collector import is_market_data
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.files import FileWrite
from graphlens.audit.code.ingredients import cell_names, number
from graphlens.audit.code.ordering import steps, tests_of
from graphlens.audit.code.scorer import Scorer
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Term
from graphlens.source import ir
from graphlens.source.facts.program import descendants, guard_sources
from graphlens.source.flow.code import Do, Instruction, last_name
from graphlens.source.flow.events import Check, Foreign, Frame, Invoke
from graphlens.source.flow.values import ANYTHING, Cell, Mark, Sources, Value, computed, deep_sources, join_all, marks
from graphlens.source.words import means


def state_scorer(executor: Executor, scorer: Scorer, writes: list[FileWrite]) -> None:
    if not scorer.own:
        for frame in executor.one_frame_each(executor.possible):
            if named(frame.routine.qualified_name, "paper") and means(
                frame.routine.name, "quantity.order", "reply.filled"
            ):
                executor.state("PaperFill", executor.cite_line(frame, frame.function.line))
        return
    main = max(scorer.own, key=lambda frame: sum(each.loop is not None for each in frame.routine.code.instructions))
    fees, capital, mentioned = _debits(executor, scorer)
    executor.state(
        "Scorer",
        executor.cite_line(main, main.function.line),
        makesFills=bool(scorer.fills),
        feesAt=fees,
        capitalAt=capital,
        mentionsFees=any(named(name, "fee") for name in mentioned),
        mentionsCapital=any(named(name, "capital") for name in mentioned),
        orderedAt=_ordering(executor, scorer),
    )
    _state_fills(executor, scorer)
    _state_peeks(executor, scorer)
    _state_decisions(executor, scorer)
    _state_outputs(executor, scorer, writes)


def _instructions(frames: list[Frame]) -> Iterator[tuple[Frame, int, Instruction]]:
    """Those that can be reached without an error."""
    for frame in frames:
        code = frame.routine.code
        yield from ((frame, pc, each) for pc, each in enumerate(code.instructions) if code.reaches(0, pc))


def _state_fills(executor: Executor, scorer: Scorer) -> None:
    checks = executor.events(Check, scorer.frames)
    elsewhere = next((check for check in checks if _tests_book(check)), None)
    for fill in scorer.fills:
        prices = computed(*(value for name, value in fill.fields if named(name, "fill_price")))
        depths = [value for name, value in fill.fields if named(name, "depth_consumed")]
        is_measured = any(
            named(name, "book_size", "quote") and not named(name, "depth_consumed")
            for value in depths
            for name in cell_names(value.sources)
        )
        for path in fill.paths:
            tested = {(guard.frame, guard.pc) for guard in tests_of(path)}
            guard = next((check for check in checks if (check.frame, check.pc) in tested and _tests_book(check)), None)
            executor.state(
                "SimulatedFill",
                executor.cite(fill.write),
                atQuote=any(named(name, "quote") for name in cell_names(executor.origins(prices.sources))),
                bookTestedAt=executor.cite(guard),
                bookMentionedAt=executor.cite(elsewhere),
                depthConsumed=Term("Measured" if is_measured else "Constant" if depths else "None"),
            )


def _tests_book(check: Check) -> bool:
    """Whether a test is of the size on offer, or of how many levels there are."""
    written = trees.names(check.instruction.expr) + sorted(
        cell_names(check.guard.value.sources) if _is_call(check) else ()
    )
    has_levels = any(named(name, "quote") and name.lower().endswith("s") for name in written)
    return any(named(name, "book_size") for name in written) or (has_levels and "[]" not in written)


def _is_call(check: Check) -> bool:
    return isinstance(check.instruction.expr, ir.Name) and check.instruction.expr.id[:1] == "%"


def _debits(executor: Executor, scorer: Scorer) -> tuple[Node | None, Node | None, set[str]]:
    """Where fees come off the profit, where an entry comes off the capital, and every name that is read."""
    fees = capital = None
    mentioned: set[str] = set()
    for frame, pc, instruction in _instructions(executor.one_frame_each(scorer.frames)):
        mentioned.update(trees.names(instruction.expr))
        for target, expr, operator in _assignments(instruction):
            if not named(target, "profit", "capital"):
                continue
            spelt = list(executor.ingredients(frame).spelling(expr, pc))
            subtracts = operator == "-" or any(isinstance(each, ir.Op) and each.operator == "-" for each in spelt)
            paid = [each for each in spelt if isinstance(each, ir.Name | ir.Attr) and named(last_name(each), "fee")]
            if subtracts and paid and not any(number(executor.ingredients(frame).of(each, pc)) == 0 for each in paid):
                fees = fees or executor.cite_line(frame, instruction.line)
            is_debit = operator == "-" or (
                isinstance(expr, ir.Op) and expr.operator == "-" and last_name(expr.operands[0]) == target
            )
            if (
                is_debit
                and named(target, "capital")
                and any(not named(name, "fee", "capital") for name in trees.names(expr))
            ):
                capital = capital or executor.cite_line(frame, instruction.line)
    return fees, capital, mentioned


def _assignments(instruction: Instruction) -> Iterator[tuple[str, ir.Expr, str | None]]:
    if instruction.do is Do.ASSIGN and instruction.name[:1] != "%":
        yield instruction.name, instruction.expr, instruction.detail
    elif instruction.do is Do.STORE:
        yield last_name(instruction.detail), instruction.expr, instruction.name
    for node in trees.nodes(instruction.expr):
        if isinstance(node, ir.Entry) and isinstance(node.key, ir.Const):
            yield str(node.key.value), node.value, None


def _ordering(executor: Executor, scorer: Scorer) -> Node | None:
    """Where the data is sorted by time, or refused when its time goes back."""
    for frame, _, instruction in _instructions(executor.one_frame_each(scorer.frames)):
        if instruction.do is Do.CALL and named(last_name(instruction.expr), "sorts"):
            call = instruction.expr
            if any(named(name, "time") for name in trees.names([*call.args, *call.keywords], enter=True)):
                return executor.cite_line(frame, instruction.line)
    for frame in scorer.own:
        loops = [each.body for each in trees.nodes(frame.function.body) if isinstance(each, ir.While | ir.ForEach)]
        for node in trees.nodes(loops):
            if isinstance(node, ir.If) and any(isinstance(each, ir.Raise) for each in node.then):
                orders = [
                    each for each in trees.nodes(node.test) if isinstance(each, ir.Op) and each.operator[0] in "<>"
                ]
                if any(
                    all(any(named(name, "time") for name in trees.names(side)) for side in op.operands) for op in orders
                ):
                    return executor.cite_line(frame, node.line)
    return None


def _state_peeks(executor: Executor, scorer: Scorer) -> None:
    """Reads of what comes after the moment that is being replayed."""
    for frame, pc, instruction in _instructions(scorer.own):
        ingredients = executor.ingredients(frame)
        decides = instruction.do is Do.BRANCH and _controls_fill(scorer, frame, pc)
        for node in ingredients.spelling(instruction.expr, pc) if decides else trees.nodes(instruction.expr):
            how = _peek(node, frame, instruction, decides)
            if how:
                executor.state("Peek", executor.cite_line(frame, instruction.line), how=Term(how), decides=decides)


def _controls_fill(scorer: Scorer, frame: Frame, pc: int) -> bool:
    guards = (guard for fill in scorer.fills for path in fill.paths for guard in path.guards)
    return any(guard.frame.routine is frame.routine and guard.pc == pc for guard in guards)


def _peek(node: ir.Tree, frame: Frame, instruction: Instruction, decides: bool) -> str:
    code = frame.routine.code.instructions
    if isinstance(node, ir.Index) and isinstance(node.key, ir.Op) and node.key.operator == "+":
        counters = {name for loop in instruction.loops() for name in (*loop.carried, code[loop.head + 1].name)}
        counters |= {
            each.name for each in code if each.do is Do.ASSIGN and each.loop and isinstance(each.expr, ir.Index)
        }
        if any(isinstance(each, ir.Name) and each.id in counters for each in node.key.operands):
            return "LaterRow"
    if isinstance(node, ir.Call):
        first = trees.argument(node, 0, "periods")
        is_negative = (isinstance(first, ir.Op) and first.operator == "negate") or (
            isinstance(first, ir.Const) and str(first.value)[:1] == "-"
        )
        if last_name(node) == "shift" and is_negative:
            return "LaterRow"
        replayed = [code[loop.head + 1].expr for loop in instruction.loops() if loop.each]
        invoked = any(
            isinstance(event, Invoke) and event.callee.routine.module and event.instruction is instruction
            for event in frame.events
        )
        if invoked and any(each in replayed for each in node.args if isinstance(each, ir.Name)):
            return "WholeSeries"
    return "Outcome" if decides and isinstance(node, ir.Attr) and named(node.name, "future") else ""


def _state_decisions(executor: Executor, scorer: Scorer) -> None:
    """Each comparison of market data that a live order depends on, and whether the scorer's fills depend on it too."""
    scored = {mark.site for fill in scorer.fills for path in fill.paths for mark in marks(guard_sources(path), "order")}
    routines = {frame.routine for frame in scorer.frames}
    for call in executor.calls("submit"):
        for path in executor.paths(call):
            transport = {step.frame.routine for step in steps(path)[-1:]}
            for mark in marks(guard_sources(path), "order"):
                if mark.site and mark.frame and mark.site.routine not in transport and _is_decision(executor, mark):
                    shared = mark.site.routine in routines
                    at = executor.cite_line(mark.frame, mark.site.line) if mark.frame.routine.module else None
                    executor.state("Decision", at, scorerRuns=shared, fillsDependOnIt=mark.site in scored)


def _is_decision(executor: Executor, mark: Mark) -> bool:
    """A limit on risk is tested on a price as well, and is not the strategy."""
    assert mark.site
    is_risk = means(mark.site.routine.qualified_name, "call.guard")
    return not is_risk and is_market_data(executor.origins(computed(*mark.operands).sources))


def _state_outputs(executor: Executor, scorer: Scorer, writes: list[FileWrite]) -> None:
    calls = executor.events(Foreign, scorer.frames)
    is_seeded = any(
        _seeds(frame, pc, each, executor) for frame, pc, each in _instructions(executor.one_frame_each(scorer.frames))
    )
    drawn = {call.callee: call for call in calls if "random" in (call.callee.package, *call.callee.path)}
    replaying = {step.frame for fill in scorer.fills for path in fill.paths for step in steps(path)}
    reporting = descendants(replaying, spawns=True)
    outputs: list[tuple[Node | None, Value]] = [
        (executor.cite(write.event), write.content)
        for write in writes
        if write.event.frame in reporting
        and not named(write.event.frame.routine.name, "logs")
        and not write.is_named("log_file")
    ]
    for frame, pc, instruction in _instructions(scorer.own):
        if instruction.do is Do.RETURN and frame in replaying and not isinstance(instruction.expr, ir.Const):
            outputs.append(
                (executor.cite_line(frame, instruction.line), executor.ingredients(frame).of(instruction.expr, pc))
            )
    outputs += [each for frame in executor.one_frame_each(replaying) for each in _printed(executor, frame)]
    results: Sources = frozenset().union(*(deep_sources(fill.write.value) | {fill.write.cell} for fill in scorer.fills))
    chosen: Sources = frozenset().union(*(guard_sources(path) for fill in scorer.fills for path in fill.paths))
    for at, value in outputs:
        sources = executor.origins(deep_sources(value) | chosen)
        varying = [mark for mark in marks(sources, "clock", "fresh") if mark.frame in scorer.frames and mark.site]
        random = {mark.site for mark in marks(sources, "random")}
        causes = [
            executor.cite_line(mark.frame, mark.site.line)
            for mark in varying
            if mark.frame and mark.site and mark.frame.routine.module and not (is_seeded and mark.site in random)
        ]
        made = (source.owner for source in sources if isinstance(source, Cell))
        causes += sorted({executor.cite(drawn[each]) or Node() for each in made if each in drawn and not is_seeded})
        if causes or not results.isdisjoint(executor.origins(deep_sources(value))):
            executor.state("ScoreOutput", at, variesBy=causes[0] if causes else None)


def _printed(executor: Executor, frame: Frame) -> Iterator[tuple[Node | None, Value]]:
    """JSON that is printed is a result. The survey leaves printing out, so it is read as it is written."""
    ingredients, end = executor.ingredients(frame), frame.routine.code.end
    for call in filter(trees.is_print, trees.calls(frame.function.body)):
        if any(named(last_name(each), "serialises") for each in trees.calls(call.args)):
            read = [ingredients.of(each, end) for each in trees.nodes(call.args) if isinstance(each, ir.Name | ir.Attr)]
            value = join_all(read) or ANYTHING
            if any(named(last_name(each), "varies") for each in trees.calls(call.args)):
                value = value.tagged(frozenset((Mark("clock", frame.site._replace(line=call.line), frame=frame),)))
            yield executor.cite_line(frame, call.line), value


def _seeds(frame: Frame, pc: int, instruction: Instruction, executor: Executor) -> bool:
    call = instruction.expr
    if instruction.do is not Do.CALL or not named(last_name(call), "seeds") or not (call.args or call.keywords):
        return False
    seed = executor.ingredients(frame).given(call, pc)
    return seed.atoms != (None,) and not marks(seed.sources, "clock", "fresh")
