"""The collector: what appends market data to a file, which lock it holds, and what it says of each ask."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.audit.code.executor import Executor, Process
from graphlens.audit.code.files import FileWrite, is_exclusive
from graphlens.audit.code.paths import Path, Precedence, exits_in, goes_on_to, paths_down
from graphlens.audit.code.values import given
from graphlens.audit.knowledge import named
from graphlens.graph.store import Node, Term
from graphlens.source.view import Frame, Module, Op, Site, tests_of


@dataclass
class Collector:
    appends: list[FileWrite]
    #: Everything that runs in the processes which only collect, and the paths to the appends in the others.
    frames: set[Frame]
    #: The modules on those paths.
    modules: set[Module]


def find_collector(executor: Executor, writes: list[FileWrite]) -> Collector:
    appends = [write for write in writes if write.appends and not write.is_log and _collects(executor, write)]
    frames = {site.frame for write in appends for path in executor.paths(write.site) for site in path.sites}
    modules = {frame.module for frame in frames if frame.module}
    for process in executor.processes:
        if process not in executor.traders and any(write.site.frame in process.frames for write in appends):
            frames.update(process.frames)
    return Collector(appends, frames, modules)


def _collects(executor: Executor, write: FileWrite) -> bool:
    content, parts = executor.values.slice(*write.content, past_state=True), executor.parts
    nearest = (site.frame.module for path in executor.paths(write.site) for site in path.sites[-3:])
    is_named = any(map(parts.is_collector, nearest))
    if parts.settings.collector or is_named:
        return is_named and not write.address.has_name("audit") and (content.is_streamed or content.is_market_data)
    return write.site.frame not in executor.trading and content.is_market_data


def state_collector(executor: Executor, collector: Collector, writes: list[FileWrite]) -> None:
    if not collector.appends:
        for frame in (each for each in executor.program.frames if each.closure is None):
            if executor.parts.is_collector(frame.module) and _gets_data(executor, frame.module):
                executor.state("UnreadCollector", executor.cite_line(frame, 1))
        return
    locks = _Locks(executor, writes)
    for append in collector.appends:
        at = executor.cite(append.site)
        for process in [each for each in executor.processes if append.site.frame in each.frames] or [executor.possible]:
            for path in executor.paths(append.site, process):
                lock, where = locks.before(path, process)
                executor.state("Append", at, lock=Term(lock), lockAt=where)
        _state_asks(executor, append, at)


def _gets_data(executor: Executor, module: Module | None) -> bool:
    """A module that collects fees or metrics is no collector of market data."""
    program = executor.program
    own = [frame for frame in executor.possible.frames if frame.module is module]
    if executor.parts.settings.collector or executor.calls("subscribe", "receive", among=own):
        return True
    reached = program.lifetime.led_to_by(own)
    stores = any(called.operation.kind in ("store", "sql") for frame in reached for called in frame.library.values())
    return stores and any(call.operation.subject in ("price", "book") for call in executor.calls("read", among=reached))


class _Locks:
    def __init__(self, executor: Executor, writes: list[FileWrite]) -> None:
        self._executor = executor
        self._writes = {write.site: write for write in writes}
        found = ((site, self._refuses_a_second(site)) for site in executor.sites(executor.possible.frames, Op.CALL))
        #: The calls that touch a lock, and whether a second collector surely fails at each.
        self._refuses = {site: refuses for site, refuses in found if refuses is not None}
        self._precedence = Precedence(executor.program, (path for site in self._refuses for path in paths_down(site)))

    def before(self, path: Path, process: Process) -> tuple[str, Node | None]:
        """Held, Absorbed where failing to get it stops nothing, Doubtful, or None; and where it is taken."""
        found: dict[str, Site] = {}
        for earlier, step in self._precedence.before(path, process.roots):
            absorbed = self._executor.handlers.absorbing(earlier)
            if absorbed and goes_on_to(absorbed, step):
                is_told = absorbed.step != earlier.top and step and set(tests_of(step)) - set(tests_of(earlier.top))
                found.setdefault("Doubtful" if is_told else "Absorbed", absorbed.handler)
            else:
                is_held = self._refuses[earlier.site] and self._precedence.is_certain(earlier, step)
                found.setdefault("Held" if is_held else "Doubtful", earlier.site)
        kind = next((kind for kind in ("Held", "Doubtful", "Absorbed") if kind in found), "None")
        return kind, self._executor.cite(found.get(kind))

    def _refuses_a_second(self, site: Site) -> bool | None:
        """None where the call has nothing to do with a lock."""
        frame, call = site
        if write := self._writes.get(site):
            is_lock = write.address.has_name("lock_file")
            return (is_exclusive(write.address) or self._follows_look(site)) if is_lock else None
        if call.index in frame.edges:
            return None
        if named(call.name, "opens", "makes_folder"):
            address = self._executor.values.slice(*given(site))
            options = {*call.keys, *(key for each in address.refs for key in each.instruction.keys)}
            is_folder = named(call.name, "makes_folder") and options.isdisjoint(("recursive", "exist_ok"))
            return (is_folder or is_exclusive(address)) if address.has_name("lock_file") else None
        packages = [package for atom in frame.values[call.args[0]] if (package := getattr(atom, "package", ""))]
        if any(named(package, "lock_library") for package in packages):
            is_managed = any(each.form == "with" for each in frame.code.users.get(call.index, ()))
            return named(call.name, "locks") or is_managed
        return False if packages and named(call.name, "lock_file") else None

    def _follows_look(self, site: Site) -> bool:
        """Whether a PID file is written only once a test of that very file has not stopped the process."""
        exits = [each for each in exits_in([site.frame]) if each.instruction.index < site.instruction.index]
        tested = self._executor.values.deciding([site, *exits])
        return tested.has_name("exists") and tested.has_name("lock_file")


def _state_asks(executor: Executor, append: FileWrite, at: Node | None) -> None:
    values, constants = executor.values, executor.program.constants
    content = values.slice(*append.content, past_state=True)
    fields = [field for each in content.refs for field in constants.own_fields(each)]
    # A `source` that is always the same names the feed, and says nothing of one ask.
    flags = [(name, value) for name, value in fields if named(name, "source_flag")]
    flagged = any(named(name, "ask") or not constants.constant(value) for name, value in flags)
    for name, value in fields:
        if named(name, "ask") and not named(name, "source_flag", "quantity"):
            made = values.slice(value)
            is_venues = made.has_field("ask") or "a" in made.fields
            origin = "Derived" if made.has_field("opposite") else "Venue" if is_venues else "Unknown"
            executor.state("RecordedAsk", at, name=name, origin=Term(origin), flagged=flagged)
