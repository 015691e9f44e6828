"""Issuing, changing, rotating and revoking keys."""

import re
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect
from support.browsing import click, dialog, enter, fill, follow, go, let_time_pass, rows, submit


def take_secret(page):
    secret = page.get_by_label("Secret", exact=True).inner_text()
    click(page, "I have stored it")
    return secret


def works(page, server, secret):
    return page.request.get(f"{server.url}/api/usage", headers={"authorization": f"Bearer {secret}"}).ok


def only_key(server):
    [key] = server.call("GET", "/api/keys")["keys"]
    return key


def test_every_limit_is_set_repeated_and_issued(console, server):
    go(console, "Keys")
    click(console, "Issue a key")
    limits = {"Budget in USD": "0,05", "Period": "day", "Calls a minute": "1,200", "Last day, in UTC": "2099-01-31"}
    fill(console, {"Name": "team", "Models": "some"} | limits)
    console.get_by_label("resilient").check()
    console.get_by_label("Conductor").check()
    click(console, "Review")
    words = ["team", "$0.05 a day", "1,200 calls a minute", "Only resilient", "2099-01-31", "Allowed"]
    expect(dialog(console).locator("dd")).to_contain_text(words)
    assert server.call("GET", "/api/keys")["keys"] == []
    submit(console, "Issue key")
    assert works(console, server, take_secret(console))
    expected = {"budget": {"usd": 0.05, "period": "day"}, "rpm": 1200, "combos": ["resilient"], "conductor": True}
    assert only_key(server).items() >= expected.items()


def test_what_cannot_be_a_limit_is_refused_in_plain_words(console):
    go(console, "Keys")
    click(console, "Issue a key")
    faults = [
        ("Name", " ", "say who will use the key"),
        ("Budget in USD", "1,000", "Write 1000 or 1."),
        ("Budget in USD", "-5", "write a number such as"),
        ("Calls a minute", "0", "write a whole number of 1 or more"),
        ("Calls a minute", "99999999999", "too large"),
        ("Last day, in UTC", "2001-01-01", "that day has passed"),
    ]
    for label, value, fault in faults:
        fill(console, {"Name": "team"} | {label: value})
        click(console, "Review")
        expect(console.get_by_role("alert")).to_contain_text(fault)
        fill(console, {label: ""})


def test_a_new_secret_outlasts_enter_escape_and_other_screens(console, server):
    console.context.grant_permissions(["clipboard-read", "clipboard-write"])
    go(console, "Keys")
    click(console, "Issue a key")
    expect(console.get_by_role("dialog")).to_be_visible()
    console.keyboard.type("team\n")
    submit(console, "Issue key")
    expect(console.get_by_role("button", name="Copy")).to_be_focused()
    for key in ["Enter", "Enter", "Escape"]:
        console.keyboard.press(key)
    console.go_back()
    go(console, "Keys")
    assert take_secret(console) == console.evaluate("navigator.clipboard.readText()")
    expect(console.get_by_label("Secret", exact=True)).to_have_count(0)


def test_an_edit_changes_only_what_was_changed(console, server):
    limits = {"budget": {"usd": 5, "period": "day"}, "rpm": 10, "expires_at": "2099-01-31"}
    key = server.call("POST", "/api/keys", {"name": "team"} | limits)
    go(console, "Keys")
    click(console, "Edit team")
    expect(console.get_by_label("Last day")).to_have_value("2099-01-31")
    before = server.call("PATCH", f"/api/keys/{key['id']}", {"name": "renamed elsewhere"})
    fill(console, {"Budget in USD": "0.10", "Calls a minute": ""})
    click(console, "Review")
    submit(console, "Save")
    expect(rows(console)).to_contain_text(["of $0.10 a day"])
    assert only_key(server) == before | {"budget": {"usd": 0.1, "period": "day"}, "left_usd": 0.1, "rpm": None}


def test_a_key_is_rotated_its_old_secrets_are_stopped_and_it_is_revoked(console, server):
    def rotate(overlap):
        click(console, "Rotate team")
        fill(console, {"The old secret works": overlap})
        submit(console, "Rotate")
        secrets.append(take_secret(console))

    def working():
        return [works(console, server, secret) for secret in secrets]

    secrets = [server.call("POST", "/api/keys", {"name": "team"})["key"]]
    go(console, "Keys")
    rotate("For another hour")
    assert working() == [True, True]
    click(console, "Stop old secrets of team")
    submit(console, "Stop them")
    assert working() == [False, True]
    rotate("No longer: it has leaked")
    assert working() == [False, False, True]
    click(console, "Revoke team")
    submit(console, "Revoke")
    expect(console.get_by_text("1 revoked key")).to_be_visible()
    assert working() == [False, False, False]


