"""The scorer, which replays recorded data: what it can see, fills against and pays, and whether it repeats itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.files import FileWrite
from graphlens.audit.code.paths import Path, is_switched_off, under
from graphlens.audit.code.values import Slice, given, is_ordering, local_names, spelling
from graphlens.audit.knowledge import named
from graphlens.graph.store import Term
from graphlens.source.view import (
    Code,
    Field,
    Frame,
    Instruction,
    Op,
    Ref,
    Site,
    field_name,
    made_from,
    means,
    names_of,
    runtime,
    terms_of,
    tests_of,
)


@dataclass
class Fill:
    """A made-up trade that is added to a list."""

    site: Site
    fields: list[Field]
    paths: list[Path]


@dataclass
class Scorer:
    #: A frame for each function of its own, and every frame that those lead to.
    own: list[Frame]
    frames: set[Frame]
    fills: list[Fill]

    @property
    def steps(self) -> list[Site]:
        """The instructions on the paths to its fills."""
        return [site for fill in self.fills for path in fill.paths for site in path.sites if site.frame in self.frames]


def find_scorer(executor: Executor) -> Scorer:
    lifetime, running = executor.program.lifetime, executor.running.frames
    seeds = _seeds(executor)
    frames = set(lifetime.led_to_by(seeds, None))
    if any(frame.closure and frame in running for frame in seeds):  # what the scorer never calls is no part of it
        frames.intersection_update(executor.possible.frames)
        started = set(lifetime.led_to_by([frame for frame in seeds if frame in running], None))
        frames = started if _fills(executor, started) else frames
    return Scorer(executor.functions(frames.intersection(seeds)), frames, _fills(executor, frames))


def _seeds(executor: Executor) -> list[Frame]:
    """The frames that are named as a scorer's. In a trader, what is called a score is a signal's."""
    parts, frames = executor.parts, executor.program.frames
    trading = {
        frame.module for process in executor.traders if process.entry for frame in process.frames if frame.closure
    }
    modules = {frame.module for frame in frames}
    backtests = set(filter(parts.is_backtest, modules))
    if parts.settings.scorer:
        return [frame for frame in frames if frame.module in backtests]
    homes = backtests | set(filter(parts.is_scorer, modules - trading))
    seeds = [
        frame
        for frame in frames
        if frame.module in homes or (frame.module and named(frame.qualified_name, "backtest") and _loops(frame))
    ]
    # A module that is merely called a score, and replays nothing, is none.
    return seeds if backtests or any(map(_loops, seeds)) else []


def _loops(frame: Frame) -> int:
    """How many of its instructions stand in a loop."""
    return len([each for each in frame.code.instructions if each.loop])


def _fills(executor: Executor, frames: set[Frame]) -> list[Fill]:
    found = []
    for site in executor.sites(frames, Op.CALL):
        code, call = site.frame.code, site.instruction
        is_added = runtime.method(call.name) == "insert" and code.receiver(call) >= 0
        if is_added and named(code.name_of(code.receiver(call)), "fill_list"):
            fields = [field for ref in given(site) for field in executor.values.record_fields(ref)]
            if all(any(named(name, kind) for name, _ in fields) for kind in ("fill_price", "fill_detail")):
                found.append(Fill(site, fields, executor.paths(site)))
    return found


def state_scorer(executor: Executor, scorer: Scorer, writes: list[FileWrite]) -> None:
    if not scorer.own:
        for frame in executor.functions(executor.possible.frames):
            if named(frame.qualified_name, "paper") and means(frame.name, "quantity.order", "reply.filled"):
                executor.state("PaperFill", executor.cite_line(frame, frame.code.function.line))
        return
    main, functions = max(scorer.own, key=_loops), executor.functions(scorer.frames)
    changes = [change for frame in functions for change in _changes(frame)]
    changes = [change for change in changes if not is_switched_off(executor.program, change.site)]
    mentioned = {name for frame in functions for name in _mentions(frame.code)}
    executor.state(
        "Scorer",
        executor.cite_line(main, main.code.function.line),
        makesFills=bool(scorer.fills),
        feesAt=executor.cite(next((each.site for each in changes if each.pays_fee(executor)), None)),
        capitalAt=executor.cite(next((each.site for each in changes if each.pays_entry), None)),
        mentionsFees=any(named(name, "fee") for name in mentioned),
        mentionsCapital=any(named(name, "capital") for name in mentioned),
        orderedAt=executor.cite(_put_in_order(executor, scorer)),
    )
    deciding = executor.values.deciding(scorer.steps)
    _state_fills(executor, scorer)
    for site in executor.sites(scorer.own, Op.INDEX, Op.CALL, Op.LOAD):
        decides = Ref(site.frame, site.instruction.index) in deciding
        if how := _peek(executor, site, decides):
            executor.state("Peek", executor.cite(site), how=Term(how), decides=decides)
    _state_decisions(executor, scorer, deciding)
    _state_outputs(executor, scorer, writes)


def _mentions(code: Code) -> set[str]:
    """The names that a function reads, and its own variables. What a module only defines does not count."""
    read = {name for each in code.instructions for name in spelling(code, each)}
    return read.union(code.definitions) if code.function.name else read


def _state_fills(executor: Executor, scorer: Scorer) -> None:
    values = executor.values
    of_book = [site for site in executor.sites(scorer.frames, Op.BRANCH) if _tests_book(executor, site)]
    for fill in scorer.fills:
        price = values.slice(*(value for name, value in fill.fields if named(name, "fill_price")), past_state=True)
        depth = values.slice(*(value for name, value in fill.fields if named(name, "depth_consumed")))
        is_measured = any(
            named(name, "book_size", "quote") and not named(name, "depth_consumed") for name in depth.fields
        )
        for path in fill.paths:
            tests = {test for site in path.sites for test in tests_of(site)}
            executor.state(
                "SimulatedFill",
                executor.cite(fill.site),
                atQuote=price.has_field("quote"),
                bookTestedAt=executor.cite(next((site for site in of_book if site.instruction in tests), None)),
                bookMentionedAt=executor.cite(next(iter(of_book), None)),
                depthConsumed=Term("Measured" if is_measured else "Constant" if depth.refs else "None"),
            )


def _tests_book(executor: Executor, test: Site) -> bool:
    """Whether a test is of the size on offer, or of how many levels there are."""
    refs = executor.values.of(Ref(test.frame, test.instruction.args[0]), past_fields=False)
    counted = [ref.at(ref.instruction.args[0]) for ref in refs if field_name(ref) == "length"]
    made = Slice(executor.values, [*refs, *counted])
    indexed = {field_name(ref.at(ref.instruction.args[0])) for ref in made.refs if ref.instruction.op is Op.INDEX}
    has_levels = any(named(name, "quote") and name.lower().endswith("s") for name in made.fields - indexed)
    return has_levels or made.has_name("book_size")


@dataclass
class _Change:
    """A value that is given to a variable, a field or a record's key, with `-=` or otherwise."""

    site: Site
    target: str
    slot: int
    is_debit: bool

    def pays_fee(self, executor: Executor) -> bool:
        frame = self.site.frame
        terms = list(terms_of(frame.code, self.slot)) if named(self.target, "profit", "capital") else []
        fees = [each for each in terms if any(named(name, "fee") for name in names_of(frame.code, each.index)[:2])]
        subtracts = self.is_debit or any(each.op is Op.OPERATOR and each.name == "-" for each in terms)
        return subtracts and any(executor.values.number(Ref(frame, each.index)) != 0 for each in fees)

    @property
    def pays_entry(self) -> bool:
        names = names_of(self.site.frame.code, self.slot) if self.is_debit and named(self.target, "capital") else []
        return any(not named(name, "fee", "capital") for name in names)


