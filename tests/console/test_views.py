"""Tasks, providers, spend and keys."""

import re

from playwright.sync_api import expect
from support.browsing import card, click, go, rows, send


def test_tasks_are_paged_and_filtered(console, server):
    for n in range(22):
        server.ask(f"number {n}")
    go(console, "Tasks")
    expect(rows(console)).to_have_count(20)
    console.get_by_role("link", name="Older").click()
    expect(rows(console)).to_contain_text(["number 1", "number 0"])
    console.get_by_label("State").select_option("completed")
    expect(rows(console).first).to_contain_text("number 21")
    console.get_by_label("Skill").select_option("health-report")
    expect(console.get_by_text("No task matches")).to_be_visible()
    console.reload()
    expect(console.get_by_label("State")).to_have_value("completed")


def test_a_task_shows_its_timeline_and_can_be_cancelled(console):
    send(console, "first PAUSE never")
    expect(card(console, "Answer")).to_contain_text("first")
    console.get_by_role("link", name="View task").click()
    click(console, "Cancel task")
    expect(card(console, "Timeline").get_by_role("listitem").last).to_contain_text("cancelled")
    expect(console.get_by_role("button", name="Cancel task")).to_have_count(0)


def test_a_live_task_is_followed_to_its_end(console, provider):
    console.get_by_label("Model or combo").select_option("resilient")
    send(console, "first PAUSE last")
    console.get_by_role("link", name="View task").click()
    expect(console.get_by_role("button", name="Cancel task")).to_be_visible()
    provider.resume.release()
    expect(card(console, "Timeline").get_by_role("listitem").last).to_contain_text("completed")
    expect(card(console, "Resilience trace")).to_contain_text("Fell back to: scripted/echo")


def test_an_unknown_task_is_an_error(console, server):
    console.goto(f"{server.url}#tasks?id=none")
    expect(console.get_by_role("alert")).to_contain_text("not found")


def test_a_callers_odd_metadata_does_not_break_the_views(console, server):
    odd = {"toString": 1}
    metadata = {"routing_explanation": "mine", "provider": odd, "cost_envelope": {"actual": odd}, "usage": 7}
    metadata["resilience_trace"] = [None, 1, {"event": "constructor", "reason": odd}]
    params = {"skill": "health-report", "messages": [{"content": "odd"}], "metadata": metadata}
    server.call("POST", "/a2a", {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params})
    go(console, "Tasks")
    console.get_by_role("link", name="odd").click()
    expect(card(console, "Timeline")).to_contain_text("completed")


def test_providers_show_quota_and_trouble_and_can_be_reset(console, server):
    for _ in range(6):
        server.ask("hello", model="resilient")
    go(console, "Providers")
    expect(card(console, "scripted")).to_contain_text("410 of 500 left")
    expect(card(console, "flaky")).to_contain_text("breaker open")
    click(console, "Reset flaky")
    expect(card(console, "flaky")).to_contain_text("healthy")


def test_spend_is_charted_and_listed(console, server):
    server.ask("one two three", server.call("POST", "/api/keys", {"name": "team"})["key"])
    server.ask("one")
    go(console, "Spend")
    expect(console.get_by_role("img", name="Cost by day")).to_be_visible()
    expect(rows(console).locator("th, td")).to_have_text(["scripted/echo", "2", "0", "16", "$0.00008"])
    console.get_by_label("Group by").select_option("Key")
    expect(rows(console)).to_have_text([re.compile(r"team.*\$0.00005"), re.compile(r"default.*\$0.00003")])
    console.get_by_label("Period").select_option("7")
    expect(console.locator(".bars > div")).to_have_count(7)
    first, second = (console.locator(f".bars .series-{n}").last.bounding_box()["height"] for n in (0, 1))
    assert round(first / second, 1) == 1.7


def test_a_key_is_issued_rotated_and_revoked(console, server):
    def take_secret():
        secret = console.get_by_label("Secret", exact=True).input_value()
        click(console, "Done")
        expect(console.locator("dialog")).to_have_count(0)
        return secret

    def works(secret):
        return console.request.get(f"{server.url}/api/usage", headers={"authorization": f"Bearer {secret}"}).ok

    go(console, "Keys")
    for label, value in {"Name": "team", "Budget in USD": "2.5", "Tasks a minute": "30"}.items():
        console.get_by_label(label).fill(value)
    console.get_by_label("Period").select_option("day")
    click(console, "Issue key")
    first = take_secret()
    expect(rows(console)).to_contain_text(["$0.00 of $2.50 a day"])
    [key] = server.call("GET", "/api/keys")["keys"]
    assert (key["budget"], key["rpm"]) == ({"usd": 2.5, "period": "day"}, 30)

    click(console, "Revoke team")
    click(console, "Keep it")
    click(console, "Rotate team")
    click(console, "Rotate")
    second = take_secret()
    assert second != first
    assert [works(first), works(second)] == [True, True]

    click(console, "Revoke team")
    click(console, "Revoke")
    expect(console.get_by_text("No keys issued")).to_be_visible()
    assert [works(first), works(second)] == [False, False]


def test_a_refused_change_says_why(console):
    go(console, "Keys")
    console.get_by_label("Name").fill(" ")
    click(console, "Issue key")
    expect(console.get_by_role("alert")).to_contain_text("expected 1 to 100 characters")
