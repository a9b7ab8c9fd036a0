"""The scorer: the code that replays recorded data, and the fills that it makes up."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.audit.code.executor import Executor
from graphlens.audit.knowledge import named
from graphlens.source.facts.program import descendants
from graphlens.source.flow.events import Frame, Visit, Write
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import Value, parts
from graphlens.source.modules import Module


@dataclass
class Fill:
    write: Write
    fields: list[tuple[str, Value]]
    paths: list[Visit]


@dataclass
class Scorer:
    #: A frame for each function of its own, and every frame that those lead to.
    own: list[Frame]
    frames: set[Frame]
    fills: list[Fill]


def find_scorer(executor: Executor) -> Scorer:
    deciding = {
        step.site.routine.module
        for process in executor.traders
        if process.entry
        for frame in process.frames
        if frame.routine.parent
        for step in frame.events[:1]
    }
    seeds = {frame for frame in executor.program.survey.frames if _is_scorer(executor, frame, deciding)}
    # A module that is merely called a score, and replays nothing, is none.
    loops = any(each.loop for frame in seeds for each in frame.routine.code.instructions)
    if not (loops or any(executor.is_part(frame.routine.module, "scorer", "backtest") for frame in seeds)):
        seeds = set()
    frames = descendants(seeds, spawns=True)
    if frames & executor.running:  # what the scorer never calls is no part of it
        frames &= executor.possible
        started = descendants(seeds & executor.running, spawns=True)
        if any(_fields(write) for write in executor.events(Write, started)):
            frames = started
    writes = [(write, _fields(write)) for write in executor.events(Write, frames)]
    fills = [Fill(write, fields, _within(executor, write, frames)) for write, fields in writes if fields]
    return Scorer(executor.one_frame_each(seeds & frames), frames, fills)


def _is_scorer(executor: Executor, frame: Frame, deciding: set[Module | None]) -> bool:
    """In a trader, what is called a score is a signal's."""
    routine = frame.routine
    if routine.module is None or not frame.function.body:
        return False
    if executor.is_part(routine.module, "scorer", "backtest"):
        return True
    if executor.settings.scorer:
        return False
    is_apart = routine.module not in deciding and executor.is_part(routine.module, "scorer", "scorer")
    return is_apart or (named(routine.qualified_name, "backtest") and routine.code.end > 30)


def _fields(write: Write) -> list[tuple[str, Value]]:
    """The fields of a trade that is added to a list, or nothing for any other write."""
    if write.how != "insert" or write.path[:1] == (FILES,):
        return []
    fields = [(name, value) for name, value in parts(write.value, depth=1) if name]
    is_trade = all(any(named(name, kind) for name, _ in fields) for kind in ("fill_price", "fill_detail"))
    return fields if is_trade and any(named(name, "fill_list") for name in write.path[-1:]) else []


def _within(executor: Executor, write: Write, frames: set[Frame]) -> list[Visit]:
    found = executor.program.paths(write)[:8]
    return [Visit(write, tuple(call for call in path.through if call.frame in frames)) for path in found]
