"""Streaming in a browser: from the playground, and from pages on other origins."""

from playwright.sync_api import expect
from support.browsing import card, click, go, send
from support.servers import CALLER_KEY, Handler, Server


def test_text_shows_before_the_end_and_outlives_a_visit_elsewhere(console, provider):
    send(console, "första PAUSE last")
    answer = card(console, "Answer")
    expect(answer.locator(".text")).to_have_text("You said: första")
    expect(answer.get_by_role("status")).to_have_text("working")
    go(console, "Keys")
    provider.resume.release()
    go(console, "Playground")
    expect(answer.get_by_role("status")).to_have_text("completed")
    expect(answer.locator(".text")).to_have_text("You said: första PAUSE last")
    expect(card(console, "Why this model").locator("dd")).to_have_text(["scripted/echo", "$0.00005", "5 in, 5 out"])


def test_cancel_ends_the_task_and_keeps_its_text(console, server):
    send(console, "first PAUSE never")
    answer = card(console, "Answer")
    expect(answer).to_contain_text("first")
    click(console, "Cancel")
    expect(answer.get_by_role("status")).to_have_text("cancelled")
    expect(answer.locator(".text")).to_have_text("You said: first")
    expect(console.get_by_label("Prompt")).to_be_focused()
    assert [task["state"] for task in server.call("GET", "/api/a2a/tasks")["tasks"]] == ["cancelled"]


def test_a_fallback_and_a_failure_are_explained(console):
    console.get_by_label("Model or combo").select_option("resilient")
    send(console, "hello")
    expect(card(console, "Why this model")).to_contain_text("as the fallback in resilient")
    steps = ["Tried first: flaky/large", "HTTP 503", "Fell back to: scripted/echo"]
    expect(card(console, "Resilience trace").get_by_role("listitem")).to_contain_text(steps)

    console.get_by_label("Model or combo").select_option("flaky/large")
    click(console, "Send")
    expect(console.get_by_role("alert")).to_contain_text("flaky/large")
    expect(card(console, "Answer").get_by_role("status")).to_have_text("failed")


def test_another_skill_takes_no_model(console):
    console.get_by_label("Skill").select_option("health-report")
    expect(console.get_by_label("Model or combo")).to_be_disabled()
    send(console, "How are things?")
    expect(card(console, "Answer").get_by_role("status")).to_have_text("completed")
    expect(card(console, "Answer")).to_contain_text("flaky")


class BlankPage(Handler):
    def do_GET(self):
        self.answer(b"<!doctype html><body>", "text/html")


STREAM_INTO_PAGE = """([url, key]) => {
  const params = { messages: [{ content: "first PAUSE last" }] };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "message/stream", params });
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const write = (text) => document.body.append(text);
  fetch(`${url}/a2a`, { method: "POST", headers, body })
    .then((response) => response.body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write })))
    .catch((error) => write(error.name));
}"""


def test_only_a_listed_origin_can_stream(page, start, provider, faults):
    with Server(BlankPage) as listed, Server(BlankPage) as unlisted:
        server = start(env={"WAYPOST_CORS_ORIGINS": listed.url})
        page.goto(listed.url)
        page.evaluate(STREAM_INTO_PAGE, [server.url, CALLER_KEY])
        expect(page.locator("body")).to_contain_text("first")
        provider.resume.release()
        expect(page.locator("body")).to_contain_text('"state":"completed"')

        page.goto(unlisted.url)
        page.evaluate(STREAM_INTO_PAGE, [server.url, CALLER_KEY])
        expect(page.locator("body")).to_have_text("TypeError")
        assert "blocked by CORS policy" in faults.pop()
        assert server.call("GET", "/api/a2a/tasks")["total"] == 1
