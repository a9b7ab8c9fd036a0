"""How the code is divided: its settings, what the strategy imports, and what is printed."""

from __future__ import annotations

import re

from graphlens.audit import stating
from graphlens.audit.code import trees
from graphlens.audit.code.collector import Collector
from graphlens.audit.code.executor import Executor, is_raw
from graphlens.audit.code.scorer import Scorer
from graphlens.audit.code.values import given, number_of
from graphlens.audit.knowledge import named
from graphlens.graph.store import Place
from graphlens.project.lines import Lines
from graphlens.source.view import EFFECTS, Frame, Module, Op, Outside, Ref, cells_at, means, plain

#: How many lines past the start of a record its field is looked for.
LONGEST_RECORD = 200


def state_layout(executor: Executor, collector: Collector, scorer: Scorer) -> None:
    _state_settings(executor)
    _state_imports(executor, scorer)
    for frame, log in executor.sites(executor.trading | collector.frames, Op.LOG):
        is_logger = means(frame.name, "call.log") or means(frame.qualified_name, "call.logger")
        if trees.is_print(log.tree) and not is_logger:
            name = "print" if log.name == "print" else "console.log"
            first = next(each for each in frame.code.of(Op.LOG) if trees.is_print(each.tree))
            executor.state("Print", executor.cite_line(frame, first.line), name=name)


def _state_settings(executor: Executor) -> None:
    """The named numbers that the trader's tests and orders depend on, and that nothing changes."""
    values, lines = executor.values, Lines()
    tests = [Ref(frame, test.args[0]) for frame, test in executor.sites(executor.trading, Op.BRANCH)]
    asked = [ref for call in executor.calls("submit") for ref in given(call.site)]
    for ref in values.slice(*tests, *asked).refs:
        name = ref.instruction.name
        if ref.instruction.op not in (Op.LOAD, Op.VARIABLE) or any(cell in values.writes for cell in cells_at(ref)):
            continue
        made = executor.program.constants.resolve(ref)
        for each in made:
            if each.frame.module and (number := number_of(each.instruction)) is not None:
                at = stating.site(executor.graph, _place_of(name, each, each.frame.module, lines))
                facts = {"name": name, "settingKey": plain(name)}
                executor.state("LiveSetting", at, **facts, number=float(number), fixed=len(made) == 1)


def _place_of(name: str, constant: Ref, module: Module, lines: Lines) -> Place:
    """A function's equal constants are one instruction, and the fields of a record all have its first line."""
    users = constant.frame.code.users.get(constant.slot, ())
    start = next((each for each in users if name in (each.name, *each.keys)), constant.instruction).line
    following = enumerate(lines.span(module.name, start, start + LONGEST_RECORD), start)
    return Place(module.name, next((at for at, line in following if re.search(rf"\b{re.escape(name)}\b", line)), start))


def _state_imports(executor: Executor, scorer: Scorer) -> None:
    venue = [call for call in executor.program.outsides.of(*EFFECTS, "read") if not call.called.is_guessed]
    scoring = set(filter(executor.parts.is_scorer, {frame.module for frame in scorer.own}))
    first: dict[Module, Frame] = {}
    for frame in sorted(executor.functions(executor.possible.frames), key=executor.is_unseen):
        if frame.module and (frame.closure or frame.module in scoring):
            first.setdefault(frame.module, frame)
    for module, frame in first.items():
        # There are also strategies for logging in, or for retrying.
        if (module in scoring or executor.parts.is_strategy(module)) and any(
            named(name, "market_data", "fill_price", "fill_detail") for name in module.outline.mentions
        ):
            _state_coupling(executor, module, frame, "scorer" if module in scoring else "strategy", venue)


def _state_coupling(executor: Executor, module: Module, frame: Frame, part: str, venue: list[Outside]) -> None:
    externals = (call.called.external for call in venue if not is_raw(call))
    sdks, outline = {package_of(each.package) for each in externals if each and each.package}, module.outline
    used = (each.specifier for name, each in outline.imports.items() if name in outline.mentions)
    sdk = next((specifier for specifier in used if package_of(specifier) in sdks), None)
    direct = next((call.site for call in venue if call.site.frame.module is module), None)
    executor.state(
        "DecisionModule",
        executor.cite_line(frame, frame.code.function.line),
        name=part,
        coupledAt=executor.cite_line(frame, outline.specifiers.get(sdk, 1)) if sdk else executor.cite(direct),
        imports=sdk,
    )


def package_of(specifier: str) -> str:
    return "/".join(specifier.split("/")[:2]) if specifier[:1] == "@" else specifier.replace(".", "/").split("/")[0]
