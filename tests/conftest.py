import os
import random
from types import SimpleNamespace

# Before numpy and torch load: parallel test processes must not each take every core.
for pool in ("OMP", "MKL", "OPENBLAS"):
    os.environ[f"{pool}_NUM_THREADS"] = "1"

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one worker would be left alone with them at the end."""
    items.sort(key=lambda item: item.path.name not in ("test_snakemake.py", "test_published.py"))


@pytest.fixture(autouse=True)
def _repeatable_secrets(request, monkeypatch):
    """Devices still get secrets of their own, but the same ones in every run of a test."""
    drawn = SimpleNamespace(token_bytes=random.Random(request.node.name).randbytes)
    monkeypatch.setattr("cefi.stored.releases.secrets", drawn)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory whose path holds a space."""
    folder = tmp_path / "work dir"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
