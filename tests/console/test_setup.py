"""Providers, combos and the config."""

import json
import re
import urllib.error

import pytest
from playwright.sync_api import expect
from support.browsing import card, click, dialog, enter, fill, follow, go, let_time_pass, send, submit
from support.servers import ADMIN_KEY, CONFIG, PROVIDER_KEY, Provider

OTHERS_COMBO = {"combos": {"theirs": {"targets": ["scripted/echo"]}}}


def config_of(server):
    return server.call("GET", "/api/overview")["config"]


def describe_own_server(page, url, key, name="ours"):
    click(page, "Add a provider")
    fill(dialog(page), {"Provider": "A server of your own", "Name": name, "Base URL": url, "API key": key})
    fill(page, {"Add a model": "echo"})
    click(page, "Add")


def test_a_first_run_leads_from_an_empty_screen_to_an_answer(page, start, provider):
    server = start(config="", env={"WAYPOST_ENABLED": "false"})
    describe_own_server(enter(page, server), f"{provider.url}/keyed/v1", PROVIDER_KEY)
    fill(page, {"Input price": "0,5", "Output price": "2"})
    submit(page, "Save and try")
    expect(card(page, "Three steps")).to_contain_text("ours/echo answered")
    click(page, "Turn it on")
    expect(page.get_by_role("switch")).to_be_checked()
    send(page, "hello")
    expect(card(page, "Answer")).to_contain_text("You said: hello")
    expect(card(page, "Three steps")).to_have_count(0)
    assert config_of(server)["providers"]["ours"]["models"] == {"echo": {"price": {"input": 0.5, "output": 2}}}
    assert PROVIDER_KEY not in page.content() + str(server.call("GET", "/api/overview"))


def test_a_provider_is_added_from_the_catalog(page, start, provider):
    """The catalog's URL for neon is a variable, so it can lead to the scripted provider."""
    server = start(env={"NEON_AI_GATEWAY_BASE_URL": f"{provider.url}/keyed"})
    go(enter(page, server), "Providers")
    click(page, "Add a provider")
    fill(dialog(page), {"Provider": "neon", "API key": PROVIDER_KEY})
    click(page, "Save and try")
    expect(page.get_by_role("alert")).to_contain_text("needs at least one")
    fill(page, {"Add a model": "claude-fable-5"})
    submit(page, "Save and try")
    expect(card(page, "Neon")).to_contain_text("neon/claude-fable-5 answered")
    assert config_of(server)["providers"]["neon"] == {"models": {"claude-fable-5": {}}}


def test_a_bad_key_is_shown_and_mended_and_goes_with_its_provider(page, start, provider, tmp_path):
    go(enter(page, start(env={"WAYPOST_DB": str(tmp_path / "state.db")})), "Providers")
    describe_own_server(page, f"{provider.url}/keyed/v1", "wrong")
    submit(page, "Save and try")
    expect(card(page, "ours").get_by_role("status")).to_contain_text("401")
    click(page, "Edit ours")
    fill(page, {"API key": PROVIDER_KEY})
    submit(page, "Save and try")
    expect(card(page, "ours").get_by_role("status")).to_contain_text("ours/echo answered")
    expect(card(page, "ours")).to_contain_text("price unknown")
    click(page, "Remove ours")
    submit(page, "Remove")
    expect(card(page, "ours")).to_have_count(0)
    assert (tmp_path / "state.keys.json").read_text() == "{}"


def test_a_stored_key_cannot_be_sent_on_to_another_origin(server, provider):
    table = {"wire": "openai", "base_url": f"{provider.url}/v1", "models": {"echo": {}}}
    server.call("PATCH", "/api/providers/ours", {"config": table, "key": PROVIDER_KEY})
    with pytest.raises(urllib.error.HTTPError) as refusal:
        server.call("PATCH", "/api/providers/ours", {"config": {"base_url": server.url}})
    assert "may send a credential only" in refusal.value.read().decode()


