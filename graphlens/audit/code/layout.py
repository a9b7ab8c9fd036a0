"""How the code is divided: dry-run branches, settings, what the strategy imports, and what is printed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from graphlens.audit import stating
from graphlens.audit.code import trees
from graphlens.audit.code.collector import Collector
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.ingredients import number
from graphlens.audit.code.orders import is_raw
from graphlens.audit.code.scorer import Scorer
from graphlens.audit.knowledge import named
from graphlens.graph.store import Place, Term
from graphlens.project.lines import Lines
from graphlens.source import ir
from graphlens.source.flow.code import last_name, written_path
from graphlens.source.flow.events import Check, Frame, Invoke, Outside
from graphlens.source.flow.flatten import rehearses
from graphlens.source.flow.values import Cell, Opaque, Site
from graphlens.source.models import EFFECTS
from graphlens.source.models.names import plain
from graphlens.source.modules import Module
from graphlens.source.words import means

LONGEST_RECORD = 200


def state_layout(executor: Executor, collector: Collector, scorer: Scorer) -> None:
    frames = executor.one_frame_each(executor.trading)
    moded = {module for module in {each.routine.module for each in frames} if module and _mentions_modes(module)}
    for frame in (each for each in frames if each.routine.module in moded):
        for line, difference in _mode_branches(frame, frame.function.body):
            executor.state("ModeBranch", executor.cite_line(frame, line), differsIn=Term(difference))
    _state_settings(executor)
    _state_imports(executor, scorer)
    _state_prints(executor, executor.trading | collector.frames)


def _mentions_modes(module: Module) -> bool:
    """A key such as `config.get("dry_run")` is a text, and so is no mention."""
    return any(
        name == "get" or means(name, "mode.paper", "mode.live", "mode.setting") for name in module.outline.mentions
    )


def _mode_branches(frame: Frame, body: list[ir.Stmt]) -> Iterator[tuple[int, str]]:
    """Each test of dry-run mode in a function, and what the two modes differ in."""
    blocks = [body]
    for node in trees.nodes(body):
        blocks += [
            block
            for name in ("body", "then", "otherwise")
            if isinstance(block := getattr(node, name, None), list) and not isinstance(node, ir.Function)
        ]
        if isinstance(node, ir.Choice) and _is_live_when(node.test) is not None:
            sides = (node.then, node.otherwise)
            if all(_is_setting(side) for side in sides) and node.then != node.otherwise:
                yield node.line, "Setting"
            elif trees.calls(list(sides)) and _effect_lines(frame) & {call.line for call in trees.calls(list(sides))}:
                yield node.line, "VenueCall"
    for block in blocks:
        for position, statement in enumerate(block):
            if isinstance(statement, ir.If) and (difference := _difference(frame, statement, block[position + 1 :])):
                yield statement.line, difference


def _is_live_when(test: ir.Expr) -> bool | None:
    if isinstance(test, ir.Op) and test.operator == "not":
        inner = _is_live_when(test.operands[0])
        return None if inner is None else not inner
    return rehearses(test)


def _is_setting(expr: ir.Expr) -> bool:
    if isinstance(expr, ir.Const):
        return type(expr.value) in (int, float)
    return isinstance(expr, ir.Name | ir.Attr) and _is_policy(last_name(expr))


def _is_policy(name: str) -> bool:
    return means(name, "state.risk", "request.size") and not means(name, "call.not_guard", "call.retry")


def _effect_lines(frame: Frame) -> set[int]:
    """The lines of a function that lead to the venue."""
    return {
        event.site.line
        for event in frame.events
        if isinstance(event, Outside)
        or (isinstance(event, Invoke) and not event.callee.does.isdisjoint((*EFFECTS, "read")))
    }


def _difference(frame: Frame, branch: ir.If, rest: list[ir.Stmt]) -> str:
    """RiskCheck, Setting, Bookkeeping, VenueCall, or nothing for another test or one that only chooses what to log."""
    test = branch.test
    if isinstance(test, ir.Op) and test.operator in ("and", "or"):
        parts = [each for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator in ("and", "or")]
        others = [side for each in parts for side in each.operands if side not in parts]
        modes = [side for side in others if _is_live_when(side) is not None]
        limits = [side for side in others if side not in modes and _limits(side)]
        return "RiskCheck" if modes and limits and _leaves(branch.then) and _trades(frame) else ""
    is_live = _is_live_when(test)
    if is_live is None:
        return ""
    live, dry = (branch.then, branch.otherwise) if is_live else (branch.otherwise, branch.then)
    live, dry = (
        live + (rest if _leaves(dry) and not _leaves(live) else []),
        dry + (rest if _leaves(live) and not _leaves(dry) else []),
    )
    checks = [
        {last_name(call) for call in trees.calls(tests)} | set(trees.names(tests))
        for tests in (_limit_tests(live), _limit_tests(dry))
    ]
    if checks[0] != checks[1] and _trades(frame):
        return "RiskCheck"
    numbers = [_settings_in(side) for side in (live, dry)]
    # A size that only the dry run sets is its make-believe account, and no setting.
    changed = (name for name, value in numbers[1].items() if value != numbers[0].get(name))
    if any(name in numbers[0] or means(name, "state.risk") for name in changed) and not _leaves(dry):
        return "Setting"
    lines = {call.line for call in trees.calls(live)}
    if _effect_lines(frame).isdisjoint(lines) or not _trades(frame):
        return ""
    return "VenueCall" if _books(live) == _books(dry) else "Bookkeeping"


def _trades(frame: Frame) -> bool:
    return not frame.does.isdisjoint(EFFECTS)


def _leaves(body: list[ir.Stmt]) -> bool:
    return bool(body) and isinstance(body[-1], trees.LEAVES)


def _limits(test: ir.Expr) -> bool:
    """Whether a test compares something with a limit on risk, or asks a function that does."""
    asked = (last_name(call) for call in trees.calls(test))
    if any(means(name, "call.guard") and not means(name, "call.not_guard") for name in asked):
        return True
    orders = [each for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator[0] in "<>"]
    return any(
        means(name, "state.risk") and not means(name, "call.not_guard", "call.retry") for name in trees.names(orders)
    )


def _limit_tests(body: list[ir.Stmt]) -> list[ir.Expr]:
    return [
        each.test for each in trees.nodes(body) if isinstance(each, ir.If) and _leaves(each.then) and _limits(each.test)
    ]


def _settings_in(body: list[ir.Stmt]) -> dict[str, object]:
    assigned = (
        each
        for each in body
        if isinstance(each, ir.Assign) and isinstance(each.value, ir.Const) and _is_setting(each.value)
    )
    return {last_name(each.target): each.value for each in assigned if _is_policy(last_name(each.target))}


def _books(body: list[ir.Stmt]) -> set[str]:
    """The state that a branch changes, and the other things that it does with orders and positions."""
    stores = (
        each.target
        for each in trees.nodes(body)
        if isinstance(each, ir.Assign | ir.Delete) and not isinstance(each.target, ir.Name)
    )
    methods = (
        each.value.callee
        for each in trees.nodes(body)
        if isinstance(each, ir.Evaluate) and isinstance(each.value, ir.Call)
    )
    paths = [written_path(each) for each in stores] + [written_path(each)[:-1] for each in methods]
    return {
        name
        for path in paths
        for name in path
        if means(name, "quantity.position", "quantity.order", "quantity.balance")
    }


def _state_settings(executor: Executor) -> None:
    """The numbers that the trader's tests and orders depend on."""
    sources = [check.guard.value.sources for check in executor.events(Check, executor.trading)]
    sources += [executor.facts.request(call).sources for call in executor.calls("submit")]
    cells = [each for each in frozenset().union(*sources) if isinstance(each, Cell) and not isinstance(each, Opaque)]
    lines = Lines()
    for cell in cells:
        numbers = [atom for atom in cell.value.atoms if type(atom) in (int, float)] if cell.value else []
        if numbers and cell.site and cell.value and cell.name[0] not in "[%" and cell not in executor.program.writes:
            place = Place(cell.site.file, _line_of(cell.name, cell.site, lines))
            at = stating.site(executor.facts.graph, place)
            executor.state(
                "LiveSetting",
                at,
                name=cell.name,
                settingKey=plain(cell.name),
                number=float(numbers[0]),
                fixed=number(cell.value) is not None,
            )