def _changes(frame: Frame) -> Iterator[_Change]:
    code = frame.code

    def change(at: Instruction, target: str, slot: int) -> _Change:
        value = code.bare(slot)
        takes_from_itself = value.op is Op.OPERATOR and value.name == "-" and _holds(code, value.args[0], target)
        return _Change(Site(frame, at), target, slot, at.form == "-" or takes_from_itself)

    for name, slots in code.definitions.items():
        yield from (change(code.instructions[slot], name, slot) for slot in slots)
    yield from (change(each, each.name, each.args[1]) for each in code.of(Op.STORE, Op.ASSIGN))
    for each in code.of(Op.RECORD):
        yield from (change(each, key, slot) for key, slot in zip(each.keys, each.args, strict=True))


def _holds(code: Code, slot: int, name: str) -> bool:
    return code.name_of(slot) == name or slot in code.definitions.get(name, ())


def _put_in_order(executor: Executor, scorer: Scorer) -> Site | None:
    """Where the data is sorted by time, or refused when its time goes back."""
    for site in executor.sites(scorer.frames, Op.CALL):
        if any(named(name, "time") for name in trees.sort_keys(site)):
            return site
    for frame, test in executor.sites(scorer.own, Op.BRANCH):
        code = frame.code
        if test.loop and any(each.op is Op.RAISE for each in under(code, test, True)):
            for each in filter(is_ordering, made_from(code, test.args)):
                if all(any(named(name, "time") for name in local_names(code, [slot])) for slot in each.args):
                    return Site(frame, test)
    return None


def _peek(executor: Executor, site: Site, decides: bool) -> str:
    """How an instruction reads what comes after the moment that is being replayed, if it does."""
    frame, each = site
    code = frame.code
    if each.op is Op.LOAD:
        return "Outcome" if decides and named(each.name, "future") else ""
    if each.op is Op.INDEX:
        key = code.bare(each.args[1])
        parts = map(code.bare, key.args if key.op is Op.OPERATOR and key.name == "+" else ())
        return "LaterRow" if any(part.loop and part.op in (Op.PHI, Op.ITERATE, Op.INDEX) for part in parts) else ""
    if each.name == "shift" and each.args[1:]:
        periods = code.bare(each.args[1])
        is_negative = periods.name == "negate" or (executor.values.number(Ref(frame, periods.index)) or 0) < 0
        return "LaterRow" if is_negative else ""
    return "WholeSeries" if _hands_over_series(site) else ""


