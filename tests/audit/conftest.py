from datetime import UTC, datetime

import pytest

from graphlens.audit.auditing import audit

NOW = datetime(2026, 4, 16, 12, tzinfo=UTC)


@pytest.fixture
def audited(analyze):
    """The audit of a project given as `{name: text}`."""
    return lambda files: audit(analyze(files), NOW)[0]


@pytest.fixture
def checked(audited):
    """One check's result in such a project."""
    return lambda name, files: next(each for each in audited(files).results if each.check.name == name)
