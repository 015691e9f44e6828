"""Google ADK's RemoteA2aAgent, which can set no metadata, against a waypost with keys under a stage."""

import subprocess
from pathlib import Path

from support.servers import CALLER_KEY

HERE = Path(__file__).parent
AGENT = (HERE.parents[1] / ".tools/adk/bin/python", HERE / "python/adk_agent.py")


def ask(base_url, prompt):
    command = [*AGENT, f"{base_url}/.well-known/agent-card.json", CALLER_KEY, prompt]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_it_gets_a_routed_answer(waypost):
    assert ask(waypost.url, "hello") == "You said: hello\n"


def test_it_gets_a_health_report_from_that_skills_card(waypost):
    report = ask(f"{waypost.url}/a2a/skills/health-report", "How are the providers?")
    assert "scripted" in report
    assert "You said" not in report


def test_it_gets_a_cut_answer_once_from_a_combos_card(waypost):
    assert ask(f"{waypost.url}/a2a/combos/auto/cheap", "hello CUT").count("You said: hello CUT") == 1
