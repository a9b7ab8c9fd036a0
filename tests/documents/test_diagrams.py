"""Each notation gives the components and flows that a person would see in it."""

import pytest

CHAIN = {"Order Router > Risk Engine", "Risk Engine > Broker"}
NOTATIONS = {
    "flowchart": "```mermaid\nflowchart LR\n  a[Order Router] -->|order| b(Risk Engine) -.-> c[[Broker]]\n```",
    "flowchart with styles": (
        '```mermaid\n%%{init: {}}%%\ngraph TD;\n subgraph core [Core]\n  a["🚀 Order Router<br/>:8080"]:::hot\n end\n'
        " a -- order --> b{{Risk Engine}}; b ==> Broker\n style a fill:#fff\n```"
    ),
    "sequence": (
        "```mermaid\nsequenceDiagram\n  participant R as Order Router\n  R->>+Risk Engine: check\n"
        "  alt allowed\n  Risk Engine-)Broker: order\n  end\n```"
    ),
    "C4": (
        '```mermaid\nC4Container\n  Container(a, "Order Router", "Go")\n  Container(b, "Risk Engine")\n'
        '  System_Ext(c, "Broker")\n  Rel(a, b, "Asks")\n  Rel_Back(c, b, "Orders")\n```'
    ),
    "PlantUML": '@startuml\ncomponent "Order Router" as a\na --> [Risk Engine]\n[Broker] <.. [Risk Engine]\n@enduml',
    "Graphviz": '```dot\ndigraph {\n a [label="Order Router"]\n a -> "Risk Engine" -> Broker;\n}\n```',
    "arrow chain": "Order Router → Risk Engine -> Broker",
    "prose": "The Order Router sends each order to the Risk Engine. The Broker receives orders from the Risk Engine.",
    "table": "|Component|Sends to|\n|-|-|\n|Order Router|Risk Engine|\n|Risk Engine|Broker|\n|Broker||",
    "Unicode boxes": """```
┌──────────────┐      ┌─────────┐
│ Order Router │─────▶│  Risk   │
└──────────────┘      │ Engine  │
                      └────┬────┘
                           │ orders
                      ┌────▼────┐
                      │ Broker  │
                      └─────────┘
```""",
    "ragged boxes in a frame": """```
┌───────────────── Host ───────────────────┐
│  ┌─────────────────┐     ┌─────────────┐  │
│  │ 🚀 Order Router │────►│ Risk Engine  │ │
│  └─────────────────┘     └──────┬──────┘  │
│                                  │       │
│                                 ▼        │
│                            ┌────────┐    │
│                            │ Broker │     │
│                            └────────┘    │
└──────────────────────────────────────────┘
```""",
    "ASCII boxes with no fence": """
+--------------+     +-------------+
| Order Router |---->| Risk Engine |
+--------------+     +------+------+
                            |
                            v
                       +--------+
                       | Broker |
                       +--------+
""",
    "names with no boxes": "```\nOrder Router\n  (one thread)\n    │\n    ▼\nRisk Engine\n    │\n    ▼\n Broker\n```",
}


@pytest.mark.parametrize("notation", NOTATIONS)
def test_each_notation_gives_the_same_flows(notation, flows):
    assert flows(f"# Design\n\n{NOTATIONS[notation]}\n") == CHAIN


def test_a_flow_keeps_its_line(review):
    graph = review("# Design\n\n```mermaid\ngraph LR\n\n  a[Order Router] --> b[Broker]\n```\n").graph
    assert [tuple(edge.place) for edge in graph.edges.values()] == [("ARCHITECTURE.md", 6)]


def test_a_line_that_is_not_understood_is_listed_and_the_rest_is_used(review):
    analysis = review("# Design\n\n```mermaid\ngraph LR\n  a[Order Router] --> b[Broker]\n  b ??> c\n```\n")
    assert [(each.line, each.reason) for each in analysis.coverage.unread if each.line] == [
        (6, "a Mermaid line that was not understood")
    ]
    assert len(analysis.graph.edges) == 1


def test_banners_and_directory_trees_are_no_components(review):
    text = "# Design\n\n```\n╔══════════════════════════════════════════════════════════╗\n"
    text += "║                    HOW EVERYTHING FITS                   ║\n"
    text += "╚══════════════════════════════════════════════════════════╝\n```\n\n"
    text += "```\nsrc/\n├── worker.py\n├── router/\n└── ledger.py\n```\n"
    assert review(text).graph.nodes("Component", "Resource") == []


def test_the_names_of_one_component_make_one_node_across_documents(analyze):
    graph = analyze(
        {
            "architecture.md": "# A\n\n```mermaid\ngraph LR\n  OR[Order Router] --> W1[Worker 1] & W2[Worker 2]\n```\n",
            "design.md": "# B\n\n## OrderRouter (`order_router.py`)\n\nIt writes to the Trade Store.\n",
        }
    ).graph
    names = [graph.text(node, "name") for node in graph.nodes("Component", "Resource")]
    assert names == ["Order Router", "Worker", "Trade Store"]
    assert graph.links(graph.nodes("Component")[0], "flowsTo") == graph.nodes("Component", "Resource")[1:]


def test_a_mermaid_id_means_nothing_outside_its_diagram(flows):
    one, other = "graph LR\n A[Order Router] --> B[Broker]", "graph LR\n A[Price Feed] --> B[Strategy]"
    text = f"# Design\n\n```mermaid\n{one}\n```\n\n```mermaid\n{other}\n```\n"
    assert flows(text) == {"Order Router > Broker", "Price Feed > Strategy"}


def test_ascii_wires_that_fan_out_are_no_box(flows):
    picture = """```
        +-----------+
        |  Gateway  |
        +-----+-----+
              |
     +--------+------+
     |               |
+----+----+     +----+----+
| Packing |     | Billing |
+---------+     +---------+
```"""
    assert flows(picture) == {"Gateway > Packing", "Gateway > Billing"}


def test_a_fan_points_at_a_box_whose_arrowhead_has_slipped(flows):
    picture = """```
        ┌───────────┐
        │  Gateway  │
        └─────┬─────┘
     ┌────────┴──────┐
┌────▼────┐     ┌─────────┐
│ Packing │     │ Billing │
└─────────┘     └─────────┘
```"""
    assert flows(picture) == {"Gateway > Packing", "Gateway > Billing"}


def test_a_name_runs_over_three_lines_but_not_past_a_rule(flows):
    picture = """```
┌─────────┐     ┌─────────┐
│ Unified │     │ Sizing  │
│ Balance │────▶├─────────┤
│ Manager │     │ Kelly   │
└─────────┘     │ Fixed   │
                └─────────┘
```"""
    assert flows(picture) == {"Unified Balance Manager > Sizing"}
