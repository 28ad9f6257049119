import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from nadya.deep_stack import call_on_deep_stack

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(200_000, 20, 100)  # As the commands do.


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["NADYA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    """With a cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NADYA_CACHE_DIR", str(tmp_path / ".cache"))


@pytest.fixture
def deep():
    """Calls a function as the commands and the server do, on a stack with room for the deepest tree."""
    return lambda function, *arguments: call_on_deep_stack(lambda: function(*arguments))
