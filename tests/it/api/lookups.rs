//! The list of models, and counts of tokens.

use crate::support::api::Api;
use crate::support::*;

#[tokio::test]
async fn a_key_is_shown_just_what_it_may_name() {
    let world = World::new().await;
    let server = world.start().await;
    let all = column(&server.get("/v1/models").await["data"], "id");
    assert!(
        ["auto", "both", "a/one", "b/two"]
            .iter()
            .all(|name| items(&all).contains(&json!(name))),
        "{all}"
    );
    assert_has(
        &server.get("/v1/models/a/one").await.body,
        json!({"id": "a/one", "object": "model", "type": "model"}),
    );
    assert_eq!(server.get("/v1/models/a/none").await.status, 404);

    let (narrow, _) = server.issue(json!({"combos": ["both"]})).await;
    let own = column(&narrow.get("/v1/models").await["data"], "id");
    for name in items(&all) {
        let is_allowed = Api::Chat.greet(&narrow, text(name), json!({})).await.status == 200;
        assert!(
            is_allowed == items(&own).contains(name) || name == "auto",
            "{name} in {own}"
        );
    }
}

#[tokio::test]
async fn a_count_of_tokens_grows_with_the_prompt_and_calls_no_model() {
    let world = World::new().await;
    let server = world.start().await;
    let request = json!({"model": "both", "messages": [{"role": "user", "content": "word".repeat(1000)}]});
    let count = server.post("/v1/messages/count_tokens", request).await["input_tokens"]
        .as_u64()
        .unwrap();
    assert!((1000..1050).contains(&count), "{count}");
    assert_eq!(world.provider.called(), [""; 0]);
}
