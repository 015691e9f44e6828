"""Fixtures that start the real binary beside a scripted provider."""

import pytest
from support.servers import Provider, Stage, Waypost


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        yield server


@pytest.fixture(scope="module")
def waypost(provider, tmp_path_factory):
    """Switched on, with keys, and reached under the stage /live."""
    with Stage() as stage, Waypost(tmp_path_factory.mktemp("waypost"), provider, stage=stage) as server:
        yield server
