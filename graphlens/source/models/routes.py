"""Telling what a raw HTTP request does from its verb, URL and body."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, cached_property

from graphlens.source.models.library import Entry, Library
from graphlens.source.models.names import hyphenated, plain
from graphlens.source.models.notation import Signature, parse_route
from graphlens.source.models.types import Operation, Shape

_ORIGIN = re.compile(r"^(?:\w+|\{\})://[^/]*")
_SEPARATORS = re.compile(r"[-./:]")
_VERBS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
_BODIES = ("body", "data", "json", "form", "content")


def verb_of(transport: Operation, verb: str, words: frozenset[str]) -> str:
    """With the verb unknown, a body is the best sign of a write."""
    usual = transport.fixed.get("verb") or ("GET" if words.isdisjoint(_BODIES) else "POST")
    return verb.upper() if verb.upper() in _VERBS else usual


class Request:
    def __init__(self, transport: Operation, verb: str, url: str, words: frozenset[str]) -> None:
        address, _, query = url.partition("?")
        self.verb = verb_of(transport, verb, words)
        self.written = _ORIGIN.sub("", address)
        self.address = address.lower()
        self.path = "/" + hyphenated(self.written).removesuffix(".json").strip("/")
        # A `method` that is no verb names a remote procedure.
        self.words = {plain(word) for word in (verb, *words, *re.findall(r"\w+", query))}
        self.words.update(plain(_SEPARATORS.sub("", word)) for word in (verb, *words))
        self.words.update(plain(part) for word in words if "=" in word for part in re.findall(r"\w+", word))

    def follows(self, route: Signature) -> bool:
        verbs, path, *needed = route.terms
        return (
            (verbs == "*" or self.verb in verbs.split("|"))
            and all(not _words_of(choice).isdisjoint(self.words) for choice in needed)
            and re.search(path, self.path) is not None
        )


@cache
def _words_of(choice: str) -> frozenset[str]:
    return frozenset(map(plain, choice[1:].split("|")))


class Api:
    """The routes of one venue, or those that most have."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def serves(self, request: Request) -> bool:
        return any(re.search(pattern, request.address) for pattern in self._library.node.texts("urls"))

    def route(self, transport: Operation, request: Request) -> Operation | None:
        for entry, signature in self._routes:
            if request.follows(signature):
                if entry.kind == "http":
                    return None
                method = f"{request.verb} {request.written}" if request.written.strip("{}") else transport.method
                return _carried(self._library.build(entry, signature, method), transport)
        return None

    def is_aside(self, request: Request) -> bool:
        """Whether a request is known to move no money: the service has no routes, or the route is of no interest."""
        kinds = (entry.kind for entry, signature in self._routes if request.follows(signature))
        return not self._routes or next(kinds, "") == "http"

    @cached_property
    def _routes(self) -> list[tuple[Entry, Signature]]:
        return [(entry, parse_route(entry.text)) for entry in self._library.entries("routes")]


def _carried(route: Operation, transport: Operation) -> Operation:
    """The route as its transport shows it: what the venue says is the body of a good response."""
    # A venue's own client gives the body alone, and its model already says how a refusal shows.
    gives_body = transport.fixed.get("reply") in ("body", "events")

    def response(body: Shape) -> Shape:
        return transport.done if body is None else body if gives_body else {**(transport.done or {}), "body": body}

    is_answered = transport.fixed.get("reply") != "none"
    in_body = (replace(each, shape=response(each.shape)) for each in route.failures if each.shape or not gives_body)
    return replace(
        route,
        library=transport.library,
        parameters=transport.parameters,
        fixed={**transport.fixed, **route.fixed, "routed": "true"},
        failures=(*transport.failures, *(in_body if is_answered else ())),
        done=response(route.done),
        resting=response(route.resting) if route.kind == "submit" else None,
        resends=transport.resends,
    )