def test_a_new_key_alone_leaves_the_deployed_config_in_force(start):
    server = start(config='[providers."openai"]\nbase_url = "{url}/keyed/v1"\n')
    server.call("PATCH", "/api/providers/openai", {"key": PROVIDER_KEY})
    overview = server.call("GET", "/api/overview")
    assert (overview["settings"]["configStored"], overview["providers"][0]["isKeyStored"]) == (False, True)


def test_providers_show_quota_and_trouble_as_they_come_and_can_be_reset(console, server):
    go(console, "Providers")
    for _ in range(6):
        server.ask("hello", model="resilient")
    let_time_pass(console)
    expect(card(console, "scripted")).to_contain_text("410 of 500 requests left")
    expect(card(console, "flaky")).to_contain_text("breaker open")
    expect(card(console, "flaky")).to_contain_text("Last failed on")
    click(console, "Reset flaky")
    expect(card(console, "flaky")).to_contain_text("healthy")
    click(console, "Remove flaky")
    expect(console.get_by_role("alert")).to_contain_text("out of these combos first: resilient")


def test_a_quota_that_has_been_reset_is_not_shown_as_current(console, server):
    def age_the_reading(route):
        overview = route.fetch().json()
        overview["providers"][0]["models"][0]["quotas"][0] |= {"holds": False, "remaining": 0}
        route.fulfill(json=overview)

    server.ask("hello", model="scripted/echo")
    console.route("**/api/overview", age_the_reading)
    go(console, "Providers")
    let_time_pass(console)
    expect(card(console, "scripted")).to_contain_text("Reset since")
    expect(card(console, "scripted").locator("meter")).to_have_count(0)


def test_a_combo_is_made_tried_and_removed(console, server):
    go(console, "Combos")
    click(console, "Make a combo")
    fill(console, {"Name": "mix", "Strategy": "weighted"})
    for target in ["flaky/large", "scripted/echo"]:
        fill(console, {"Add a model": target})
        click(console, "Add")
    click(console, "Move up scripted/echo")
    fill(console, {"Weight of flaky/large": "0"})
    submit(console, "Save")
    combo = {"strategy": "weighted", "targets": ["scripted/echo", "flaky/large"], "weights": [1, 0]}
    assert config_of(server)["combos"]["mix"] == combo
    follow(console, "Try mix")
    expect(console.get_by_label("Model or combo")).to_have_value("mix")
    go(console, "Combos")
    click(console, "Remove mix")
    submit(console, "Remove")
    assert list(config_of(server)["combos"]) == ["resilient"]


def test_a_cascade_takes_a_dial_and_its_answer_shows_the_saving(console, server):
    go(console, "Combos")
    click(console, "Edit resilient")
    fill(console, {"Strategy": "cascade", "Strong share": "0,1"})
    submit(console, "Save")
    expect(card(console, "resilient")).to_contain_text("About 10% of typical prompts")
    assert config_of(server)["combos"]["resilient"].items() >= {"strategy": "cascade", "strong_share": 0.1}.items()
    follow(console, "Try resilient")
    send(console, "hello")
    expect(card(console, "Why this model")).to_contain_text("less than the strongest choice, flaky/large")


def test_a_form_keeps_anothers_change_elsewhere_and_never_overwrites_one_to_its_own_table(console, server):
    go(console, "Combos")
    click(console, "Edit resilient")
    server.call("PATCH", "/api/config", OTHERS_COMBO)
    fill(console, {"Strategy": "cheapest"})
    submit(console, "Save")
    expect(card(console, "theirs")).to_be_visible()

    click(console, "Edit resilient")
    server.call("PATCH", "/api/config", {"combos": {"resilient": {"strategy": "fastest"}}})
    click(console, "Save")
    expect(console.get_by_role("alert")).to_contain_text("Someone else has changed resilient")
    assert config_of(server)["combos"]["resilient"]["strategy"] == "fastest"


def test_a_fault_in_the_config_is_shown_at_its_line_in_plain_words(console, server):
    go(console, "Config")
    fill(console, {"Config": '[providers."llama.cpp".models.default]\n\ncontext = 0\n'})
    expect(console.get_by_role("alert")).to_contain_text("Line 3: found 0, expected a whole number of 1 or more")
    expect(console.locator(".faulty")).to_have_text("3")
    click(console, "Save")
    editor = console.get_by_label("Config", exact=True)
    expect(editor).to_be_focused()
    assert editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)") == "context = 0"
    assert server.call("GET", "/api/settings")["configStored"] is False


