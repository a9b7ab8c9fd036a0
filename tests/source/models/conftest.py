import pytest

from graphlens.settings import Settings, load_settings
from graphlens.source.models import load_models


@pytest.fixture(scope="session")
def models():
    return load_models(Settings())


@pytest.fixture
def models_of(project):
    """The models of a project given as `{name: text}`."""
    return lambda files: load_models(load_settings([project(files)]))
