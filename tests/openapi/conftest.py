import pytest
from support.servers import Handler, Server, Waypost


class IdleHub(Handler):
    """A Conductor hub with no runners and no events, which takes every job."""

    def do_GET(self):
        if self.path.endswith("/runners"):
            self.answer(b"[]", "application/json")
        else:
            self.answer(b"", "text/event-stream")

    def do_POST(self):
        self.body()
        self.answer(b'{"id": "job"}', "application/json")


@pytest.fixture
def waypost(provider, tmp_path):
    """Fresh for each test, and with a hub, without which delegating is a deliberate 503."""
    with Server(IdleHub) as hub, Waypost(tmp_path, provider, env={"CONDUCTOR_HUB_URL": hub.url}) as server:
        yield server