def test_the_editor_shows_anothers_change_and_keeps_the_draft(console, server):
    go(console, "Config")
    editor = console.get_by_label("Config", exact=True)
    draft = editor.input_value() + '\n[combos.mine]\ntargets = ["flaky/large"]\n'
    editor.fill(draft)
    server.call("PATCH", "/api/config", OTHERS_COMBO)
    click(console, "Save")
    expect(console.get_by_label("Their change")).to_contain_text("+ [combos.theirs]")
    expect(editor).to_have_value(draft)
    assert list(config_of(server)["combos"]) == ["resilient", "theirs"]

    click(console, "Go on with mine")
    click(console, "Save")
    expect(console.get_by_text("Saved as version 2")).to_be_visible()
    click(console, "Go back to the deployed config")
    submit(console, "Go back")
    expect(editor).not_to_have_value(draft)
    assert list(config_of(server)["combos"]) == ["resilient"]


def test_two_providers_on_one_host_each_keep_their_key(console, provider):
    go(console, "Providers")
    for name, key, outcome in [("first", PROVIDER_KEY, "answered"), ("second", "wrong", "401")]:
        describe_own_server(console, f"{provider.url}/keyed/v1", key, name)
        submit(console, "Save and try")
        expect(card(console, name).get_by_role("status")).to_contain_text(outcome)
    with console.expect_response("**/first/try") as trial:
        click(console, "Try first/echo")
    assert trial.value.json()["error"] is None


def test_a_key_for_one_provider_leaves_another_with_the_same_variable_alone(start):
    shared = CONFIG.replace('/v1"', '/keyed/v1"\napi_key_env = "SHARED_KEY"')
    server = start(config=shared + shared.replace("scripted", "other"), env={"SHARED_KEY": PROVIDER_KEY})
    server.call("PATCH", "/api/providers/other", {"key": "wrong"})
    assert server.call("POST", "/api/providers/scripted/try", {})["error"] is None
    assert "401" in server.call("POST", "/api/providers/other/try", {})["error"]


def test_a_provider_that_moves_leaves_no_key_behind(page, start, provider, tmp_path):
    def stored_keys():
        return list(json.loads((tmp_path / "state.keys.json").read_text()).values())

    server = start(env={"WAYPOST_DB": str(tmp_path / "state.db")})
    go(enter(page, server), "Providers")
    describe_own_server(page, f"{provider.url}/v1", "old")
    submit(page, "Save and try")
    with Provider() as elsewhere:
        click(page, "Edit ours")
        fill(page, {"Base URL": f"{elsewhere.url}/keyed/v1", "API key": PROVIDER_KEY})
        submit(page, "Save and try")
        assert stored_keys() == [PROVIDER_KEY]
    server.call("PATCH", "/api/config", {"providers": {"ours": {"base_url": f"{provider.url}/v1", "api_key_env": ""}}})
    assert stored_keys() == []


def test_a_provider_that_is_not_set_up_says_what_it_lacks(page, start):
    config = CONFIG.replace('/v1"', '/v1"\nheaders.x-team = "${{TEAM_TOKEN}}"') + (
        '[providers.google-vertex]\nbase_url = "{url}/v1"\nmodels.m.context = 1000\n'
        '[providers.azure]\nbase_url = "{url}/v1"\nmodels.m.context = 1000\n'
    )
    env = {"GOOGLE_VERTEX_ACCESS_TOKEN": "token", "AZURE_CLIENT_SECRET": "secret"}
    go(enter(page, start(config=config, env=env)), "Providers")
    expect(page.locator(".provider .note")).to_contain_text(["TEAM_TOKEN", "GOOGLE_VERTEX_PROJECT", "AZURE_TENANT_ID"])
    click(page.locator(".provider .note", has_text="GOOGLE_VERTEX_PROJECT"), "Set it up")
    expect(dialog(page)).to_contain_text(re.compile("GOOGLE_VERTEX_PROJECT.*on the Config screen"))