def _line_of(name: str, site: Site, lines: Lines) -> int:
    """The fields of a record all have the line on which it starts."""
    following = enumerate(lines.span(site.file, site.line, site.line + LONGEST_RECORD), site.line)
    return next((at for at, line in following if re.search(rf"\b{re.escape(name)}\b", line)), site.line)


def _state_imports(executor: Executor, scorer: Scorer) -> None:
    venue = [call for call in executor.program.calls(*EFFECTS, "read") if not call.guessed]
    packages = {call.receiver.package for call in venue if call.receiver and call.receiver.package and not is_raw(call)}
    roots = {package_of(package) for package in packages}
    scoring = {
        frame.routine.module
        for frame in scorer.own
        if frame.routine.module and executor.is_part(frame.routine.module, "scorer", "scorer", "backtest")
    }
    parts: dict[Module, Frame] = {}
    for frame in sorted(executor.one_frame_each(executor.possible), key=lambda each: each not in executor.running):
        module = frame.routine.module
        if module and (
            module in scoring or (frame.routine.parent and executor.is_part(module, "strategy", "strategy"))
        ):
            parts.setdefault(module, frame)
    for module, frame in parts.items():
        outline = module.outline
        if not any(named(name, "market_data", "fill_price", "fill_detail") for name in outline.mentions):
            continue  # a strategy for logging in, or for retrying
        used = [
            each.specifier
            for name, each in outline.imports.items()
            if name in outline.mentions and package_of(each.specifier) in roots
        ]
        direct = next((call for call in venue if call.site.routine.module is module), None)
        coupling = executor.cite_line(frame, outline.specifiers.get(used[0], 1)) if used else executor.cite(direct)
        part = "scorer" if module in scoring else "strategy"
        executor.state(
            "DecisionModule",
            executor.cite_line(frame, frame.function.line or 1),
            name=part,
            coupledAt=coupling,
            imports=used[0] if used else None,
        )


def package_of(specifier: str) -> str:
    return "/".join(specifier.split("/")[:2]) if specifier[:1] == "@" else specifier.replace(".", "/").split("/")[0]


def _state_prints(executor: Executor, among: set[Frame]) -> None:
    for frame in executor.one_frame_each(among):
        if not frame.routine.module or frame.routine.module.outline.mentions.isdisjoint(("console", "print")):
            continue
        prints = list(filter(trees.is_print, trees.calls(frame.function.body)))
        if (
            prints
            and not means(frame.routine.name, "call.log")
            and not means(frame.routine.qualified_name, "call.logger")
        ):
            executor.state(
                "Print", executor.cite_line(frame, prints[0].line), name=".".join(written_path(prints[0].callee))
            )
