"""The official A2A clients, unmodified, against a waypost with keys under a stage.

Each client's script finds the card, makes the same calls and prints what it saw.
"""

import functools
import json
import re
import subprocess
from pathlib import Path

import pytest
from support.servers import CALLER_KEY, CONFIG, Stage, Waypost

HERE = Path(__file__).parent
TOOLS = HERE.parents[1] / ".tools"
PYTHON_1 = (TOOLS / "a2a-1/bin/python", HERE / "python/client_1.py")
JS_1 = ("node", HERE / "js/client-1.js")
# The command, and what follows the URL and the key.
CLIENTS_1 = {
    "python-1-jsonrpc": (PYTHON_1, ["JSONRPC"]),
    "python-1-rest": (PYTHON_1, ["HTTP+JSON"]),
    "js-1-jsonrpc": (JS_1, ["JSONRPC"]),
    "js-1-rest": (JS_1, ["HTTP+JSON"]),
}
CLIENTS = {
    **CLIENTS_1,
    "python-0.3": ((TOOLS / "a2a-0.3/bin/python", HERE / "python/client_0_3.py"), []),
    "js-0.3": (("node", HERE / "js/client-0.3.js"), []),
}
every_client = pytest.mark.parametrize("client", CLIENTS)
clients_of_1 = pytest.mark.parametrize("client", CLIENTS_1)


@pytest.fixture(scope="module")
def waypost(provider, tmp_path_factory):
    config = CONFIG + '[push]\nallow_hosts = ["127.0.0.1"]\n'
    with Stage() as stage, Waypost(tmp_path_factory.mktemp("waypost"), provider, stage=stage, config=config) as server:
        yield server


@pytest.fixture(scope="module")
def run(waypost):
    @functools.cache
    def once(client):
        command, rest = CLIENTS[client]
        return subprocess.run([*command, waypost.url, CALLER_KEY, *rest], capture_output=True, text=True, timeout=120)

    return once


@pytest.fixture
def seen(run, client):
    result = run(client)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def state(client, name):
    return f"TASK_STATE_{name.upper()}" if client in CLIENTS_1 else name


def assert_grows_to(stream, client, answer):
    """The chunks add up to the answer, and then the last one repeats it."""
    assert all(answer.startswith(text) for text in stream["texts"])
    assert stream["texts"][-2:] == [answer, answer]
    assert stream["state"] == state(client, "completed")


@every_client
def test_a_call_without_the_key_is_refused(seen):
    assert "Unauthorized" in seen["refused"]


@every_client
def test_the_extended_card_names_the_models(seen):
    assert "model:scripted/echo" in seen["tags"]


@every_client
def test_a_send_is_answered_and_can_be_read_again(seen, client):
    assert seen["sent"] == seen["got"] == {"state": state(client, "completed"), "text": "You said: hello"}


@every_client
def test_a_stream_comes_in_chunks(seen, client):
    assert len(set(seen["streamed"]["texts"])) > 2
    assert_grows_to(seen["streamed"], client, "You said: a\u2028b, slowly")


@every_client
def test_a_subscriber_gets_the_whole_answer(seen, client):
    assert_grows_to(seen["subscribed"], client, "You said: one two three four five six, slowly")


@every_client
def test_a_running_task_is_cancelled(seen, client):
    assert seen["cancelled"]["state"] == state(client, "canceled")


@every_client
def test_errors_are_recognised(seen):
    assert re.search("TaskNotFound|-32001", seen["missing"])
    assert re.search("TaskNotCancelable|-32002", seen["uncancellable"])
    assert re.search("UnsupportedOperation|-32004", seen["late"])


@clients_of_1
def test_tasks_are_listed_a_page_at_a_time(seen):
    assert seen["pages"] == ["TASK_STATE_CANCELED", "TASK_STATE_COMPLETED"]


@clients_of_1
def test_a_push_config_is_made_read_listed_and_deleted(seen, waypost):
    assert seen["hook"] == {"token": "token", "before": [f"{waypost.url}/hook"], "after": []}
