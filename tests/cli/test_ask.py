"""`ask` and `tasks`."""

import signal

import pytest
from support.servers import CALLER_KEY

ESCAPES = "a\x1b]0;title\x07b\x9b2J\rc"


def read_exactly(process, text):
    assert process.stdout.read(len(text)).decode() == text


def test_the_answer_streams_and_its_receipt_goes_to_standard_error(cli, provider):
    with cli.spawn("ask", "first", "PAUSE", "last", key=CALLER_KEY) as process:
        read_exactly(process, "You said: first")
        provider.resume.release()
        assert process.stdout.read() == b" PAUSE last\n"
        assert process.stderr.read() == b"[scripted/echo, 5 tokens in, 5 out, $0.00005]\n"
    assert process.returncode == 0


def test_the_prompt_can_come_from_standard_input(cli):
    assert cli("ask", stdin="två\nrader\n").stdout == "You said: två\nrader\n"


@pytest.mark.parametrize("stdin", ["", " \n"])
def test_an_empty_prompt_is_wrong_usage(cli, stdin):
    assert "prompt" in cli("ask", stdin=stdin, code=2).stderr
    assert cli.json("tasks")["total"] == 0


def test_control_characters_reach_a_program_but_no_terminal(cli):
    assert cli("ask", ESCAPES).stdout == "You said: a\ufffd]0;title\ufffdb\ufffd2Jc\n"
    answer = cli.json("ask", ESCAPES)
    assert answer["text"] == f"You said: {ESCAPES}"
    cli("keys", "create", ESCAPES)
    assert cli.json("keys")["keys"][0]["name"] == ESCAPES
    for command in [("tasks", "show", answer["task"]["id"]), ("keys",), ("keys", "--json")]:
        shown = cli(*command).stdout
        assert "title" in shown
        assert not set(shown) & set("\x1b\x07\x9b\r")


def test_ctrl_c_cancels_the_task(cli):
    with cli.spawn("ask", "first PAUSE never") as process:
        read_exactly(process, "You said: first")
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == b"\n"
        assert b"cancelled" in process.stderr.read()
    assert process.returncode == 1
    assert [task["state"] for task in cli.json("tasks")["tasks"]] == ["cancelled"]


def test_a_task_can_be_cancelled_from_another_shell(cli):
    with cli.spawn("ask", "first PAUSE never") as process:
        read_exactly(process, "You said: first")
        [task] = cli.json("tasks", "--state", "working")["tasks"]
        assert cli("tasks", "cancel", task["id"]).stdout == f"Cancelled {task['id']}\n"
        assert b"cancelled" in process.stderr.read().lower()
    assert process.returncode == 1


def test_options_reach_the_router(cli):
    answer = cli.json("ask", "-m", "resilient", "--max-tokens", "50", "hello")
    assert answer["metadata"]["resilience_trace"][0]["provider"] == "flaky"
    assert cli.json("tasks", "show", answer["task"]["id"])["task"]["input"]["metadata"]["max_tokens"] == 50
    assert "Recommended scripted/echo" in cli("ask", "--dry-run", "-m", "echo", "hello").stdout
    assert "scripted" in cli("ask", "--skill", "health-report").stdout
    assert "budget" in cli("ask", "--budget", "0", "hello", code=1).stderr
    assert "resilient" in cli("ask", "-m", "resilent", "hello", code=1).stderr


def test_a_failed_task_exits_with_1_also_as_json(cli):
    assert "HTTP 503" in cli("ask", "-m", "flaky/large", "hello", code=1).stderr
    assert cli.json("ask", "-m", "flaky/large", "hello", code=1)["task"]["state"] == "failed"


def test_tasks_are_listed_paged_and_shown(cli, server):
    older, newer = server.ask("older"), server.ask("newer")
    head, row, count = cli.table("tasks", "--limit", "1", "--offset", "1")
    assert head == ["ID", "STATE", "SKILL", "MODEL", "USD", "CREATED"]
    assert row[:5] == [older, "completed", "smart-routing", "echo", "0.00003"]
    assert count == ["1", "of", "2", "tasks"]
    assert cli.json("tasks", "--skill", "health-report")["tasks"] == []
    shown = cli("tasks", "show", newer).stdout
    assert all(text in shown for text in ["submitted", "completed", "You said: newer", "Selected echo"])
    assert "completed" in cli("tasks", "cancel", newer, code=1).stderr
    assert "not found" in cli("tasks", "show", "../../keys", code=1).stderr


@pytest.mark.parametrize("place", range(4))
def test_the_json_flag_may_stand_anywhere(cli, server, place):
    args = ["tasks", "show", server.ask("hello")]
    args.insert(place, "--json")
    assert cli(*args).stdout.startswith("{")
