"""How a trader talks to its venue: what it does about a 429, what it logs, and whether it reconnects."""

from __future__ import annotations

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor, is_repeated
from graphlens.audit.code.files import FileWrite
from graphlens.audit.code.ordering import counters, steps
from graphlens.audit.code.orders import is_raw, own_step
from graphlens.audit.knowledge import named
from graphlens.source import ir
from graphlens.source.facts.program import descendants
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Check, Event, Exit, Invoke, Outside, Visit, visits
from graphlens.source.flow.values import Obj, Opaque, Value, join_all, marks, parts, word_of
from graphlens.source.words import means

TOO_MANY_REQUESTS = 429


class Transport:
    def __init__(self, executor: Executor, writes: list[FileWrite]) -> None:
        self.executor = executor
        self.calls = executor.calls("submit", "cancel", "read")
        #: The appends to any file but the ledger.
        self._logs = {
            write.event: write
            for write in writes
            if write.appends and (write.is_named("audit") or not write.is_named("ledger_file"))
        }
        self._logging = {event.frame for event in self._logs}
        checks = reversed(executor.one_check_each(executor.possible))
        #: Each function's first test of whether a request was throttled.
        self._throttle_tests = {check.frame.routine: check for check in checks if _tests_throttle(check)}
        self.connects = [call for call in executor.program.calls("connect") if call.frame in executor.possible]

    def state(self) -> None:
        executor = self.executor
        anywhere = next(iter(self._throttle_tests.values()), None)
        for call in self.calls:
            paths = executor.paths(call)[:4]
            for path in paths if is_raw(call) else paths[:1]:
                self._state_request(call, path, anywhere)
        for call in self.connects:
            self._state_connection(call)

    def _state_request(self, call: Outside, path: Visit, anywhere: Check | None) -> None:
        executor, way = self.executor, steps(path)
        step = next((each for each in reversed(way) if each.frame.routine in self._throttle_tests), None)
        test = self._throttle_tests[step.frame.routine] if step else None
        waits = _waits_after(test, step) if test and step else []
        honours, grows = _kind_of_wait(executor, step, waits) if step else (False, False)
        logged = self._logged(call, way)
        executor.state(
            "VenueRequest",
            executor.cite(own_step(path)),
            raw=is_raw(call),
            throttleTestedAt=executor.cite(test),
            retriesAfterWait=bool(waits),
            honoursRetryAfter=honours,
            backsOff=grows,
            mayRetryAt=executor.cite(next((each for each in reversed(way) if _is_retried(each)), anywhere)),
            requestLoggedAt=executor.cite(logged.get("request")),
            replyLoggedAt=executor.cite(logged.get("reply")),
        )

    def _logged(self, call: Outside, way: tuple[Event, ...]) -> dict[str, Event]:
        """Where the request, and where the whole reply, is handed to something that appends to a file."""
        found: dict[str, Event] = {}
        for frame in dict.fromkeys(step.frame for step in way[-3:] if self._logs):
            for event in frame.events:
                if event not in way and (content := self._appended(event)):
                    atoms = [atom for _, part in parts(content) for atom in part.atoms]
                    if any(_is_whole_reply(atom, call) for atom in atoms):
                        found.setdefault("reply", event)
                    if _holds_request(atoms, call):
                        found.setdefault("request", event)
        return found

    def _appended(self, event: Event) -> Value | None:
        if event in self._logs:
            return self._logs[event].content
        if not isinstance(event, Invoke) or not event.callee.does.isdisjoint(("submit", "cancel", "read")):
            return None
        # A write to an open stream is no store to the survey.
        for visit in (
            visits(event.callee.events, depth=2)
            if "store" in event.callee.does or event.callee in self._logging
            else ()
        ):
            if visit.event in self._logs:
                content = self._logs[visit.event].content
                # A frame that many calls share was run on stand-ins, and not on this call's arguments.
                return join_all([content, *event.arguments.values()]) if event.callee.shared else content
        return None

    def _state_connection(self, call: Outside) -> None:
        executor = self.executor
        listeners = [
            event for event in call.frame.events if isinstance(event, Invoke) and means(event.topic, "trigger.closed")
        ]
        after_close = descendants([each.callee for each in listeners], spawns=True)
        again = next(
            (each for each in listeners if any(frame.routine is call.frame.routine for frame in after_close)), None
        )
        looped = any(is_repeated(Visit(step, ())) for path in executor.paths(call) for step in steps(path))
        exits = next((event for event in executor.events(Exit, after_close)), None)
        package = call.receiver.package if call.receiver else ""
        executor.state(
            "Connection",
            executor.cite(call),
            reconnectsAt=executor.cite(again or (call if looped or means(package, "trigger.reconnecting") else None)),
            exitsAt=executor.cite(exits),
            mayReconnect=call.frame not in executor.running
            or not _is_left_listening(call)
            or executor.program.recurs(call)
            or call.instruction.loop is not None,
        )


