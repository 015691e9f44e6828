//! Changing a key after it was issued.

use crate::support::*;

async fn works(client: &Client) -> bool {
    client.get("/api/calls").await.status == 200
}

async fn rotated(server: &Client, id: &str, overlap: u32) -> Client {
    let secret = server
        .admin()
        .post(&format!("/api/keys/{id}/rotate"), json!({"overlap_seconds": overlap}))
        .await;
    server.with_key(text(&secret["key"]))
}

#[tokio::test]
async fn half_a_budget_keeps_the_other_half() {
    let world = World::new().await;
    let server = world.start().await;
    let (_, id) = server.issue(json!({"budget": {"usd": 1, "period": "day"}})).await;
    let change = async |budget| {
        server
            .admin()
            .call("PATCH", &format!("/api/keys/{id}"), json!({"budget": budget}))
            .await
    };
    assert_eq!(
        change(json!({"usd": 0.1})).await["budget"],
        json!({"usd": 0.1, "period": "day"})
    );
    assert_eq!(
        change(json!({"period": "total"})).await["budget"],
        json!({"usd": 0.1, "period": "total"})
    );
    assert_eq!(change(json!(null)).await["budget"], json!(null));
    assert_says(&change(json!({"period": "day"})).await["error"], "usd");
}

#[tokio::test]
async fn a_second_rotation_keeps_the_promise_of_the_first() {
    let world = World::new().await;
    let server = world.start().await;
    let (first, id) = server.issue(json!({})).await;
    let second = rotated(&server, &id, 3600).await;
    let third = rotated(&server, &id, 1).await;
    until("the short overlap ends", async || !works(&second).await).await;
    assert!(works(&first).await && works(&third).await);
    assert_eq!(
        items(&server.admin().get(&format!("/api/keys/{id}")).await["old_secrets_until"]).len(),
        1
    );
}

#[tokio::test]
async fn old_secrets_can_be_stopped_at_once() {
    let world = World::new().await;
    let server = world.start().await;
    let (first, id) = server.issue(json!({})).await;
    let second = rotated(&server, &id, 3600).await;
    let third = rotated(&server, &id, 0).await;
    assert_eq!(
        [works(&first).await, works(&second).await, works(&third).await],
        [false, false, true]
    );

    let fourth = rotated(&server, &id, 3600).await;
    server
        .admin()
        .call("DELETE", &format!("/api/keys/{id}/old-secrets"), json!({}))
        .await;
    assert_eq!([works(&third).await, works(&fourth).await], [false, true]);
}

#[tokio::test]
async fn a_key_stops_at_its_expiry_and_can_be_extended() {
    let world = World::new().await;
    let server = world.start().await;
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
    let (client, id) = server.issue(json!({"expires_at": soon})).await;
    until("it expires", async || !works(&client).await).await;
    assert!(jiff::Timestamp::now() >= soon);
    assert_says(&client.get("/api/calls").await["error"], "expired");
    assert_eq!(server.admin().get("/api/keys").await["keys"][0]["status"], "expired");

    let extend = async |day| {
        server
            .admin()
            .call("PATCH", &format!("/api/keys/{id}"), json!({"expires_at": day}))
            .await
    };
    assert_says(&extend("2020-01-01").await["error"], "in the past");
    assert_eq!(extend("2999-01-31").await["expires_at"], "2999-01-31T23:59:59.999Z");
    assert!(works(&client).await);
}

#[tokio::test]
async fn a_key_shows_what_is_held_and_why_it_was_last_refused() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let (client, id) = server.issue(json!({"budget": {"usd": 0.01}})).await;
    let (_, mut frames) = client.stream(chat("Hi", json!({"max_tokens": 1000}))).await;
    frames.chunk().await;
    client
        .rpc("message/send", chat(&"word ".repeat(20_000), json!({})))
        .await;

    let key = server.admin().get(&format!("/api/keys/{id}")).await.body;
    assert_has(&key, json!({"spent_usd": 0, "last_refusal": {"cause": "budget"}}));
    assert!(picos(&key["held_usd"]) > picos(&json!(0.008)));
    assert_eq!(picos(&key["held_usd"]) + picos(&key["left_usd"]), picos(&json!(0.01)));
    assert_says(&key["last_refusal"]["message"], "the key's budget of $0.01");
}
