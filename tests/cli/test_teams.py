"""Teams, subkeys, and names in place of ids."""

from support.servers import CALLER_KEY


def test_the_life_of_a_team(cli, server):
    limits = ["--budget", "50", "--period", "week", "--session-budget", "2", "--rpm", "60", "--tpm", "90000"]
    team = cli.json("teams", "create", "lab", *limits, "--combo", "scripted/echo")
    key = cli.json("keys", "create", "ada", "--team", "lab")
    cli("keys", "create", "outsider")
    server.ask("one", key["key"], model="echo")
    server.ask("one", model="echo")

    row = f"{team['id']} lab $0.00003 $50 a week $2 60 90000 scripted/echo $0 1 active"
    assert cli.table("teams")[1:] == cli.table("teams", "show", "lab")[1:] == [row.split()]
    assert [row[1] for row in cli.table("keys", "list", "--team", "lab")[1:]] == ["ada"]
    by_team = [row[:3] for row in cli.table("spend", "--by", "team")]
    assert [team["id"], "(lab)", "1"] in by_team
    assert ["(no", "team)", "1"] in by_team
    assert cli.json("spend", "--team", "lab")["total"]["requests"] == 1
    for name in (["--team", "lab"], ["--key", "ada"]):
        assert [call["key"] for call in cli.json("calls", *name)["calls"]] == [key["id"]]
    server.ask("one", key["key"], model="echo", session="chat")
    assert [session["key"] for session in cli.json("sessions", "--key", "ada")["sessions"]] == [key["id"]]

    changed = cli.json("teams", "update", "lab", "--name", "crew", "--budget", "70", "--lift", "session-budget")
    assert (changed["budget"], changed["tpm"]) == ({"usd": 70, "period": "week"}, 90000)
    assert changed["session_budget_usd"] is None
    assert "live keys: `ada`" in cli("teams", "delete", "crew", code=1).stderr
    assert cli.json("keys", "update", "ada", "--lift", "team")["team"] is None
    cli("teams", "delete", "crew")
    assert cli.json("teams")["teams"] == []
    assert cli.table("teams", "list", "--deleted")[1][-1] == "deleted"
    assert cli.json("spend", "--team", "crew")["total"]["requests"] == 2


def test_a_lead_issues_and_revokes_subkeys(cli, server):
    lead = cli.json("keys", "create", "lead", "--subkeys", "--budget", "5", "--tpm", "90000")
    issued = cli.json("keys", "create", "ada", "--budget", "1", "--session-budget", "0.5", "--subkeys", key=lead["key"])
    agent = cli.json("keys", "create", "agent", "--parent", "lead/ada")
    assert (issued["parent"], agent["parent"]) == (lead["id"], issued["id"])
    assert "above that of parent" in cli("keys", "update", "ada", "--tpm", "90001", key=lead["key"], code=1).stderr

    server.ask("one", agent["key"], model="echo")
    [listed] = cli.json("keys", key=lead["key"])["keys"]
    assert (listed["spent_usd"], listed["session_budget_usd"]) == (0.00003, 0.5)
    assert cli.json("keys", "list", "--parent", "lead")["keys"] == [listed]
    assert f"subkey of {issued['id']}" in cli("keys", "show", "lead/ada/agent").stdout
    assert cli.table("spend", "--by", "subkey", "--key", "lead")[1][:2] == [agent["id"], "(agent)"]

    cli("keys", "revoke", "ada", key=lead["key"])
    cli("tasks", key=agent["key"], code=4)


def test_a_name_is_found_past_the_first_page(cli, server):
    lead = cli.json("keys", "create", "lead", "--subkeys")["key"]
    for n in range(102):
        server.call("POST", "/api/keys", {"name": f"agent {n}"}, lead)
    keys = cli.json("keys", key=lead)["keys"]
    assert len(keys) == 102
    assert cli.json("keys", "show", keys[-1]["name"], key=lead)["id"] == keys[-1]["id"]


def test_a_name_that_two_keys_have_is_never_guessed(cli):
    first, second = (cli.json("keys", "create", "ci/nightly")["id"] for _ in range(2))
    refused = cli("keys", "revoke", "ci/nightly", code=1).stderr
    assert first in refused
    assert second in refused
    assert len(cli.json("keys")["keys"]) == 2

    cli("keys", "revoke", first)
    shown = cli("keys", "show", "ci/nightly")
    assert second in shown.stdout
    assert f"not the former {first}" in shown.stderr


def test_a_wrong_name_or_flag_changes_nothing(cli):
    cli("keys", "create", "ada", "--rpm", "5")
    before = cli.json("keys")
    assert "No such key: `Ada`" in cli("keys", "revoke", "Ada", code=1).stderr
    assert "No such team: `lab`" in cli("keys", "create", "new", "--team", "lab", code=1).stderr
    assert "both set and lifted" in cli("keys", "update", "ada", "--rpm", "9", "--lift", "rpm", code=2).stderr
    assert "give its id" in cli("spend", "--key", "ada", key=CALLER_KEY, code=4).stderr
    cli("spend", "--key", "default", key=CALLER_KEY)
    assert cli.json("keys") == before


def test_a_budget_with_too_little_left_for_a_call_is_shown_as_spent(cli, server):
    cli("teams", "create", "lab")
    key = cli.json("keys", "create", "ada", "--team", "lab")["key"]
    server.ask("one", key, model="echo")
    # That call cost $0.00003.
    for budget, status, words in [("0.0000302", "spent", "nearly used up"), ("0.000031", "active", "not used up")]:
        assert cli.table("teams", "update", "lab", "--budget", budget)[1][-1] == status
        assert status in cli.table("keys", "update", "ada", "--budget", budget)[1]
        report = cli("ask", "--skill", "quota-management", "What is my budget?", key=key).stdout
        assert f"budget of team `lab`, which is {words}" in report


def test_a_name_that_is_taken_gets_a_warning(cli):
    first = cli.json("keys", "create", "lead")["id"]
    assert f"Key {first} has the same name" in cli("keys", "create", "lead").stderr
    assert "same name" not in cli("keys", "create", "intern").stderr
    assert "has the same name" in cli("keys", "update", "intern", "--name", "lead").stderr


def test_a_key_shows_what_keeps_it_from_working(cli, server):
    cli("teams", "create", "lab")
    key = cli.json("keys", "create", "ada", "--team", "lab")["key"]
    server.ask("one", key, model="echo")
    cli("teams", "update", "lab", "--budget", "0.00003")
    listed = cli("keys")
    assert "team: budget spent" in listed.stdout
    assert "SPENT covers the last 400 days" in listed.stderr

    combo = '\n[combos.brief]\ntargets = ["scripted/echo"]\n'
    (cli.folder / "waypost.toml").write_text(cli("config", "pull").stdout + combo)
    cli("config", "push")
    cli("keys", "create", "bo", "--combo", "brief")
    cli("config", "reset")
    assert "no model left" in cli("keys", "show", "bo").stdout
