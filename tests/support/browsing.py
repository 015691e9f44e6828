"""What a person does in the console."""

from playwright.sync_api import expect


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, section):
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(section)


def send(page, prompt):
    page.get_by_label("Prompt").fill(prompt)
    click(page, "Send")


def card(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, level=2))


def rows(page):
    return page.locator("tbody tr")