def _is_left_listening(call: Outside) -> bool:
    """Whether a plain socket gets a listener and is never closed. A loop over one ends loudly."""
    if not named(call.operation.library, "plain_socket"):
        return False
    listens = any(isinstance(event, Outside) and event.kind == "subscribe" for event in call.frame.events)
    return listens and not any(
        last_name(each) in ("close", "terminate") for each in trees.calls(call.frame.function.body, enter=True)
    )


def _tests_throttle(check: Check) -> bool:
    own = marks(check.guard.value.sources, "equal", "member")
    for mark in own if len(own) < 6 else ():
        if any(
            atom in (TOO_MANY_REQUESTS, str(TOO_MANY_REQUESTS))
            for value in mark.operands
            for _, part in parts(value, depth=1)
            for atom in part.atoms
            if isinstance(atom, int | str)
        ):
            return mark.frame is check.frame or isinstance(check.instruction.expr, ir.Name)
    return any(
        isinstance(node, ir.Const) and node.value == TOO_MANY_REQUESTS for node in trees.nodes(check.instruction.expr)
    )


def _waits_after(test: Check, step: Event) -> list[int]:
    """The sleeps that a throttled request leads to before its loop, or its own function, sends it again."""
    code, branch = step.frame.routine.code, test.instruction
    assert branch.jump
    is_recursive = any(
        isinstance(event, Invoke) and event.callee.routine is step.frame.routine for event in step.frame.events
    )
    loop = step.instruction.loop
    found = []
    for pc in range(test.pc + 1, code.end):
        each = code.instructions[pc]
        if each.do is Do.CALL and code.reaches(test.pc, pc) and pc < test.guard.until and _sleeps(each.expr):
            backs = (
                at
                for at in range(pc, code.end)
                if code.instructions[at].do is Do.BACK and code.instructions[at].loop is loop
            )
            if is_recursive or (loop and any(code.reaches(pc, at) for at in backs)):
                found.append(pc)
    return found


def _kind_of_wait(executor: Executor, step: Event, waits: list[int]) -> tuple[bool, bool]:
    """Whether the sleeps are computed from the reply's Retry-After, and whether from the count of attempts."""
    ingredients, code = executor.ingredients(step.frame), step.frame.routine.code.instructions
    spelt = [node for pc in waits for node in ingredients.spelling(code[pc].expr, pc)]
    keys = (
        str(each.value) if isinstance(each, ir.Const) else each.name
        for each in spelt
        if isinstance(each, ir.Const | ir.Attr)
    )
    told = any(named(name, "headers") for name in trees.names(spelt))
    attempts = counters(step) | {
        each.name for each in step.frame.function.params if means(each.name, "call.retry") and not step.instruction.loop
    }
    return told and any(named(key, "retry_after") for key in keys), not attempts.isdisjoint(
        trees.names(spelt, enter=True)
    )


def _sleeps(call: ir.Call) -> bool:
    return any(named(last_name(each), "sleeps") for each in trees.calls(call, enter=True))


def _is_retried(step: Event) -> bool:
    """Whether a library's retry helper, or a loop that counts attempts, stands around a step."""
    if step.frame.routine.module is None:
        return step.frame.routine.name == "attempts"
    return any(means(name, "call.retry") for name in counters(step))


def _is_whole_reply(atom: object, call: Outside) -> bool:
    if not isinstance(atom, Opaque) or atom.call is not call:
        return False
    return atom is call.reply or (atom.owner is call.reply and means(atom.name, "reply.body"))


def _holds_request(atoms: list[object], call: Outside) -> bool:
    """Whether the address of a raw request, or an argument of a library's call, is among what is written."""
    sent = [atom for name, value in call.fields if name not in ("method", "verb") for atom in value.atoms]
    addresses = [word_of(atom) for atom in sent if "/" in word_of(atom)]
    if any("/" in word_of(atom) and word_of(atom) in address for atom in atoms for address in addresses):
        return True
    return not call.fields or any(atom in sent for atom in atoms if isinstance(atom, Obj | Opaque | str))
