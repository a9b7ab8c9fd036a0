"""How a trader talks to its venue: what it does about a 429, what it logs, and whether it reconnects."""

from __future__ import annotations

from functools import cache

from graphlens.audit.code.executor import Executor, is_raw
from graphlens.audit.code.files import FileWrite
from graphlens.audit.code.paths import Path, carried, counts_attempts, exits_in, lasting_loop, under, without_not
from graphlens.audit.code.values import given
from graphlens.audit.knowledge import named
from graphlens.source.view import Frame, Instruction, Op, Outside, Ref, Site, field_name, made_from, means

TOO_MANY_REQUESTS = 429


def state_transport(executor: Executor, writes: list[FileWrite]) -> None:
    requests = _Requests(executor, writes)
    for call in executor.calls("submit", "cancel", "read"):
        paths = executor.ways(call)
        for path in paths if is_raw(call) else paths[:1]:
            requests.state(call, path)
    for call in executor.calls("connect", among=executor.possible.frames):
        _state_connection(executor, call)


class _Requests:
    def __init__(self, executor: Executor, writes: list[FileWrite]) -> None:
        self._executor = executor
        program = executor.program
        logs = [
            write
            for write in writes
            if write.appends and (write.address.has_name("audit") or not write.address.has_name("ledger_file"))
        ]
        self._logs = {write.site for write in logs}
        #: The functions that append what they are given to any file but the ledger.
        self._loggers = program.lifetime.leading_to(write.site.frame for write in logs) - program.lifetime.outgoing
        self._logged = cache(self._find_logged)
        self._throttle_test = cache(self._find_throttle_test)
        naming = [frame for frame in executor.possible.frames if any(map(_is_throttled, frame.code.instructions))]
        self._naming = set(naming)
        self._any_test = next(filter(None, map(self._throttle_test, naming)), None)

    def state(self, call: Outside, path: Path) -> None:
        executor, sites = self._executor, path.sites
        step = next((each for each in reversed(sites) if self._throttle_test(each.frame)), None)
        test = self._throttle_test(step.frame) if step else None
        waits = _waits_after(test, step) if test and step else []
        delay = executor.values.slice(*(ref for each in waits for ref in _delays(each)))
        # The request itself, its wrapper, and that wrapper's caller: further up, a record is of the trade.
        logged = [self._logged(site) for site in sites[-3:] if site.frame.module and self._logs]
        executor.state(
            "VenueRequest",
            executor.cite_call(call),
            raw=is_raw(call),
            throttleTestedAt=executor.cite(test),
            retriesAfterWait=bool(waits),
            honoursRetryAfter=delay.has_name("headers") and delay.has_name("retry_after"),
            backsOff=step is not None and any(ref in delay for ref in _attempts(step)),
            mayRetryAt=executor.cite(next(filter(_is_retried, reversed(sites)), self._any_test)),
            requestLoggedAt=executor.cite(next((sent for sent, _ in reversed(logged) if sent), None)),
            replyLoggedAt=executor.cite(next((reply for _, reply in reversed(logged) if reply), None)),
        )

    def _find_throttle_test(self, frame: Frame) -> Site | None:
        """A function's first test of whether a request was throttled."""
        program = self._executor.program
        for test in frame.code.of(Op.BRANCH) if frame.module and self._naming else ():
            for each in made_from(frame.code, test.args):
                shared = program.constants.resolve(Ref(frame, each.index)) if each.op is Op.VARIABLE else ()
                parts = (part for ref in shared for part in made_from(ref.frame.code, [ref.slot]))
                callees = {edge.callee for edge in frame.edges.get(each.index, ())} - program.lifetime.outgoing
                if any(map(_is_throttled, (each, *parts))) or callees & self._naming:
                    return Site(frame, test)
        return None

    def _find_logged(self, request: Site) -> tuple[Site | None, Site | None]:
        """Where a call's arguments, and where its whole result, are handed to something that appends to a file."""
        frame, call = request
        sent = {each.index for each in _wholes(frame, call.args[1:], call) if _tells_request(each)}
        request_at = reply_at = None
        for other in frame.code.calls:
            callees = (edge.callee for edge in frame.edges.get(other.index, ()))
            if Site(frame, other) in self._logs or not self._loggers.isdisjoint(callees):
                written = {each.index for each in _wholes(frame, other.args[1:], call)}
                if written & sent or not call.args[1:]:
                    request_at = request_at or Site(frame, other)
                if call.index in written:
                    reply_at = reply_at or Site(frame, other)
        return request_at, reply_at


