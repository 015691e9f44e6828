//! Stored responses.

use crate::on_both_stores;
use crate::support::api::Api;
use crate::support::*;

on_both_stores!(a_response_is_its_owners_to_read_continue_and_delete_on_any_process);

async fn a_response_is_its_owners_to_read_continue_and_delete_on_any_process(backend: Backend) {
    let world = World::on(backend).await;
    let (here, there) = (world.start().await, world.start().await);
    let (stranger, _) = here.issue(json!({})).await;
    // Longer than one stored item.
    let long = "é".repeat(300_000);
    let first = Api::Responses
        .greet(&here, "both", json!({"input": long, "instructions": "Only now."}))
        .await;
    let path = format!("/v1/responses/{}", text(&first["id"]));
    let next = json!({"input": "And then?", "previous_response_id": first["id"]});

    assert_eq!(there.get(&path).await.body, first.body);
    assert_eq!(Api::Responses.greet(&there, "both", next.clone()).await.status, 200);
    let shown = [
        format!("user: {long}"),
        "assistant: Hello from one".into(),
        "user: And then?".into(),
    ];
    assert!(world.provider.last_call().transcript() == shown);

    assert_eq!(stranger.get(&path).await.status, 404);
    assert_eq!(stranger.call("DELETE", &path, json!({})).await.status, 404);
    let refused = Api::Responses.greet(&stranger, "both", next.clone()).await;
    assert_eq!(refused["error"]["code"], "previous_response_not_found");

    assert_eq!(there.call("DELETE", &path, json!({})).await["deleted"], true);
    assert_eq!(here.get(&path).await.status, 404);
    assert_eq!(Api::Responses.greet(&here, "both", next).await.status, 400);
}

#[tokio::test]
async fn a_response_is_not_kept_against_its_callers_wish_or_past_its_time() {
    let world = World::new().await.env("WAYPOST_CONTEXT_TTL_SECONDS", 1);
    let server = world.start().await;
    let path_of = async |store: bool| {
        format!(
            "/v1/responses/{}",
            text(&Api::Responses.greet(&server, "both", json!({"store": store})).await["id"])
        )
    };
    assert_eq!(server.get(&path_of(false).await).await.status, 404);
    let path = path_of(true).await;
    until("it expires", async || server.get(&path).await.status == 404).await;
}
