from pathlib import Path

import pytest

from graphlens.ledgers.reading import read_ledgers
from graphlens.settings import load_settings


@pytest.fixture
def read(project):
    """The ledgers of a project given as `{name: text}`, or of one file's text."""

    def run(files, name="ledger.csv"):
        files = files if isinstance(files, dict) else {name: files}
        project(files)
        paths = [Path(each) for each in files if each != "graphlens.toml"]
        return read_ledgers(paths, load_settings(paths))

    return run


@pytest.fixture
def net(read):
    """The count of fills, and each market's position as text."""

    def run(files, name="ledger.csv"):
        fills = read(files, name).fills()
        sums = fills.group_by("market").agg("quantity").iter_rows()
        return fills.height, {market: f"{sum(amounts).normalize():f}" for market, amounts in sums}

    return run


@pytest.fixture
def rules(analyze):
    """The rule of each finding that is more than a note."""
    return lambda files: [each.rule for each in analyze(files).findings if each.severity != "note"]