def test_a_combos_comments_outlast_its_form(page, start):
    combo = '# Ours\n[combos.mix]\n# Why\nquality = 1\ntargets = [\n  "scripted/echo", # Cheap\n]\n'
    go(enter(page, start(config=CONFIG + combo)), "Combos")
    click(page, "Edit mix")
    fill(page, {"Strategy": "cheapest"})
    submit(page, "Save")
    go(page, "Config")
    edited = combo.replace("quality = 1\n", "") + 'strategy = "cheapest"\n'
    assert page.get_by_label("Config", exact=True).input_value().endswith(edited)


def test_a_combo_whose_name_hides_something_is_saved_only_after_a_warning(console, server):
    go(console, "Combos")
    click(console, "Make a combo")
    fill(console, {"Add a model": "flaky/large"})
    click(console, "Add")
    for name, hidden in [("scripted/echo", "the model"), ("echo", "the model"), ("auto", "the built-in")]:
        fill(console, {"Name": name})
        click(console, "Save")
        expect(dialog(console).get_by_role("status")).to_contain_text(f"The combo {name} takes the place of {hidden}")
    assert list(config_of(server)["combos"]) == ["resilient"]
    submit(console, "Save")
    assert list(config_of(server)["combos"]) == ["resilient", "auto"]


def test_a_downloaded_file_cannot_undo_a_later_change_unseen(console, server):
    def download_and_open(meanwhile):
        with console.expect_download() as download:
            click(console, "Download")
        server.call("PATCH", "/api/config", meanwhile)
        console.reload()
        expect(console.get_by_text("is stored, and takes the place")).to_be_visible()
        edited = download.value.path().read_bytes() + b"# Mine\n"
        console.locator("[type=file]").set_input_files({"name": "a.toml", "mimeType": "text/plain", "buffer": edited})

    go(console, "Config")
    download_and_open(OTHERS_COMBO)
    expect(console.get_by_label("What saving changes")).to_contain_text("- [combos.theirs]")
    click(console, "Save")
    expect(console.get_by_role("alert")).to_contain_text("Not saved")
    assert "theirs" in config_of(server)["combos"]
    click(console, "Go on with mine")
    click(console, "Save")
    expect(console.get_by_text("Saved as version 2")).to_be_visible()
    assert "theirs" not in config_of(server)["combos"]


def test_a_pushed_files_old_version_line_is_neither_shown_nor_downloaded(console, server):
    headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
    text = console.request.get(f"{server.url}/api/config", headers=headers).text()
    pushed = f"# waypost config version 0\n{text}"
    assert console.request.put(f"{server.url}/api/config", headers=headers, data=pushed).ok
    console.reload()
    go(console, "Config")
    expect(console.get_by_text("Version 1 is stored")).to_be_visible()
    expect(console.get_by_label("Config", exact=True)).to_have_value(text)
    with console.expect_download() as download:
        click(console, "Download")
    assert download.value.path().read_text() == f"# waypost config version 1\n{text}"


def test_a_redeploy_shows_in_the_editor_and_a_conflict_has_only_the_lines_that_differ(page, start):
    def redeploy(config):
        deployments.append(start(config=config))
        let_time_pass(page)

    def relay(route):
        url = route.request.url.replace(server.url, deployments[-1].url)
        route.fulfill(response=route.fetch(url=url, headers={"authorization": f"Bearer {ADMIN_KEY}"}))

    server = start()
    deployments = [server]
    go(enter(page, server), "Config")
    page.route("**/api/**", relay)
    editor = page.get_by_label("Config", exact=True)
    redeploy(f"# Second\n{CONFIG}")
    expect(editor).to_have_value(re.compile("^# Second"))
    editor.fill(editor.input_value() + "# Mine\n")
    redeploy(f"# Third\n{CONFIG}".replace("100000", "200000"))
    lines = ["- # Second", "+ # Third", "[providers.scripted.models.echo]", "- context = 100000", "+ context = 200000"]
    expect(page.get_by_label("Their change")).to_have_text(" ".join(lines))
    page.unroute_all(behavior="ignoreErrors")