def _is_throttled(each: Instruction) -> bool:
    return each.op is Op.CONST and each.constant in (TOO_MANY_REQUESTS, str(TOO_MANY_REQUESTS))


def _tells_request(each: Instruction) -> bool:
    return each.op in (Op.PARAM, Op.RECORD) or (isinstance(each.constant, str) and "/" in each.constant)


def _wholes(frame: Frame, slots: tuple[int, ...], request: Instruction) -> list[Instruction]:
    """The values that go whole into these. One field of a value is not the whole, unless it is a response's body."""
    code = frame.code
    found = [code.instructions[slot] for slot in slots]
    for each in found:
        name = field_name(Ref(frame, each.index))
        if each is not request and (not name or means(name, "reply.body")):
            found += [other for slot in code.inputs(each) if (other := code.instructions[slot]) not in found]
    return found


def _waits_after(test: Site, step: Site) -> list[Site]:
    """The sleeps that a throttled request leads to before its loop, or its own function, sends it again."""
    frame, loop = step.frame, step.instruction.loop
    code = frame.code
    is_recursive = any(edge.callee.code is code for edge in frame.each_edge())
    throttled = under(code, test.instruction, without_not(code, test.instruction.args[0])[1])
    calls = (Site(frame, each) for each in throttled if each.op is Op.CALL)
    repeated = (site for site in calls if is_recursive or (loop and code.precedes(site.instruction.index, loop.latch)))
    return list(filter(_delays, repeated))


def _delays(site: Site) -> list[Ref]:
    """What a sleep is given, also where it is written as a promise around a timer. Nothing for any other call."""
    if named(site.instruction.name, "sleeps"):
        return given(site)
    executors = (edge.callee for edge in site.frame.edges.get(site.instruction.index, ()) if edge.kind == "executor")
    return [ref for frame in executors for call in frame.code.calls for ref in _delays(Site(frame, call))]


def _attempts(step: Site) -> list[Ref]:
    """The values that grow with each attempt: what a loop carries, or a parameter that counts."""
    code = step.frame.code
    slots = [each.index for loop in step.instruction.each_loop() for each in carried(code, loop)]
    slots = slots or [slot for slot in code.params if means(code.name_of(slot), "call.retry")]
    return [Ref(step.frame, slot) for slot in slots]


def _is_retried(step: Site) -> bool:
    """Whether a library's retry helper, or a loop that counts attempts, stands around a step."""
    return any(counts_attempts(step.frame.code, loop) for loop in step.instruction.each_loop())


def _state_connection(executor: Executor, call: Outside) -> None:
    lifetime, frame = executor.program.lifetime, call.site.frame
    edges = (edge for each in lifetime.led_to_by([frame]) for edge in each.each_edge())
    after_close = {
        edge: lifetime.led_to_by([edge.callee], None) for edge in edges if means(edge.topic, "trigger.closed")
    }
    again = next(
        (edge.site for edge, frames in after_close.items() if any(each.code is frame.code for each in frames)), None
    )
    exits = exits_in(each for frames in after_close.values() for each in frames)
    package = call.called.external.package if call.called.external else ""
    is_looped = any(lasting_loop(site) for path in executor.paths(call.site) for site in path.sites)
    renews_itself = is_looped or means(package, "trigger.reconnecting")
    is_once = frame in executor.running.frames and not lifetime.recurs(call.site) and call.site.instruction.loop is None
    executor.state(
        "Connection",
        executor.cite(call.site),
        reconnectsAt=executor.cite(again or (call.site if renews_itself else None)),
        exitsAt=executor.cite(next(iter(exits), None)),
        mayReconnect=not (is_once and _is_left_listening(executor, call)),
    )


def _is_left_listening(executor: Executor, call: Outside) -> bool:
    """Whether a plain socket gets a listener and is never closed. A loop over one ends loudly."""
    frame = call.site.frame
    calls = (each for inner in executor.program.lifetime.led_to_by([frame], None) for each in inner.code.calls)
    return (
        named(call.operation.library, "plain_socket")
        and bool(executor.calls("subscribe", among=[frame]))
        and not any(each.name in ("close", "terminate") for each in calls)
    )
