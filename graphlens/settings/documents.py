"""The `[documents]` table."""

from msgspec import field

from graphlens.settings.section import Section


class DocumentFact(Section):
    """A fact that the documents leave out or, with `holds = false`, one that was misread."""

    #: The kind of statement, such as `KeysRequests`.
    says: str
    component: str = ""
    quantity: str = ""
    traits: list[str] = field(default_factory=list)
    holds: bool = True
    #: With `holds = false`: only the sentences that contain these words.
    quote: str = ""
    because: str = ""


class DocumentSettings(Section):
    #: Patterns of files to read as architecture in a folder scan, whatever their name or content.
    include: list[str] = field(default_factory=list)
    not_components: list[str] = field(default_factory=list)
    #: Flows that no document shows, each as its start and its end.
    flows: list[tuple[str, str]] = field(default_factory=list)
    facts: list[DocumentFact] = field(default_factory=list)
