"""The providers' official SDKs read the golden streams as tests/it/wires.rs shows that waypost does."""

import json
import subprocess
from pathlib import Path

import pytest
from support.servers import Handler, Server

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "bedrock"])


def read(wire, name):
    golden = HERE.parent / f"it/snapshots/it__wires__{wire}_{name}.snap.bin"

    class Golden(Handler):
        def do_POST(self):
            self.body()
            self.answer(golden.read_bytes(), "text/event-stream")

    with Server(Golden) as server:
        command = [HERE.parents[1] / ".tools/sdks/bin/python", HERE / "read_stream.py", wire, server.url]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)


def test_a_whole_stream_has_the_same_text_and_usage(wire):
    assert read(wire, "whole") == {"text": "Héllo, wörld 😀\n", "tokens": [200, 2800, 50]}


def test_an_error_inside_a_200_is_an_error(wire):
    found = read(wire, "failing")
    assert found["text"] == "Héllo, "
    assert "Overloaded" in found["error"]
