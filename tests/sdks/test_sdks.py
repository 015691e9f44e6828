"""The providers' official SDKs read the golden streams of tests/it/providers as intended."""

import json
import subprocess
from pathlib import Path

import pytest
from support.servers import Handler, Server

HERE = Path(__file__).parent
pytestmark = pytest.mark.parametrize("wire", ["openai", "anthropic", "gemini", "bedrock"])


def read(wire, name, reader="read_stream.py"):
    [golden] = HERE.parent.glob(f"it/providers/snapshots/it__*__{wire}_{name}.snap.bin")

    class Golden(Handler):
        def do_POST(self):
            self.body()
            self.answer(golden.read_bytes(), "text/event-stream")

    with Server(Golden) as server:
        command = [HERE.parents[1] / ".tools/sdks/bin/python", HERE / reader, wire, server.url]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=120).stdout)


def test_a_whole_stream_has_the_same_text_and_usage(wire):
    assert read(wire, "whole") == {"text": "Héllo, wörld 😀\n", "tokens": [200, 2800, 50]}


def test_an_error_inside_a_200_is_an_error(wire):
    found = read(wire, "failing")
    assert found["text"] == "Héllo, "
    assert "Overloaded" in found["error"]


def test_reasoning_and_parallel_calls_are_read_as_scripted(wire):
    found = read(wire, "calls", "read_calls.py")
    assert (found["reasoning"], found["text"]) == ("I need the wéather.", "Let me look.")
    assert found["calls"] == [["weather", {"city": 'Tromsø "N"', "days": [1, 2]}], ["clock", {}]]
    assert found["reason"] == {"openai": "tool_calls", "gemini": "STOP"}.get(wire, "tool_use")
    assert [len(signature) for signature in found["signatures"]] == ([] if wire == "openai" else [132])
    assert found["redacted"] == (1 if wire in ("anthropic", "bedrock") else 0)


def test_an_answer_cut_by_its_cap_is_read_as_cut(wire):
    found = read(wire, "cut", "read_calls.py")
    assert (found["reasoning"], found["text"]) == ("Briefly.", "Half")
    assert found["reason"] == {"openai": "length", "gemini": "MAX_TOKENS"}.get(wire, "max_tokens")
