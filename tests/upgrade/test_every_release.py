"""Data that a release stored opens whole, and work that it began goes on."""

import pytest
from fixtures.upgrade.deployment import answer_of, comparable, key_named, request, rpc, send, text_of
from fixtures.upgrade.load import RELEASES, read_lines, recorded
from support.servers import ADMIN_KEY, CALLER_KEY

READS = [(release, read["name"]) for release in RELEASES for read in read_lines(recorded(release, "answers.jsonl"))]


def only_fields_of(expected, actual):
    """`actual` without the fields that have been added since `expected` was recorded."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {name: only_fields_of(expected[name], actual[name]) for name in expected if name in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [only_fields_of(*pair) for pair in zip(expected, actual, strict=True)]
    return actual


def corrected(value, paused_tasks):
    """An answer of 47d7d41 without the two things that it got wrong."""
    if isinstance(value, list):
        return [corrected(item, paused_tasks) for item in value]
    if not isinstance(value, dict):
        return value
    value = {name: corrected(field, paused_tasks) for name, field in value.items()}
    # A provider is not locked out while one of its models is only resting.
    if value.get("provider") == "mixed" and "blockedModels" in value:
        value["state"] = "COOLDOWN"
    # A skill that calls no model does not show its caller's `model` as a fact.
    if value.get("id") in paused_tasks and "metadata" in value:
        del value["metadata"]["model"]
    return value


def get(server, name):
    return rpc(server, "GetTask", {"id": server.recording.tasks[name]}, ADMIN_KEY)["result"]


@pytest.mark.parametrize(("release", "name"), READS)
def test_a_read_gives_all_that_the_release_gave(unchanged, release, name):
    server = unchanged[release]
    read = server.recording.reads[name]
    expected = read["answer"]
    if release == "47d7d41":
        paused_tasks = [task for name, task in server.recording.tasks.items() if name.startswith("paused")]
        expected = corrected(expected, paused_tasks)
    status, answer = request(server, *read["request"])
    assert status == 200
    assert only_fields_of(expected, comparable(answer)) == expected


@pytest.mark.parametrize(
    ("key", "task", "status"),
    [
        ("day", "paid from the day", 200),
        ("day", "paid from the month", 404),
        ("before rotation", "before a rotation", 200),
        ("after rotation", "before a rotation", 200),
        ("revoked", "before a rotation", 401),
        ("session", "paid from the day", 200),
    ],
)
def test_a_key_opens_what_it_opened_before(unchanged, release, key, task, status):
    server = unchanged[release]
    path = f"/api/a2a/tasks/{server.recording.tasks[task]}"
    assert request(server, "GET", path, key=server.recording.keys[key])[0] == status


def test_a_conversation_goes_on_with_its_text_image_and_data(upgraded):
    task = send(upgraded, "What did I say?", contextId="conversation")
    assert answer_of(task) == ("TASK_STATE_COMPLETED", "You said: What did I say?")
    messages = upgraded.outside.prompts[0]["messages"]
    assert [(message["role"], text_of(message)) for message in messages] == [
        ("user", 'Remember this {"colour":"green"}'),
        ("assistant", 'You said: Remember this {"colour":"green"}'),
        ("user", "And this"),
        ("assistant", "You said: And this"),
        ("user", "What did I say?"),
    ]
    pixel = upgraded.recording.facts["sends"]["first turn"]["message"]["parts"][1]["raw"]
    assert messages[0]["content"][1]["image_url"]["url"] == f"data:image/png;base64,{pixel}"


def test_a_send_that_is_retried_across_the_upgrade_is_not_paid_twice(upgraded):
    sent = upgraded.recording.facts["sends"]["first turn"]
    task = rpc(upgraded, "SendMessage", sent, CALLER_KEY)["result"]["task"]
    assert task["id"] == upgraded.recording.tasks["first turn"]
    assert upgraded.outside.prompts == []


def test_a_paused_task_goes_on(word_count):
    task = send(word_count, "one two three", taskId=word_count.recording.tasks["paused in 0.3"])
    assert answer_of(task) == ("TASK_STATE_COMPLETED", "3 words")
    history = [message["parts"][0]["text"] for message in task["history"]]
    assert history == [" ", "Which text shall I count?", "one two three"]


def test_a_stored_webhook_is_called_with_its_credentials(upgraded):
    rpc(upgraded, "CancelTask", {"id": upgraded.recording.tasks["paused in 1.0"]}, CALLER_KEY)
    headers, body = upgraded.outside.webhooks.get(timeout=60)
    assert body["task"]["status"]["state"] == "TASK_STATE_CANCELED"
    assert headers["authorization"] == "Bearer hook-secret"
    assert headers["x-a2a-notification-token"] == "hook-token"


def test_new_spend_is_added_to_the_old_in_every_period(upgraded):
    for period in ["day", "month", "total"]:
        before = key_named(upgraded, period)
        task = send(upgraded, "Charge this", upgraded.recording.keys[period])
        cost = task["metadata"]["cost_envelope"]["actual"]
        after = key_named(upgraded, period)
        assert min(before["spent_usd"], cost) > 0
        assert after["spent_usd"] == pytest.approx(before["spent_usd"] + cost)
        assert after["held_usd"] == before["held_usd"]


def test_a_target_that_was_resting_is_still_left_alone(upgraded):
    for target in ["down/down", "locked/unauthorized", "mixed/unknown", "mixed/limited"]:
        task = send(upgraded, "Hi", model=target)
        assert task["status"]["state"] in ("TASK_STATE_REJECTED", "TASK_STATE_FAILED")
    assert upgraded.outside.prompts == []


def test_a_task_whose_runner_is_gone_fails_and_keeps_its_text(upgraded_late):
    assert answer_of(get(upgraded_late, "working")) == ("TASK_STATE_FAILED", "You said: Half")


def test_an_open_hold_is_charged_once_it_is_overdue(upgraded_late):
    before = upgraded_late.recording.key_named("total")
    after = key_named(upgraded_late, "total")
    assert before["held_usd"] > 0
    assert after["held_usd"] == 0
    assert after["spent_usd"] == pytest.approx(before["spent_usd"] + before["held_usd"])