def test_held_money_and_a_refusal_are_shown(console, server, provider):
    busy, poor = (
        server.call("POST", "/api/keys", {"name": name, "budget": {"usd": usd, "period": "day"}})["key"]
        for name, usd in [("busy", 1), ("poor", 0.000001)]
    )
    server.ask("hello", poor)
    call = threading.Thread(target=server.ask, args=["first PAUSE last", busy])
    call.start()
    go(console, "Keys")
    let_time_pass(console, 15)
    expect(rows(console)).to_contain_text(["held by running calls", "Refused by a budget"])
    provider.resume.release()
    call.join()


def test_a_new_name_puts_back_no_budget_that_another_raised(console, server):
    key = server.call("POST", "/api/keys", {"name": "team", "budget": {"usd": 5, "period": "day"}})
    go(console, "Keys")
    click(console, "Edit team")
    expect(console.get_by_label("Budget in USD")).to_have_value("5")
    before = server.call("PATCH", f"/api/keys/{key['id']}", {"budget": {"usd": 50}})
    fill(console, {"Name": "renamed"})
    click(console, "Review")
    expect(dialog(console).locator("dd")).to_have_text(["renamed"])
    submit(console, "Save")
    assert only_key(server) == before | {"name": "renamed"}


def test_with_no_budget_this_month_is_this_month(page, start, tmp_path):
    server = start(env={"WAYPOST_DB": str(tmp_path / "state.db")})
    team = server.call("POST", "/api/teams", {"name": "search"})
    key = server.call("POST", "/api/keys", {"name": "member", "team": team["id"]})
    server.ask("one two three", key["key"])
    today = datetime.now(UTC).date()
    last_month = today.replace(day=1) - timedelta(days=1)
    with closing(sqlite3.connect(tmp_path / "state.db")) as store, store:
        moved = "UPDATE items SET sk = replace(sk, ?, ?) WHERE pk LIKE 'usage#%'"
        assert store.execute(moved, [str(today), str(last_month)]).rowcount == 1
    server.ask("one", key["key"])
    assert only_key(server)["spent_usd"] == 0.00008
    enter(page, server)
    for section in ["Keys", "Teams"]:
        go(page, section)
        expect(rows(page)).to_contain_text(["$0.00003 this month"])


def test_a_key_that_cannot_call_says_why(console, server):
    def issue(name, **settings):
        return server.call("POST", "/api/keys", {"name": name} | settings)

    team = server.call("POST", "/api/teams", {"name": "search"})
    spent, member = issue("spent"), issue("member", team=team["id"])
    stranded = issue("stranded", combos=["resilient"])
    issue("well")
    for key, path in [(spent, f"keys/{spent['id']}"), (member, f"teams/{team['id']}")]:
        server.ask("one", key["key"], model="echo")
        server.call("PATCH", f"/api/{path}", {"budget": {"usd": 0.0000301, "period": "day"}})
    server.call("PATCH", "/api/config", {"combos": {"resilient": None}})
    go(console, "Keys")
    expect(rows(console).locator(".badge")).to_have_text(
        ["budget spent", "team: budget spent", "no model left", "active"]
    )
    expect(rows(console).nth(2)).to_contain_text("Only resilient (removed)")

    for model in ["auto", "scripted/echo"]:
        refusal = console.request.post(
            f"{server.url}/v1/chat/completions",
            headers={"authorization": f"Bearer {stranded['key']}"},
            data={"model": model, "messages": [{"role": "user", "content": "Hi"}]},
        )
        assert refusal.status == 403
        assert "limited to `resilient`, which the config no longer has" in refusal.json()["error"]["message"]


def test_a_second_key_of_one_name_gets_a_warning_and_is_told_apart(console, server):
    first = server.call("POST", "/api/keys", {"name": "bot"})
    server.ask("hello", first["key"])
    go(console, "Keys")
    click(console, "Issue a key")
    fill(console, {"Name": "Bot"})
    click(console, "Review")
    expect(dialog(console)).to_contain_text("Another is called “Bot” already")
    submit(console, "Issue key")
    take_secret(console)
    follow(console, "bot")
    expect(rows(console)).to_have_text([re.compile(rf"bot \[{first['id']}\]")])
