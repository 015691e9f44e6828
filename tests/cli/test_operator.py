"""The switch, keys, spend and exit codes."""

import socket

import pytest
from support.servers import ADMIN_KEY, CALLER_KEY


def test_the_switch(cli):
    assert "waypost is off" in cli("disable").stdout
    assert "is off" in cli("status", key="").stdout
    assert "waypost enable" in cli("ask", "hello", code=1).stderr
    assert cli.json("enable")["a2aEnabled"] is True
    assert cli.json("status")["enabled"] is True


def test_status_counts_tasks(cli, server):
    server.ask("hello")
    assert ["completed", "1"] in cli.table("status")


def test_the_life_of_a_key(cli):
    limits = ["--budget", "2.5", "--period", "day", "--rpm", "30", "--combo", "resilient"]
    created = cli("keys", "create", "team", *limits)
    secret = created.stdout.strip()
    [key] = cli.json("keys")["keys"]
    assert key["id"] in created.stderr
    assert (key["budget"], key["rpm"], key["combos"]) == ({"usd": 2.5, "period": "day"}, 30, ["resilient"])
    cli("ask", "-m", "resilient", "hello", key=secret)
    listed = cli.table("keys", "list")
    assert listed[1][:4] == [key["id"], "team", "$0.00003", "$2.5"]

    changed = cli.json("keys", "update", key["id"], "--rpm", "60", "--lift", "combos", "--conductor")
    assert (changed["budget"], changed["rpm"], changed["combos"]) == (key["budget"], 60, None)
    assert changed["conductor"] is True

    rotated = cli.json("keys", "rotate", key["id"], "--overlap", "0")["key"]
    cli("tasks", key=secret, code=4)
    assert cli.json("tasks", key=rotated)["total"] == 1
    cli("keys", "revoke", key["id"])
    cli("tasks", key=rotated, code=4)
    assert "No such key" in cli("keys", "revoke", key["id"], code=1).stderr


def test_spend_by_model_key_and_day(cli, server):
    key = cli.json("keys", "create", "team")
    server.ask("one two three", key["key"], model="echo")
    server.ask("one", model="echo")
    row, total = cli.table("spend")[1:]
    assert (row, total) == (["scripted/echo", "2", "16", "0", "0", "0.00008"], ["$0.00008", "in", "30", "days"])
    assert [key["id"], "(team)", "1", "10", "0", "0", "0.00005"] in cli.table("spend", "--by", "key")
    days = cli.json("spend", "--by", "day", "--days", "2")
    assert sum(day["requests"] for day in days["groups"].values()) == 2
    assert min(days["groups"]) >= days["since"]
    assert list(cli.json("spend", "--by", "key", key=CALLER_KEY)["groups"]) == ["default"]


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["nonsense"],
        ["status", "--url", "example"],
        ["keys", "create", "team", "--budget", "nan"],
        ["keys", "create", "team", "--period", "day"],
        ["spend", "--days", "0"],
        ["tasks", "--state", "sleeping"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(cli_for, waypost, args):
    result = cli_for(waypost.url)(*args, code=2)
    assert result.stderr
    assert not result.stdout


def test_no_server_exits_with_3(cli_for):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "WAYPOST_URL" in cli_for(f"http://127.0.0.1:{deaf.getsockname()[1]}")("status", code=3).stderr


@pytest.mark.parametrize("key", ["", "wrong", CALLER_KEY])
def test_a_refused_key_exits_with_4(cli_for, waypost, key):
    assert "WAYPOST_KEY" in cli_for(waypost.url)("keys", key=key, code=4).stderr


def test_a_url_without_its_stage_is_not_blamed_on_the_key(cli_for, waypost):
    assert "with its stage" in cli_for(waypost.url.removesuffix("/live"))("status", code=1).stderr


def test_omniroutes_names_are_read_unless_wayposts_are_set(cli_for, waypost):
    old = cli_for("")
    old.env = {"OMNIROUTE_URL": waypost.url, "OMNIROUTE_KEY": ADMIN_KEY}
    assert "keys" in old.json("keys", key="")
    both = cli_for(waypost.url)
    both.env = {"OMNIROUTE_URL": "not a URL", "OMNIROUTE_KEY": "wrong"}
    assert "keys" in both.json("keys")


def test_the_url_flag_wins_and_may_end_in_a_slash(cli_for, waypost):
    assert cli_for("not a URL").json("status", "--url", f"{waypost.url}/")["enabled"] is True


def test_a_key_with_a_line_break_is_not_blamed_on_the_server(cli):
    assert "WAYPOST_KEY holds a line break" in cli("status", key="one\ntwo", code=2).stderr


def test_a_yaml_config_points_to_the_importer(cli):
    (cli.folder / "config.yaml").write_text("model_list:\n  - model_name: chat\n")
    assert "waypost config import litellm" in cli("config", "check", "config.yaml", code=1).stderr
