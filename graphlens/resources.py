"""Where the shipped queries and ontologies are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A checkout without symlinks, as on Windows, has the folders beside the package only.
_HOME = _PACKAGE if (_PACKAGE / "queries").is_dir() else _PACKAGE.parent

QUERIES = _HOME / "queries"
ONTOLOGIES = _HOME / "ontologies"
