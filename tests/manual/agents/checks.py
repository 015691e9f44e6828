"""Each framework, set up as docs/a2a.md says, gets an answer once and whole. Run by tests/manual/frameworks."""

import json
import subprocess
from pathlib import Path

import pytest
from support.servers import CALLER_KEY

HERE = Path(__file__).parent
TOOLS = HERE.parents[2] / ".tools"

pytestmark = pytest.mark.parametrize("framework", ["agent-framework", "strands", "litellm", "crewai"])


def ask(framework, url, prompt):
    """The answer that each of the framework's ways to call gives."""
    client = HERE / f"{framework.replace('-', '_')}_client.py"
    command = [TOOLS / framework / "bin/python", client, url, CALLER_KEY, prompt]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    lists = [line for line in result.stdout.splitlines() if line.startswith('["')]
    # LiteLLM puts the role before each prompt, and the provider repeats it.
    return [answer.replace("You said: user: ", "You said: ") for answer in json.loads(lists[-1])]


def test_it_gets_the_answer_once(framework, waypost):
    answers = ask(framework, f"{waypost.url}/a2a", "Paris is the capital.")
    assert set(answers) == {"You said: Paris is the capital."}


def test_it_gets_a_cut_answer_once_from_a_combo(framework, waypost):
    for answer in ask(framework, f"{waypost.url}/a2a/combos/auto/cheap", "Paris is the CUT"):
        assert answer.count("You said: Paris is the CUT") == 1, answer


def test_it_reaches_a_report_by_naming_it(framework, waypost):
    for answer in ask(framework, f"{waypost.url}/a2a", "cost-analysis: what did we spend yesterday?"):
        assert answer.startswith("Understood: the spend of your key"), answer
        assert answer.count("Spent $0 on 0 requests") == 1, answer
