from hypothesis import given, settings
from hypothesis import strategies as st

from graphlens.graph.blast import Hop
from graphlens.graph.overview import Part
from graphlens.graph.store import Edge, Place
from graphlens.reports.pictures.folding import folded

FILES = st.lists(st.sampled_from("abc"), max_size=4).map("/".join)
KINDS = st.sampled_from(["component", "resource", "mirror"])


def hop(start, end, silent=False):
    return Hop(start, end, Edge(start, end, "flowsTo", Place("a", 1), silent))


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.tuples(KINDS, FILES, st.integers(0, 60)), min_size=1, max_size=60), st.integers(2, 30))
def test_every_part_lies_in_one_box_and_the_boxes_are_few(drawn, most):
    parts = [Part(str(n), kind, f"p{n}", file=file, owner=str(owner)) for n, (kind, file, owner) in enumerate(drawn)]
    links = [hop(part.id, part.owner) for part in parts if int(part.owner) < len(parts)]
    picture = folded("", parts, links, most=most)
    assert sorted(id for box in picture.boxes for id in box.parts) == sorted(part.id for part in parts)
    assert len(picture.boxes) <= most
    assert all(arrow.start != arrow.end for arrow in picture.arrows)


def test_a_documents_part_shares_the_box_of_its_twin_in_the_source():
    parts = [Part("code", "component", "Gate"), Part("drawn", "component", "The gate", twin="code")]
    picture = folded("", [*parts, Part("bus", "resource", "Bus")], [hop("drawn", "bus")])
    assert [(box.name, box.parts) for box in picture.boxes] == [("Gate", ["code", "drawn"]), ("Bus", ["bus"])]
    assert [(arrow.start, arrow.end) for arrow in picture.arrows] == [(0, 1)]


def test_a_large_graph_folds_by_folder_and_keeps_what_is_shared():
    parts = [
        Part(f"{area}{n}", "component", "c", file=f"src/{area}/{n}.ts") for area in ("ui", "db") for n in range(200)
    ]
    links = [hop("bus", part.id, silent=part.id == "db199") for part in parts]
    picture = folded("", [Part("bus", "resource", "Bus"), *parts], links, most=10)
    names = [box.name.split()[0] for box in picture.boxes]
    assert {"Bus", "src/ui/", "src/db/"} <= set(names)
    assert sum(arrow.silent for arrow in picture.arrows) == 1
    assert picture.captions == [f"401 parts folded into {len(names)} boxes."]
