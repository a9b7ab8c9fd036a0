"""Pictures of the chains, the graph and a blast radius, as DOT, SVG, PNG or Mermaid."""

from graphlens.reports.pictures.model import Picture
from graphlens.reports.pictures.subjects import chains_picture, impact_picture, map_picture

__all__ = ["chains_picture", "draw", "impact_picture", "map_picture"]


def draw(picture: Picture, format: str) -> str | bytes:
    if format == "mermaid":
        from graphlens.reports.pictures.mermaid import to_mermaid

        return to_mermaid(picture)
    from graphlens.reports.pictures.graphviz import to_dot, to_png, to_svg

    return to_png(picture) if format == "png" else to_svg(picture) if format == "svg" else to_dot(picture)
