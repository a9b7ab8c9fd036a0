"""The calls to the outside world: effects, reads and streams, with raw requests told apart by their routes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from graphlens.source.linking.atoms import CALLS, Frame, LibraryCall, Site
from graphlens.source.linking.linker import CallGraph
from graphlens.source.models import EFFECTS, Operation
from graphlens.source.models.names import plain
from graphlens.source.relations.constants import Constants, Field, Ref, Stack
from graphlens.source.ssa import Op
from graphlens.source.words import means

#: The subjects of a read that tell of the account rather than of the market.
ACCOUNT = ("order", "orders", "fills", "position", "balance")
_KINDS = (*EFFECTS, "confirm", "read", "receive", "subscribe", "connect", "sign")
_VERBS, _URLS = ("verb", "method"), ("url", "uri", "path", "endpoint")
_NOT_BODY = (*_VERBS, *_URLS, "options", "headers", "timeout", "signal")
#: A request for something that no model knows. It matters only where a decision rests on it.
_LOOKUP = Operation("", "", "read")


@dataclass(slots=True, eq=False)
class Outside:
    """One outside call. A shared HTTP helper gives one for each chain of calls that settles its route."""

    site: Site
    called: LibraryCall
    operation: Operation
    stack: Stack = ()

    @property
    def kind(self) -> str:
        return self.operation.kind

    @property
    def is_effect(self) -> bool:
        return self.operation.kind in EFFECTS

    @property
    def reads_account(self) -> bool:
        return self.operation.kind == "confirm" or (not self.is_effect and self.operation.subject in ACCOUNT)

    @property
    def anchor(self) -> Site:
        """The outermost call that is this outside call and no other."""
        return self.stack[0].site if self.stack else self.site

    @property
    def label(self) -> str:
        method = self.operation.method
        return method if " " in method else f"{self.called.site.instruction.name or method}()"


@dataclass(slots=True)
class Unrouted:
    """A raw request that may change something, and whose route no model knows."""

    site: Site
    stack: Stack
    verb: str
    urls: tuple[str, ...]


class Outsides:
    def __init__(self, graph: CallGraph, constants: Constants) -> None:
        self._models = graph.models
        self._constants = constants
        self.all: list[Outside] = []
        self.unrouted: list[Unrouted] = []
        for frame in graph.frames:
            for index, called in frame.library.items():
                site = frame.site(index)
                if called.operation.kind == "http" and not _declares_route(site):
                    self.all += self._routed(site, called, ())
                elif called.operation.kind in _KINDS:
                    self.all.append(Outside(site, called, self._variant(site, called, ())))
        #: By frame and instruction, the outside calls that are anchored there.
        self.at: dict[Frame, dict[int, list[Outside]]] = {}
        for each in self.all:
            frame, call = each.anchor
            self.at.setdefault(frame, {}).setdefault(call.index, []).append(each)

    def of(self, *kinds: str) -> list[Outside]:
        return [each for each in self.all if each.kind in kinds]

    def fields(self, site: Site, operation: Operation, stack: Stack) -> list[Field]:
        """All that a call is given, with records opened."""
        ref = Ref(site.frame, site.instruction.index, stack)
        return self._constants.fields(self._constants.given_to(ref, operation.parameters))

    def settings(self, called: LibraryCall) -> list[Field]:
        """What the client that a call is made on was built with."""
        makers = [each.made_at for each in called.external.chain() if each.made_at] if called.external else []
        given = [field for frame, call in makers for field in self._constants.given_to(Ref(frame, call.index))]
        return self._constants.fields(given)

    def _variant(self, site: Site, called: LibraryCall, stack: Stack) -> Operation:
        operation = called.operation
        if not operation.variants:
            return operation
        for name, value in (*self.settings(called), *self.fields(site, operation, stack)):
            if any(plain(name) == option for option, _ in operation.variants):
                is_set = self._constants.truth(value) is not False
                if variant := operation.variants.get((plain(name), is_set)):
                    return variant
        return operation

    def _routed(self, site: Site, called: LibraryCall, stack: Stack) -> Iterator[Outside]:
        """Callers are added to the stack until the route is settled."""
        constants, transport = self._constants, self._variant(site, called, stack)
        fields = self.fields(site, transport, stack)
        verbs = [text for name, value in fields if name in _VERBS for text in constants.texts(value)]
        urls = self._urls(called, fields)
        content = frozenset(
            word[:40] for name, value in fields if name not in _NOT_BODY for word in (name, *constants.texts(value))
        )
        routes = (self._models.route(transport, verb, url, content) for verb in verbs or [""] for url in urls)
        route = next(filter(None, routes), None)
        is_telling = route is not None and (route.kind != "read" or route.subject not in ("", "market"))
        if called.is_guessed and not is_telling and not stack and not self._may_be_request(fields, urls):
            return
        top = stack[0].caller if stack else site.frame
        callers = [edge for edge in top.callers if edge.kind in CALLS and edge not in stack]
        if callers and self._wants_caller(fields, urls, is_telling):
            for edge in callers:
                yield from self._routed(site, called, (edge, *stack))
            return
        verb = (verbs[0] if verbs else transport.fixed.get("verb", "POST" if _has_body(fields) else "GET")).upper()
        route = route or self._by_function_name(site, stack, transport, verb, urls)
        if route and (is_telling or not called.is_guessed or any("/" in url for url in urls)):
            yield Outside(site, called, route, stack)
        elif verb != "GET" and not called.is_guessed:
            self.unrouted.append(Unrouted(site, stack, verb, tuple(urls)))

    def _may_be_request(self, fields: list[Field], urls: list[str]) -> bool:
        """A `get` or `post` of an unknown object is a request only if it is given something like a path."""
        is_open = any(
            name in _URLS and means(value.frame.code.name_of(value.slot), "request.address") for name, value in fields
        )
        return is_open or any("/" in url for url in urls)

    def _wants_caller(self, fields: list[Field], urls: list[str], is_telling: bool) -> bool:
        def is_open(names: tuple[str, ...]) -> bool:
            return any(self._constants.is_open(value) for name, value in fields if name in names)

        if is_open(_VERBS):
            return True
        if is_telling:
            return False
        ends_open = not urls or any(url.partition("?")[0].endswith("{}") for url in urls)
        return (ends_open and is_open(_URLS)) or (_has_body(fields) and is_open(("body", "json", "data", "form", "")))

    def _urls(self, called: LibraryCall, fields: list[Field]) -> list[str]:
        texts = self._constants.texts
        named = [value for name, value in fields if name in _URLS]
        # The parts of a text are fields of the same name, and only the whole is an address.
        urls = next((found for value in named if (found := texts(value))), ())
        bases = [text for name, value in self.settings(called) if means(name, "request.base") for text in texts(value)]
        return [url if "://" in url or not bases else f"{bases[0].rstrip('/')}/{url.lstrip('/')}" for url in urls]

    def _by_function_name(
        self, site: Site, stack: Stack, transport: Operation, verb: str, urls: list[str]
    ) -> Operation | None:
        """Where the address cannot be followed, the name of the function that makes the request has to tell."""
        is_unknown = not any(
            "/" in url.rpartition("://")[2].strip("/{}") or url.strip("{}").startswith("/") for url in urls
        )
        language = "python" if site.frame.is_python else "typescript"
        for frame in (site.frame, *(edge.caller for edge in reversed(stack))) if is_unknown else ():
            guess = self._models.guess(("client", frame.name), frozenset(), language)
            if guess and (guess.kind == "read" or (guess.kind in EFFECTS and verb != "GET")):
                return _renamed(transport, guess)
        return _renamed(transport, _LOOKUP) if verb == "GET" else None


@cache
def _renamed(transport: Operation, meaning: Operation) -> Operation:
    return replace(transport, kind=meaning.kind, subject=meaning.subject, keys=meaning.keys, resting=transport.done)


def _has_body(fields: list[Field]) -> bool:
    return any(name in ("body", "json", "data", "form") for name, _ in fields)


def _declares_route(site: Site) -> bool:
    """`@app.post("/orders")` serves a request, and sends none."""
    users = site.frame.code.users.get(site.instruction.index, ())
    return any(each.op is Op.CALL and each.form == "@" for each in users)
