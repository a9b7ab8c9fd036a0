"""States which documents describe the code, and which part of the code each of their statements is about."""

from __future__ import annotations

from functools import cache

from graphlens.graph.store import Graph, Node, Place
from graphlens.joins.absences import Spoken, state_absences
from graphlens.joins.code import Code
from graphlens.joins.names import Match, Names, code_names, some
from graphlens.project.files import Project
from graphlens.project.lines import SMALL_FILE, Lines

#: These statements can be about a helper of the component that they name.
ABOUT_RESENDS = ("EffectRetry", "StableKey", "LookupFirst")


def state_matches(code: Code, project: Project, graph: Graph, lines: Lines) -> None:
    names_near, spoken_near = cache(Names), cache(Spoken)
    is_whole = all(gap.input != "source" for gap in project.coverage.gaps)
    matched: set[Node] = set()
    strangers = []
    for file, nodes in _by_file(graph).items():
        modules = code.near(file)
        names = names_near(modules)
        parts = dict.fromkeys(part for node in nodes for part in _parts_named(node, graph))
        matches: dict[str, Match | None] = {part: _match(part, names, graph, project) for part in parts}
        spelled = {name: names.match(name) for name in code_names("\n".join(lines.span(file, 1, SMALL_FILE)))}
        statements = [node for node in nodes if "Component" not in graph.values(node, "type")]
        if not describes(list(matches.values()), list(spelled.values())):
            strangers += [file] if any(graph.values(node, "says") for node in statements) else []
            continue
        document = graph.node(f"document:file:{file}", "Document", Place(file, 1), covers=code.covering(modules))
        for part in filter(matches.get, parts):
            graph.add(part, implementedBy=_components(matches[part], code))
            matched.add(part)
        unmatched = [part for part in parts if not matches[part]]
        state_absences(unmatched, document, spoken_near(modules), graph, is_whole=is_whole)
        statements.sort(key=lambda node: graph.place(node) or Place(file, 0))
        _state_subjects(statements, document, {**spelled, **matches}, code, graph)
    if matched:
        project.coverage.counts["matched_components"] = len(matched)
    if strangers and graph.nodes("Chain"):
        project.coverage.notes.append(
            f"Too few names in {some(strangers)} are those of the source, so the two were not compared. "
            "[aliases] can give a component the name of its class or file."
        )


def _state_subjects(
    statements: list[Node], document: Node, matches: dict[str, Match | None], code: Code, graph: Graph
) -> None:
    """A sentence that names nothing goes on about what its paragraph last named."""
    last_named: dict[str, list[str]] = {}
    for statement in statements:
        text = f"{graph.text(statement, 'text')} {graph.text(statement, 'scope')}"
        named: list[str] = [*graph.links(statement, "component"), *filter(matches.get, code_names(text))]
        named += (part for part in _parts_named(statement, graph) if any(name in text for name in _names(part, graph)))
        paragraph = graph.text(statement, "procedure")
        named = last_named[paragraph] = named or last_named.get(paragraph, [])
        concerned = list(dict.fromkeys(each for name in named for each in _components(matches.get(name), code)))
        graph.add(statement, document=document, concerns=concerned, systemWide=not named)
        graph.add(statement, wording=_without_names(statement, graph))
        if graph.text(statement, "says") in ABOUT_RESENDS:
            graph.add(statement, reliesOn=_called_by(concerned, graph))


def describes(components: list[Match | None], spelled: list[Match | None]) -> bool:
    """Whether a document is about this code, given what its components and the identifiers in its text match.

    Any two trading systems share an `Order Manager` or a `risk` module, so a few matches count only as a large share.
    """
    return any(_are_enough(matches) for matches in (components, spelled))


def _are_enough(matches: list[Match | None]) -> bool:
    found = [match for match in matches if match]
    distinctive = sum(match.is_distinctive for match in found)
    share = len(found) / max(len(matches), 1)
    return share >= 1 / 2 or (share >= 1 / 3 and distinctive >= 1) or (share >= 1 / 6 and distinctive >= 3)


def _by_file(graph: Graph) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    parts = (node for node in graph.nodes("Component") if graph.text(node, "input") == "documents")
    for node in (*parts, *graph.nodes("Step", "Safeguard", "Passage")):
        found.setdefault(graph.text(node, "file"), []).append(node)
    return dict(sorted(found.items()))


def _parts_named(node: Node, graph: Graph) -> list[Node]:
    """The components that a node is or speaks of. A database or a queue is seldom the project's own code."""
    named = [node, *graph.links(node, "mentions")]
    return [part for part in named if "Component" in graph.values(part, "type")]


def _called_by(components: list[Node], graph: Graph) -> list[Node]:
    """These components, and those that they call directly or through a wrapper or two."""
    found = dict.fromkeys(components)
    for _ in range(3):
        found |= dict.fromkeys(callee for caller in found for callee in graph.links(caller, "calls"))
    return list(found)


def _without_names(statement: Node, graph: Graph) -> str:
    """That the `Position Tracker` reconciles something does not make that thing a position."""
    text = graph.text(statement, "text")
    for part in _parts_named(statement, graph):
        for name in _names(part, graph):
            text = text.replace(name, " ")
    return text


def _names(part: Node, graph: Graph) -> list[str]:
    return [graph.text(part, "name"), *map(str, graph.values(part, "alias"))]


def _match(part: Node, names: Names, graph: Graph, project: Project) -> Match | None:
    name = graph.text(part, "name")
    for alias in project.settings.aliases.get(name, ()):
        if match := names.match(alias):
            return match._replace(is_distinctive=True)
    found = [match for each in _names(part, graph) if (match := names.match(each))]
    return max(found, key=lambda match: match.is_distinctive, default=None)


def _components(match: Match | None, code: Code) -> list[Node]:
    return [component for part in (match.parts if match else ()) for component in code.components(*part)]
