"""Folds a large graph by component and by folder, until it can be read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphlens.findings import SEVERITIES
from graphlens.graph.blast import Hop
from graphlens.graph.overview import Part
from graphlens.graph.routes import Route
from graphlens.reports.pictures.model import Arrow, Box, Picture
from graphlens.reports.wording import count, spaced

MOST_BOXES = 36
#: Where chains are drawn over them, fewer plain arrows can be borne.
ARROWS_A_BOX, ARROWS_A_BOX_WITH_CHAINS = 1.7, 1.2
FEW_ARROWS = 16
#: The share of the boxes that the most important parts keep for themselves.
UNFOLDED_SHARE = 0.8


@dataclass(slots=True)
class Group:
    """The parts under one folder, or in one file."""

    path: tuple[str, ...]
    parts: list[Part]

    def split(self) -> list[Group]:
        """A group for each folder or file at the first level where the parts differ."""
        paths = [tuple(part.file.split("/")) for part in self.parts]
        for depth in range(len(self.path) + 1, max(map(len, paths)) + 1):
            children: dict[tuple[str, ...], list[Part]] = {}
            for path, part in zip(paths, self.parts, strict=True):
                children.setdefault(path[:depth], []).append(part)
            if len(children) > 1:
                return [Group(path, parts) for path, parts in children.items()]
            self.path = next(iter(children))
        return [Group(self.path, [part]) for part in self.parts]


def folded(
    title: str,
    parts: Sequence[Part],
    links: Sequence[Hop],
    routes: Sequence[Route] = (),
    most: int | None = None,
    pinned: Iterable[str] = (),
) -> Picture:
    """The parts in at most `most` boxes, with the links and the routes as arrows. Pinned parts fold last.

    A document's part shares the box of its twin in the source.
    """
    most = most or MOST_BOXES
    known = {part.id for part in parts}
    twins = {part.id: part.twin for part in parts if part.twin in known}
    parts = [part for part in parts if part.id not in twins]
    links = [link for link in links if not (link.start in twins and link.end in twins)]  # the code knows better
    picture = Picture(title, _boxes(parts, _ranked(parts, links, routes, pinned), most))
    box_of = {id: index for index, box in enumerate(picture.boxes) for id in box.parts}
    for id, twin in twins.items():
        box_of[id] = box_of[twin]
        picture.boxes[box_of[id]].parts.append(id)
    for box in picture.boxes:
        box.name += f" ({len(box.parts):,})" if box.kind == "folder" else ""
    _colour(picture.boxes, box_of, routes)
    arrows = _arrows(box_of, links, routes)
    picture.arrows = _chosen(arrows, most, is_map=bool(links), has_chains=bool(routes))
    if len(picture.boxes) < len(parts):
        picture.captions.append(f"{count(len(parts), 'part')} folded into {count(len(picture.boxes), 'box', 'boxes')}.")
    if len(picture.arrows) < len(arrows):
        picture.captions.append(f"{count(len(arrows) - len(picture.arrows), 'lesser link')} not drawn.")
    return picture


def _colour(boxes: list[Box], box_of: dict[str, int], routes: Sequence[Route]) -> None:
    for index, route in enumerate(routes):
        for box in (boxes[at] for at in sorted({box_of[id] for id in route.parts})):
            box.findings.append(index)
            box.tone = box.tone or route.finding.severity


def _chosen(arrows: list[Arrow], most_boxes: int, *, is_map: bool, has_chains: bool) -> list[Arrow]:
    leaps = [arrow for arrow in arrows if is_map and not arrow.weight]  # a map shows these for one chain at a time
    drawn = [arrow for arrow in arrows if arrow.weight or not is_map]
    if has_chains and len(drawn) > FEW_ARROWS:
        drawn = _without_shortcuts(drawn)
    return _most_telling(drawn, int(most_boxes * (ARROWS_A_BOX_WITH_CHAINS if has_chains else ARROWS_A_BOX))) + leaps


def _ranked(parts: Sequence[Part], links: Sequence[Hop], routes: Sequence[Route], pinned: Iterable[str]) -> list[Part]:
    """What most deserves a box of its own comes first: parts with most critical chains, then shared and busy ones."""
    pins = {id: index for index, id in enumerate(dict.fromkeys(pinned))}
    chains = Counter((id, route.finding.severity) for route in routes for id in route.parts)
    best = {id: index for index, id in enumerate(dict.fromkeys(id for route in routes for id in route.parts))}
    degree = Counter(id for link in links for id in (link.start, link.end))
    kinds = {"resource": 0, "mirror": 2}

    def rank(part: Part) -> tuple[int, ...]:
        worst = (-chains[part.id, severity] for severity in SEVERITIES)
        return pins.get(part.id, len(pins)), *worst, best.get(part.id, 0), kinds.get(part.kind, 1), -degree[part.id]

    return sorted(parts, key=rank)


def _boxes(parts: Sequence[Part], ranked: list[Part], most: int) -> list[Box]:
    if len(parts) <= most:
        return [_box([part]) for part in parts]
    own = {part.id for part in ranked[: int(most * UNFOLDED_SHARE)]}
    known = {part.id for part in parts}
    held = [part for part in parts if part.id not in own and part.kind == "mirror" and part.owner in known]
    folding = own | {part.id for part in held}
    rest = [part for part in parts if part.id not in folding]
    boxes = [_box([part]) for part in parts if part.id in own]
    boxes += [_box(group.parts, group.path) for group in _groups(rest, most - len(boxes))]
    box_of = {id: box for box in boxes for id in box.parts}
    for mirror in held:
        box_of.get(mirror.owner, boxes[-1]).parts.append(mirror.id)
    return boxes


def _groups(parts: list[Part], room: int) -> list[Group]:
    """Split the largest group again and again. Where its pieces do not all fit, the small ones stay together."""
    groups = [Group((), parts)] if parts else []
    settled: list[Group] = []
    while groups:
        largest = max(groups, key=lambda group: len(group.parts))
        groups.remove(largest)
        pieces = sorted(largest.split(), key=lambda group: -len(group.parts))
        spare = room - len(groups) - len(settled)
        if 1 < len(pieces) <= spare:
            groups += pieces
        else:
            large = [piece for piece in pieces[: spare - 1] if len(piece.parts) > 1]
            small = [part for piece in pieces[len(large) :] for part in piece.parts]
            settled += [*large, Group(largest.path, small)]
    return settled


def _box(parts: list[Part], path: tuple[str, ...] = ()) -> Box:
    ids = [part.id for part in parts]
    if len(parts) == 1:
        return Box(parts[0].kind, "", parts[0].label, parts=ids)
    is_folder = any(part.file != "/".join(path) for part in parts)
    name = "/".join(path[-2:]) + "/" * is_folder if any(path) else "elsewhere"
    return Box("folder", "", name, parts=ids)


def _arrows(box_of: dict[str, int], links: Sequence[Hop], routes: Sequence[Route]) -> list[Arrow]:
    arrows: dict[tuple[int, int], Arrow] = {}

    def between(start: str, end: str, silent: bool) -> Arrow:
        arrow = arrows.setdefault((box_of[start], box_of[end]), Arrow(box_of[start], box_of[end]))
        arrow.silent |= silent
        return arrow

    for index, route in enumerate(routes):
        for leg in route.legs:
            arrow = between(leg.start, leg.end, leg.silent)
            arrow.tone = arrow.tone or route.finding.severity
            arrow.findings += [] if index in arrow.findings[-1:] else [index]
    for link in links:
        arrow = between(link.start, link.end, link.edge.silent)
        arrow.weight += 1
        arrow.label = spaced(link.edge.kind) if arrow.label in ("", spaced(link.edge.kind)) else "several"
    return _paired([arrow for arrow in arrows.values() if arrow.start != arrow.end])


def _paired(arrows: list[Arrow]) -> list[Arrow]:
    """Two boxes that reach each other get one arrow with two heads, unless each way has its own story."""
    kept: dict[tuple[int, int], Arrow] = {}
    for arrow in sorted(arrows, key=_importance):
        back = kept.get((arrow.end, arrow.start))
        if back and not arrow.findings and back.silent >= arrow.silent:
            back.weight += arrow.weight
            back.both, back.label = True, back.label if back.label == arrow.label else ""
        else:
            kept[arrow.start, arrow.end] = arrow
    return list(kept.values())


def _importance(arrow: Arrow) -> tuple[bool, list[int], bool, int]:
    """Chains come first, then silent hops, then the heaviest."""
    return not arrow.findings, arrow.findings[:1], not arrow.silent, -arrow.weight


def _without_shortcuts(ranked: list[Arrow]) -> list[Arrow]:
    """A plain arrow says little where other arrows already lead from its start to its end."""
    onward: dict[int, set[int]] = defaultdict(set)
    for arrow in ranked:
        onward[arrow.start].add(arrow.end)
    kept = []
    for arrow in reversed(ranked):
        onward[arrow.start].remove(arrow.end)
        if arrow.findings or arrow.silent or arrow.both or arrow.end not in _reached(arrow.start, onward):
            onward[arrow.start].add(arrow.end)
            kept.append(arrow)
    return kept[::-1]


def _reached(start: int, onward: dict[int, set[int]]) -> set[int]:
    reached, frontier = {start}, {start}
    while frontier := {end for box in frontier for end in onward[box]} - reached:
        reached |= frontier
    return reached


def _most_telling(ranked: list[Arrow], most: int) -> list[Arrow]:
    """The arrows that hold the picture together, and then the first of the others, up to `most`."""
    island = {box: box for arrow in ranked for box in (arrow.start, arrow.end)}
    needed: list[Arrow] = []
    others: list[Arrow] = []
    for arrow in ranked:
        one, other = island[arrow.start], island[arrow.end]
        (others if one == other else needed).append(arrow)
        if one != other:
            island = {box: one if each == other else each for box, each in island.items()}
    return sorted(needed + others[: max(most - len(needed), 0)], key=_importance)
