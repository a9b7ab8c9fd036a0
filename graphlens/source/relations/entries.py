"""The ways to an order that opens or adds to a position, each with the limits that stand on it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from graphlens.source.linking.atoms import Frame, Site
from graphlens.source.relations.constants import Ref
from graphlens.source.relations.limits import Limit, Limits
from graphlens.source.relations.mirrors import Mirror
from graphlens.source.relations.outside import Outside
from graphlens.source.relations.program import Program
from graphlens.source.relations.provenance import PARAMETERS
from graphlens.source.relations.requests import Request
from graphlens.source.relations.ways import Way, own_sites, starters
from graphlens.source.ssa import Code, Instruction, Op
from graphlens.source.words import means, quantity_of

_CAPS = ("cluster", "count", "total", "single")
_OF_PARAMETERS = (1 << PARAMETERS) - 1


@dataclass(eq=False)
class Entry:
    way: Way
    #: Each limit, with the call on the way that it stands before. Innermost first.
    limits: dict[Limit, Site]
    #: Whether its side or a name says that it opens. Otherwise nothing says that it closes.
    opens: bool
    #: Whether a name on its way speaks of an exit, though a nearer one does not.
    may_close: bool
    #: Where its market comes from: a "list", a "caller" or a message, or "" for the settings.
    chosen: str
    #: The innermost call whose function tests or keeps orders or positions, where no limit shows the place to decide.
    keeper: Site | None

    def has(self, *kinds: str) -> bool:
        return any(limit.kind in kinds and not limit.flaw for limit in self.limits)

    @property
    def sites(self) -> list[Site]:
        return _plain_sites(self.way)

    @property
    def caps(self) -> list[Limit]:
        """Its limits on exposure, the nearest thing to a cap on a group first."""
        return sorted((each for each in self.limits if each.kind in _CAPS), key=lambda each: _CAPS.index(each.kind))

    @property
    def decided(self) -> Site:
        """The call that a cap or a check stands before, or would."""
        return next(
            (self.limits[limit].in_project for limit in (*self.caps, *self.limits)), self.keeper or self.sites[-2:][0]
        )

    @property
    def is_hedged(self) -> bool:
        """Whether a name on its way says that another order offsets it."""
        return any(
            means(name, "request.paired")
            for site in own_sites(self.way.sites)
            for name in (site.frame.qualified_name, site.frame.module.name if site.frame.module else "")
        )

    @property
    def root(self) -> Frame:
        return self.way.top.frame


class Entries:
    """Ways that meet in a call and agree in their kinds of limit are followed further up as one."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.limits = Limits(program)
        self._kept = 0
        for mirror in program.mirrors.candidates:
            self._kept |= mirror.bits if mirror.quantity in ("position", "order") else 0
        self._chosen: dict[Ref, str] = {}

    def all(self) -> list[Entry]:
        """Those that nothing starts count only in a library, where none is started."""
        found = [entry for outside in self._program.outsides.of("submit", "transfer") for entry in self._to(outside)]
        return [each for each in found if each.root not in self._program.lifetime.unused] or found

    @cached_property
    def keeps_many(self) -> bool:
        """Whether the program keeps a collection of positions."""
        writes = (write for each in self._positions("limit.many") for write in each.writes)
        return any(write.how == "insert" or (write.how == "add" and write.key >= 0) for write in writes)

    def _positions(self, named: str) -> list[Mirror]:
        candidates = self._program.mirrors.candidates
        return [each for each in candidates if each.quantity == "position" and means(each.cell.name, named)]

    def opens_several(self, entry: Entry) -> bool:
        """Whether an entry can open a position while one in another market is open."""
        if entry.has("slot"):
            return False
        if any(limit.kind == "cluster" for limit in entry.limits) or (entry.has("count") and entry.chosen):
            return True
        keeps_one = not self.keeps_many and self._positions("state.only_one")
        return entry.way.outside.kind == "submit" and bool(entry.chosen) and not keeps_one

    def _to(self, outside: Outside) -> Iterator[Entry]:
        program, provenance = self._program, self._program.provenance
        frame, call = outside.anchor
        asked = 0
        for slot in call.args[1:]:
            asked |= provenance.local(frame)[slot]
        waiting, seen = [(Way(outside), program.request(outside), asked, frozenset[str]())], set()
        for way, request, asked, kinds in waiting:
            if request.closes:
                continue
            if not way.is_triggered:
                kinds |= {limit.kind for limit in self.limits.each(self.limits.before(way.top))}
            if way.is_triggered or not starters(way.top.frame):
                yield from self._entry(way)
            for longer in way.longer():
                edge = longer.edges[0]
                key = (edge, kinds, request.side)
                if key not in seen and edge.kind not in ("signal", "exit"):
                    seen.add(key)
                    is_open = asked & _OF_PARAMETERS and not request.side
                    above = provenance.substitute(asked, edge, provenance.local(edge.caller)) if is_open else 0
                    waiting.append(
                        (longer, program.request(outside, longer.stack) if is_open else request, above, kinds)
                    )

    def _entry(self, way: Way) -> Iterator[Entry]:
        request = self._program.request(way.outside, way.stack)
        if _closes(request) or self._is_sized_by_holding(request):
            return
        limits: dict[Limit, Site] = {}
        for depth in reversed(range(way.first_call, len(way.sites))):
            site = way.sites[depth]
            for limit in self.limits.each(self.limits.before(site, way.edges[:depth])):
                limits.setdefault(limit, site)
        if (way.is_triggered and way.edges[0].kind == "route") or (way.edges and way.edges[0].kind == "callback"):
            limits |= dict.fromkeys(self._of_middleware(way), way.top)
        names = [site.frame.name for site in own_sites(way.sites)]
        opens = request.side == "buy" or any(means(name, "request.entry") for name in names)
        may_close = any(means(name, "request.exit", "limit.follows") for name in names)
        yield Entry(way, limits, opens and not may_close, may_close, self._chosen_on(way, request), self._keeper(way))

    def _keeper(self, way: Way) -> Site | None:
        program, sites = self._program, _plain_sites(way)[way.first_call :] or _plain_sites(way)
        for site in reversed(sites):
            writes = (write for found in program.writes.of(site.frame).values() for write in found)
            keeps = any(program.provenance.aliases(write.cell) & self._kept for write in writes)
            if (
                keeps
                or program.provenance.tests(site) & self._kept
                or any(loop.item >= 0 for loop in site.instruction.each_loop())
            ):
                return site
        return None

    def _of_middleware(self, way: Way) -> list[Limit]:
        """The limits in the other handlers that the same call registers."""
        first = way.edges[0]
        others = [edge.callee for edge in first.caller.edges[first.site.instruction.index] if edge is not first]
        return [limit for frame in others for limit in self.limits.each(self.limits.within(frame))]

    def _is_sized_by_holding(self, request: Request) -> bool:
        """An order for just what is held closes it."""
        for value in request.named("request.size") if request.side != "buy" else ():
            for each in self._program.constants.resolve(value):
                code, made = each.frame.code, each.instruction
                if made.op is Op.OPERATOR and made.name == "negate":
                    made = code.bare(made.args[0])
                if any(means(name, "limit.held") for name in code.access_path(made.index)[-2:]):
                    return True
        return False

    def _chosen_on(self, way: Way, request: Request) -> str:
        markets = request.named("request.market")
        if "list" in map(self._chooser, markets):
            return "list"
        if any(map(self._is_fixed, markets)):
            return ""
        return "list" if markets and any(map(_passes_item, own_sites(way.sites))) else "caller"

    def _is_fixed(self, ref: Ref) -> bool:
        """Whether a market is a constant, a setting, or one that its object keeps for good."""
        constants = self._program.constants
        values = (ref, *constants.resolve(ref))
        return any(
            isinstance(each.instruction.constant, str)
            or constants.texts(each)
            or constants.is_setting(each)
            or each.frame.code.is_static(each.slot)
            for each in values
        )

    def _chooser(self, ref: Ref) -> str:
        """Whether a value comes from an item of a "list", from a "caller" that is not seen, or from neither."""
        if ref not in self._chosen:
            self._chosen[ref] = ""
            self._chosen[ref] = self._find_chooser(ref)
        return self._chosen[ref]

    def _find_chooser(self, ref: Ref) -> str:
        constants, code, each = self._program.constants, ref.frame.code, ref.instruction
        if _is_item(code, each):
            return "list"
        if constants.is_setting(ref):
            return ""
        earlier = [other for other in constants.resolve(ref) if other != ref]
        if each.op in (Op.LOAD, Op.INDEX) and not code.is_static(each.index):
            # The fields of all objects of a class are one, and so say less than the object does.
            earlier = [other for other in earlier if other.instruction.op is not Op.CONST or other.instruction.constant]
            earlier += [] if any(other.stack for other in earlier) else map(ref.at, each.args)
        elif each.op is Op.PARAM and not earlier:
            return "" if code.function.name == "constructor" else "caller"
        return max(map(self._chooser, earlier or map(ref.at, code.inputs(each))), default="")


def _is_item(code: Code, each: Instruction) -> bool:
    is_indexed = each.op is Op.INDEX and each.loop is not None and code.bare(each.args[1]).op is Op.PHI
    return each.op is Op.ITERATE or is_indexed


def _passes_item(site: Site) -> bool:
    """Whether a call is handed the current item of a list, whole. A list of levels or orders is for one market."""
    code = site.frame.code
    items = [slot for slot in site.instruction.args[1:] if _is_item(code, code.bare(slot))]
    return any(quantity_of(code.name_of(slot)) not in ("order", "book", "price") for slot in items)


def _plain_sites(way: Way) -> list[Site]:
    """A way's calls, less those inside helpers that only run a callback, such as a retry or a rate limiter."""
    return [site for site in own_sites(way.sites) if not site.frame.context or site == way.sites[-1]] or [
        way.top.in_project
    ]


def _closes(request: Request) -> bool:
    """Whether an order only reduces: by its flags or the names on its way, or as a sale that no name calls an entry."""
    is_sale = request.side == "sell" and not any(means(name, "limit.enters") for name in request.function_names)
    return request.closes or is_sale
