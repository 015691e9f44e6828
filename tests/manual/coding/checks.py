"""Each coding agent, with its setup read from docs/clients.md, writes a file. Run by tests/manual/coding-agents."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support.assistant import ASSISTANT_CONFIG
from support.servers import CALLER_KEY, Echo, Server, Waypost

ROOT = Path(__file__).parents[3]
PROMPT = "Write a greeting to hello.txt."
GREETING = 'Hello, "Tromsø"'
DONE = "The greeting is written."
# The arguments for Codex's tool and for opencode's.
CALLS = {
    "exec_command": {"cmd": f"printf %s '{GREETING}' > hello.txt"},
    "write": {"filePath": "hello.txt", "content": GREETING},
}


class Coder(Echo):
    """Calls the tool that writes the file, with its arguments in pieces, and says DONE when it has the result."""

    def do_POST(self):
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        request = json.loads(self.body())
        offered = [tool["function"]["name"] for tool in request.get("tools", [])]
        name = next((name for name in offered if name in CALLS), None)
        self.answer(b"", "text/event-stream")
        if request["messages"][-1]["role"] == "tool":
            self.say(DONE)
        elif name:
            self.call(name)
        else:
            self.say("A title")
        self.event({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 50}})
        return self.wfile.write(b"data: [DONE]\n\n")

    def say(self, text):
        self.event({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})

    def call(self, name):
        arguments = json.dumps(CALLS[name])
        first = {"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments[:9]}}
        rest = {"index": 0, "function": {"arguments": arguments[9:]}}
        self.event({"choices": [{"delta": {"tool_calls": [first]}}]})
        self.event({"choices": [{"delta": {"tool_calls": [rest]}, "finish_reason": "tool_calls"}]})


@pytest.fixture
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waypost")
    with Server(Coder) as provider, Waypost(folder, provider, config=ASSISTANT_CONFIG) as waypost:
        yield waypost.url


@pytest.fixture
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def documented_setup(heading, url):
    """The first block of code under the heading, pointed at `url`."""
    page = (ROOT / "docs/clients.md").read_text()
    block = re.search(rf"^## {heading}\n.*?```\w+\n(.*?)```", page, re.MULTILINE | re.DOTALL)[1]
    return block.replace("http://127.0.0.1:20128", url)


def check_it_writes(command, project, home, **env):
    path = f"{ROOT / '.tools/coding/node_modules/.bin'}:{os.environ['PATH']}"
    env |= {"PATH": path, "HOME": str(home), "WAYPOST_KEY": CALLER_KEY}
    result = subprocess.run(
        [*command, PROMPT], cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip() == DONE, result.stderr
    assert (project / "hello.txt").is_file(), result.stderr
    assert (project / "hello.txt").read_text() == GREETING


def test_codex_writes_a_file(url, home, tmp_path):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(documented_setup("Codex", url))
    check_it_writes(["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write"], tmp_path, home)


@pytest.mark.parametrize("api", ["anthropic", "openai-compatible"])
def test_opencode_writes_a_file(api, url, home, tmp_path):
    setup = documented_setup("opencode", url).replace("@ai-sdk/anthropic", f"@ai-sdk/{api}")
    (tmp_path / "opencode.json").write_text(setup)
    offline = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    check_it_writes(["opencode", "run", "-m", "waypost/auto/coding"], tmp_path, home, **offline)
