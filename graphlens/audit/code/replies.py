"""What the project reads of the venue's replies, and which tests rest on that."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from graphlens.audit.code.executor import Executor, is_raw
from graphlens.audit.code.values import Slice
from graphlens.audit.knowledge import named
from graphlens.source.view import Frame, Op, Outside, Ref, Site, field_name, means

_OUTCOMES = ("reply.success", "reply.error", "reply.code", "reply.filled", "status.cancelled")
_ACTIONS = (Op.CALL, Op.STORE, Op.STORE_INDEX, Op.ASSIGN, Op.DELETE, Op.RETURN, Op.RAISE)


class Read(NamedTuple):
    """A field of what the venue itself said. The status of an HTTP response is not that."""

    name: str
    ref: Ref


class Test(NamedTuple):
    site: Site
    made_from: Slice


class Replies:
    """Of effects and of reads of the account. A reply is not followed through lasting state."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._program = executor.program
        self._values = executor.values

    def reads(self, call: Outside) -> list[Read]:
        """The fields that tell how a request ended."""
        return self._reads.get(call, [])

    def tests(self, call: Outside) -> list[Test]:
        """Those that do more than log, the most direct first."""
        return self._tests.get(call, [])

    def outcome_test(self, call: Outside) -> Site | None:
        return self._first_test(call, self.reads(call))

    def status_test(self, call: Outside) -> Site | None:
        return self._first_test(call, [read for read in self.reads(call) if named(read.name, "terminal")])

    def _first_test(self, call: Outside, reads: list[Read]) -> Site | None:
        return next((site for site, made in self.tests(call) if any(read.ref in made for read in reads)), None)

    @cached_property
    def _frames(self) -> list[Frame]:
        return [frame for frame in self._executor.possible.frames if frame.module]

    @cached_property
    def _requesting(self) -> set[Frame]:
        """The functions on the way to such a request, its HTTP helper included. Provenance finds any others."""
        calls = (call for call in self._program.outsides.all if call.is_effect or call.reads_account)
        frames: set[Frame] = set()
        for call in calls:
            frames.update((call.anchor.frame, *(edge.callee for edge in call.stack)))
        return frames | self._program.lifetime.making(lambda call: call.is_effect)

    def _may_be_reply(self, ref: Ref) -> bool:
        provenance = self._program.provenance
        return ref.frame in self._requesting or bool(provenance.of(ref) & (provenance.effects | provenance.account))

    @cached_property
    def _reads(self) -> dict[Outside, list[Read]]:
        found: dict[Outside, list[Read]] = {}
        for frame in self._frames:
            for ref in (Ref(frame, each.index) for each in frame.code.of(Op.LOAD, Op.INDEX, Op.CALL, Op.OPERATOR)):
                name = _field(ref)
                is_telling = bool(name) and (named(name, "terminal") or means(name, *_OUTCOMES))
                if is_telling and self._may_be_reply(ref) and not self._values.literal_field(ref):
                    for call in self._values.slice(ref).outsides:
                        if not self._is_of_response(ref, call):
                            found.setdefault(call, []).append(Read(name, ref))
        return found

    def _is_of_response(self, ref: Ref, call: Outside) -> bool:
        if ref.instruction.op is not Op.LOAD or not is_raw(call) or call.operation.fixed.get("reply") == "body":
            return False
        owners = self._program.constants.resolve(ref.at(ref.instruction.args[0]))
        return any(each.slot in each.frame.library for each in owners)

    @cached_property
    def _tests(self) -> dict[Outside, list[Test]]:
        found: dict[Outside, list[Test]] = {}
        for frame in self._frames:
            for branch in frame.code.of(Op.BRANCH):
                ref, site = Ref(frame, branch.args[0]), Site(frame, branch)
                if self._may_be_reply(ref) and _acts(site):
                    made = self._values.slice(ref)
                    for call in made.outsides:
                        found.setdefault(call, []).append(Test(site, made))
        return {
            call: sorted(tests, key=lambda test: (len(test.made_from.refs), test.site.place))
            for call, tests in found.items()
        }


def _field(ref: Ref) -> str:
    """The field that an instruction reads, or asks for as in `"error" in reply`."""
    each = ref.instruction
    key = ref.frame.code.instructions[each.args[0]].constant if each.op is Op.OPERATOR and each.name == "in" else None
    return key if isinstance(key, str) else field_name(ref)


def _acts(test: Site) -> bool:
    code, index = test.frame.code, test.instruction.index
    decided = (each for each in code.instructions[index:] if each.controls >> index & 1 and each.op in _ACTIONS)
    return any(each.op is not Op.CALL or not means(each.name, "call.log") for each in decided)
