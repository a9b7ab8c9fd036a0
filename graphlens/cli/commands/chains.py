from pathlib import Path
from typing import Annotated

import typer


def command(
    paths: Annotated[list[Path] | None, typer.Argument()] = None,
    format: str = "text",
    no_cache: Annotated[bool, typer.Option("--no-cache")] = False,
) -> None:
    """Find the chains in the source, documents and ledgers under the paths."""
    import json
    from dataclasses import asdict

    from graphlens.analysis import analyze

    result = analyze(paths or ".", cache=not no_cache)
    report = {
        "schema": 1,
        "verdict": result.verdict,
        "findings": [asdict(finding) for finding in result.findings],
        "coverage": asdict(result.coverage),
    }
    print(json.dumps(report, indent=1, default=sorted))
