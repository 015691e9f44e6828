"""Logging in, the switch, and what holds for every view."""

import pytest
from playwright.sync_api import expect
from support.browsing import card, click, go, rows, send
from support.servers import ADMIN_KEY, CALLER_KEY

HTML = """<img src=x onerror="document.title='run'"><script>document.title='run'</script><b>&amp;</b>"""


@pytest.mark.parametrize("slash", ["", "/"])
def test_log_in_switch_on_ask_and_log_out(page, start, slash):
    server = start(env={"WAYPOST_ENABLED": "false"})
    page.goto(server.url + slash)
    page.get_by_label("Admin key").fill(CALLER_KEY)
    click(page, "Log in")
    expect(page.get_by_role("alert")).to_have_text("Wrong password")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    click(page, "Log in")

    send(page, "hello")
    expect(page.get_by_role("alert")).to_contain_text("switched off")
    page.get_by_role("switch", checked=False).click()
    expect(page.get_by_role("switch")).to_be_checked()
    expect(page.get_by_text("A2A is off")).to_have_count(0)
    assert server.call("GET", "/api/settings")["a2aEnabled"] is True
    click(page, "Send")
    expect(card(page, "Answer")).to_contain_text("You said: hello")

    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    click(page, "Log out")
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert page.request.get(f"{server.url}/api/keys").status == 401


def test_an_open_server_needs_no_login_and_says_what_to_do_first(page, start):
    page.goto(start(env={"WAYPOST_ADMIN_KEY": "", "OMNIROUTE_API_KEY": ""}, config="").url)
    expect(page.get_by_role("main")).to_contain_text("No provider is configured")
    expect(page.get_by_role("button", name="Log out")).to_have_count(0)
    advice = {"Tasks": "No tasks yet", "Providers": "providers add", "Spend": "Nothing spent", "Keys": "No keys issued"}
    for section, text in advice.items():
        go(page, section)
        expect(page.get_by_role("main")).to_contain_text(text)


def test_a_session_that_has_ended_leads_to_the_login_and_back(console):
    console.context.clear_cookies()
    console.get_by_role("link", name="Keys").click()
    console.get_by_label("Admin key").fill(ADMIN_KEY)
    click(console, "Log in")
    expect(console.get_by_role("heading", level=1)).to_have_text("Keys")


def test_a_view_that_cannot_load_says_so_and_can_be_tried_again(console):
    console.context.set_offline(True)
    go(console, "Keys")
    expect(console.get_by_role("alert")).to_contain_text("Cannot reach the server")
    console.context.set_offline(False)
    click(console, "Try again")
    expect(console.get_by_text("No keys issued")).to_be_visible()


def test_html_shows_as_text(console, server):
    def shows(text):
        expect(console.get_by_role("main")).to_contain_text(text)
        expect(console.locator(":is(main, dialog) :is(img, script, b)")).to_have_count(0)

    send(console, HTML)
    shows(f"You said: {HTML}")
    server.ask(HTML, server.call("POST", "/api/keys", {"name": HTML})["key"])
    go(console, "Tasks")
    shows(HTML)
    rows(console).first.get_by_role("link").click()
    shows(f"You said: {HTML}")
    go(console, "Spend")
    console.get_by_label("Group by").select_option("Key")
    shows(HTML)
    go(console, "Keys")
    click(console, f"Revoke {HTML}")
    expect(console.get_by_role("dialog")).to_contain_text(HTML)
    shows(HTML)


def test_a_phone_has_no_sideways_scroll(console, server):
    def fits():
        assert console.evaluate("document.documentElement.scrollWidth") == 320, console.url

    console.set_viewport_size({"width": 320, "height": 640})
    key = server.call("POST", "/api/keys", {"name": "n" * 100, "budget": {"usd": 5, "period": "day"}})["key"]
    server.ask("w" * 300, key, model="resilient")
    send(console, "w" * 300)
    expect(card(console, "Why this model")).to_contain_text("scripted/echo")
    fits()
    for section in ["Providers", "Spend", "Keys", "Tasks"]:
        go(console, section)
        fits()
    rows(console).last.get_by_role("link").click()
    expect(card(console, "Timeline")).to_be_visible()
    fits()


def test_the_keyboard_is_enough(page, start):
    def tab_to(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(20):
            page.keyboard.press(key)
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"{key} does not reach {target}")

    server = start(env={"WAYPOST_ENABLED": "false"})
    page.goto(server.url)
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.keyboard.type(f"{ADMIN_KEY}\n")
    expect(page.get_by_role("heading", name="Playground")).to_be_focused()
    tab_to(page.get_by_role("switch"), "Shift+Tab")
    with page.expect_response("**/api/a2a/status"):
        page.keyboard.press("Space")
    expect(page.get_by_role("main")).not_to_have_attribute("aria-busy", "true")
    tab_to(page.get_by_label("Prompt"))
    page.keyboard.type("typed")
    page.keyboard.press("Control+Enter")
    expect(card(page, "Answer")).to_contain_text("You said: typed")

    tab_to(page.get_by_role("link", name="Keys"), "Shift+Tab")
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("Name"))
    page.keyboard.type("by keyboard\n")
    expect(page.get_by_role("button", name="Done")).to_be_focused()
    page.keyboard.press("Escape")
    expect(rows(page)).to_contain_text(["by keyboard"])
    expect(page.get_by_label("Name")).to_be_focused()


def test_the_colours_follow_the_system(console):
    for scheme, paper in [("dark", "rgb(16, 20, 19)"), ("light", "rgb(245, 246, 244)")]:
        console.emulate_media(color_scheme=scheme)
        expect(console.locator("body")).to_have_css("background-color", paper)
