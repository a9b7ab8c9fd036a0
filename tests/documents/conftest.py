import pytest


@pytest.fixture
def review(analyze):
    """The analysis of one architecture document."""
    return lambda text, settings=None: analyze(
        {"ARCHITECTURE.md": text} | ({"graphlens.toml": settings} if settings else {})
    )


@pytest.fixture
def rules(review):
    """The rules that give a critical finding or a warning on a document."""
    return lambda *given: {rule for each in review(*given).findings if each.severity != "note" for rule in each.rules}


@pytest.fixture
def flows(review):
    """A document's flows, each as "start > end"."""

    def read(*given):
        graph = review(*given).graph
        hops = (edge for edge in graph.edges.values() if edge.kind != "writes")
        return {f"{graph.text(edge.start, 'name')} > {graph.text(edge.end, 'name')}" for edge in hops}

    return read
