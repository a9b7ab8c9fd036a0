"""A small project with its facts planted by hand, so that the tests of reports do not change with the readers."""

import json

from graphlens import documents, ledgers, source
from graphlens.graph.store import Place

#: Whatever could break out of HTML, SVG, DOT, Mermaid, Markdown, CSV, Turtle or a terminal.
HOSTILE = "</script><img src=x onerror=alert(1)>\"'\\N\\ \x1b[31m\x07\u202e`|{a}](x) &amp; -->"
SECRET = "Zq81xKd0Pw7LmN4vB2cR"
PLOT = {"x": "row", "y": "BTC", "series": [{"name": "booked", "points": [[2, 1], [3, 2], [4, 3]]}], "limit": 2.5}

VENUE = f"""\
export class Venue {{
  async cancel(id: string) {{
    const apiKey = "{SECRET}";
    try {{
      await http.delete(`/orders/${{id}}`, apiKey);
    }} catch (error) {{
      log.warn(error);
    }}
  }}
}}
"""
SWEEP = """\
export class Sweeper {
  async sweep(id: string) {
    await this.venue.cancel(id);
    this.orders.delete(id);
  }
}




const farFromAnyStep = true;
"""
QUERY = """
SELECT * WHERE {
  ?origin gl:plantedAs "%s" ; gl:hiddenBy ?silence ; gl:harms ?impact .
  OPTIONAL { ?origin gl:passes ?via }
  OPTIONAL { ?origin gl:plot ?plot }
}
"""
RULES = {
    "lost-cancel": ("source", "critical", "A failed cancel in {origin.component} is logged, then forgotten"),
    "one-bus": ("documents", "warning", "All tenants share one bus"),
    "booked-twice": ("ledgers", "note", "A fill is booked twice"),
}
FILES = {
    "graphlens.toml": 'extensions = "rules"\n',
    "src/venue.ts": VENUE,
    "src/sweep.ts": SWEEP,
    "overview.md": "# Overview\n\nThe Gateway feeds the Bus.\n\nTenants are isolated.\n\nThe Bus feeds the Tenants.\n",
    "fills.csv": "id,market,size\nf1,BTC,1\nf2,BTC,1\nf2,BTC,1\n",
    **{
        f"rules/{name}.rq": f"# title: {title}\n# severity: {severity}\n# input: {input}\n# fix: Mend `it`.\n"
        + QUERY % name
        for name, (input, severity, title) in RULES.items()
    },
}


def plant(monkeypatch, suffix=""):
    """Stand in for the readers. `suffix` is added to every name and sentence."""
    monkeypatch.setattr(source, "read", lambda project, graph: Planter(project, graph, suffix).plant())
    for reader in (documents, ledgers):
        monkeypatch.setattr(reader, "read", lambda *_: None)
    monkeypatch.setattr("graphlens.joins.join", lambda findings, *_: findings)


class Planter:
    def __init__(self, project, graph, suffix):
        self.project, self.graph, self.suffix = project, graph, suffix

    def plant(self):
        kinds = {".ts": self.source, ".md": self.document, ".csv": self.ledger}
        files = [file for file in self.project.files if file.suffix in kinds and "rules/" not in file.name]
        for file in files:
            self.project.take(file)
        self.lines = {
            Place(file.name, number): line
            for file in files
            for number, line in enumerate(file.path.read_text(encoding="utf-8-sig").split("\n"), 1)
        }
        for suffix in sorted({file.suffix for file in files}):
            kinds[suffix]()

    def place(self, words):
        return [place for place, line in self.lines.items() if words in line][-1]

    def part(self, kind, name, words, **facts):
        self.project.coverage.followed.add(self.input)
        return self.graph.node(name, kind, self.place(words), name=name + self.suffix, input=self.input, **facts)

    def site(self, words, text, component, **facts):
        key = f"site {words}"
        return self.graph.node(key, "Site", self.place(words), text=text + self.suffix, component=component, **facts)

    def source(self):
        self.input = "source"
        venue = self.part("Component", "Venue", "class Venue", alias="the adapter")
        sweeper = self.part("Component", "Sweeper", "class Sweeper")
        exchange = self.part("Resource", "Exchange", "http.delete")
        orders = self.part("Mirror", "Sweeper.orders", "orders.delete", component=sweeper)
        self.graph.edge(venue, "uses", exchange, self.place("http.delete"))
        self.graph.edge(sweeper, "writes", orders, self.place("orders.delete"))
        swallowed = not any("throw" in line for line in self.lines.values())
        self.graph.edge(sweeper, "calls", venue, self.place("venue.cancel"), silent=swallowed)
        if swallowed:
            silence = self.site("catch", "the catch logs and returns", venue, scope="Venue.cancel")
            via = self.site("venue.cancel", "`sweep()` goes on", sweeper)
            impact = self.site("orders.delete", "the order is deleted from `orders`", sweeper, mirror=orders)
            chain = {"plantedAs": "lost-cancel", "hiddenBy": silence, "passes": via, "harms": impact}
            self.site("http.delete", "DELETE /orders can fail", venue, resource=exchange, **chain)

    def document(self):
        self.input = "documents"
        gateway = self.part("Component", "Gateway", "Gateway feeds")
        bus = self.part("Resource", "Bus", "Gateway feeds")
        tenants = self.part("Component", "Tenants", "Bus feeds")
        self.graph.edge(gateway, "flowsTo", bus, self.place("Gateway feeds"))
        self.graph.edge(bus, "flowsTo", tenants, self.place("Bus feeds"))
        silence = self.site("are isolated", "isolation is claimed", bus)
        impact = self.site("Bus feeds", "one tenant's load reaches the others", tenants)
        self.site("Gateway feeds", "the bus can fill", gateway, plantedAs="one-bus", hiddenBy=silence, harms=impact)

    def ledger(self):
        self.input = "ledgers"
        book = self.part("Component", "Book", "id,market")
        again = self.site("f2,", "the same id again", book)
        chain = {"plantedAs": "booked-twice", "hiddenBy": again, "harms": again, "plot": json.dumps(PLOT)}
        self.site("f1,", "the first fill", book, **chain)