def _hands_over_series(site: Site) -> bool:
    """Whether a function of the project is given the very list that a loop around the call runs over."""
    frame, each = site
    code = frame.code
    sources = [code.bare(code.instructions[loop.item].args[0]) for loop in each.each_loop() if loop.item >= 0]
    replayed = {
        slot for source in sources for slot in (source.args[1:2] if source.name == "enumerate" else [source.index])
    }
    is_own = any(edge.callee.module for edge in frame.edges.get(each.index, ()))
    return is_own and not replayed.isdisjoint(each.args[1:])


def _state_decisions(executor: Executor, scorer: Scorer, deciding: Slice) -> None:
    """Each comparison of market data that a live order depends on, and whether the scorer's fills depend on it too."""
    scored = {frame.code for frame in scorer.frames}
    sending = {call.site.frame for call in executor.calls("submit")}
    values, compared = executor.values, [Ref(ref.frame, ref.slot) for ref in executor.deciding.comparisons]
    streamed = values.resting_on(compared, lambda made: made.is_streamed)
    of_market = values.resting_on(compared, lambda made: made.reads("price", "book"))
    of_market |= streamed & values.resting_on(compared, lambda made: made.has_field("market_data"))
    for ref in executor.deciding.comparisons:
        # A limit on risk is tested on a price as well, and is not the strategy.
        is_strategy = ref.frame not in sending and not means(ref.frame.qualified_name, "call.guard")
        if is_strategy and (ref.frame, ref.slot) in of_market:
            at = executor.cite(ref.frame.site(ref.slot))
            executor.state("Decision", at, scorerRuns=ref.frame.code in scored, fillsDependOnIt=ref in deciding)


def _state_outputs(executor: Executor, scorer: Scorer, writes: list[FileWrite]) -> None:
    values = executor.values
    is_seeded = any(_seeds_generator(executor, site) for site in executor.sites(scorer.frames, Op.CALL))
    chosen = values.deciding(scorer.steps, past_state=True).refs
    trades = [ref for fill in scorer.fills for ref in given(fill.site)]
    for site, content in _outputs(executor, scorer, writes):
        made = values.slice(*content, past_state=True)
        has_trades = any(ref in made for ref in trades)
        sources = (*made.refs, *(chosen if len(made.refs) > 1 else ()))
        cause = next((ref for ref in sources if ref.frame in scorer.frames and _varies(ref, is_seeded)), None)
        if cause or has_trades:
            varies_by = executor.cite(cause.frame.site(cause.slot) if cause else None)
            executor.state("ScoreOutput", executor.cite(site), variesBy=varies_by)


def _outputs(executor: Executor, scorer: Scorer, writes: list[FileWrite]) -> list[tuple[Site, list[Ref]]]:
    """What the replay writes to a file other than a log, returns, or prints as JSON."""
    replaying = {site.frame for site in scorer.steps}
    reporting = set(executor.program.lifetime.led_to_by(replaying, None))
    outputs = [(write.site, write.content) for write in writes if write.site.frame in reporting and not write.is_log]
    for site in executor.sites(replaying, Op.RETURN, Op.CALL):
        if site.instruction.op is Op.RETURN and site.frame in scorer.own:
            outputs.append((site, [Ref(site.frame, site.instruction.args[0])]))
        elif _is_printed_json(site):
            outputs.append((site, given(site)))
    return outputs


def _is_printed_json(site: Site) -> bool:
    code, call = site.frame.code, site.instruction
    if call.op is not Op.CALL or not named(call.name, "serialises"):
        return False
    following = code.instructions[call.index + 1]
    return following.op is Op.LOG and trees.is_print(following.tree)


def _varies(ref: Ref, is_seeded: bool) -> bool:
    """Whether a value differs from run to run. A date that is given its time does not."""
    each, behaviour = ref.instruction, ref.frame.builtins.get(ref.slot)
    if each.op is not Op.CALL:
        return False
    if behaviour == "random" or "random" in ref.frame.code.access_path(ref.slot)[:-1]:
        return not is_seeded
    return behaviour == "fresh" or (behaviour == "clock" and not (each.name == "Date" and each.args[1:]))


def _seeds_generator(executor: Executor, site: Site) -> bool:
    if not named(site.instruction.name, "seeds") or not given(site):
        return False
    is_none = executor.program.constants.constant(given(site)[0]) == (None,)
    return not is_none and not executor.values.slice(*given(site)).calls_of("clock", "fresh")
