"""How the call under study is made to end."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphlens.source.models import Shape

#: A shape of which nothing is known. None is a value that is known to be absent.
UNLISTED = "%unlisted"
#: A record of which only that it is there is known.
PRESENT: Shape = {"%": "?"}


@dataclass(frozen=True, slots=True)
class Script:
    #: done, resting, refused, ambiguous, throttled or empty.
    ending: str
    #: The kind of call.
    kind: str
    shape: Shape = UNLISTED
    classes: tuple[str, ...] = ()
    #: Whether it is an HTTP response, whose shape holds the body.
    is_response: bool = False
    #: Whether some of a resting order has filled.
    is_partial: bool = False
    #: Whether the rest of it is cancelled at once.
    is_immediate: bool = False
    #: A field that it lacks.
    lacks: str = ""
    guessed: bool = False
    #: What the program has asked of it, or of its parts: fields, classes, or the ending itself.
    asked: set[str] = field(default_factory=set, compare=False)

    def answers_as(self, other: Script) -> bool:
        """Whether another script would have given the same answers so far."""

        def answer(script: Script, name: str) -> object:
            shape = script.shape if isinstance(script.shape, dict) else {}
            return (name in script.classes, shape.get(name, UNLISTED)) if name else script.ending

        return all(answer(self, name) == answer(other, name) for name in self.asked)

    @property
    def present(self) -> bool:
        return self.shape == "?" or (isinstance(self.shape, dict) and bool(self.shape)) or bool(self.classes)

    @property
    def failed(self) -> bool:
        return self.ending in ("refused", "ambiguous", "throttled")
