"""Fixtures that start the real binary beside a scripted provider."""

from contextlib import ExitStack

import pytest
from support.servers import FALLBACK_CONFIG, Provider, Stage, Waypost


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(scope="module")
def waypost(provider, tmp_path_factory):
    """Switched on, with keys, and reached under the stage /live."""
    with Stage() as stage, Waypost(tmp_path_factory.mktemp("waypost"), provider, stage=stage) as server:
        yield server


@pytest.fixture
def start(provider, tmp_path_factory):
    """Starts servers for one test alone, each under its own stage. Takes the options of `Waypost` and `Stage`."""
    provider.forget_pauses()
    with ExitStack() as running:

        def start(buffers=False, **options):
            stage = running.enter_context(Stage(buffers))
            return running.enter_context(Waypost(tmp_path_factory.mktemp("waypost"), provider, stage, **options))

        yield start


@pytest.fixture
def server(start):
    """For one test alone, with a provider that is down beside the one that works."""
    return start(config=FALLBACK_CONFIG)
