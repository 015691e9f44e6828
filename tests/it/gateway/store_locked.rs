//! What is recorded while another program keeps SQLite locked for longer than waypost waits.

use super::{record, records};
use crate::support::api::Api;
use crate::support::*;

#[tokio::test]
async fn refusals_are_recorded_once_the_lock_is_free() {
    let world = World::new().await;
    let server = world.start().await;
    let (with_a_rate, key_id) = server.issue(json!({"rpm": 100})).await;
    let other = world.database();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (call, send) = tokio::join!(
        Api::Chat.greet(&with_a_rate, "a/one", json!({})),
        server.try_send(json!({}))
    );
    other.execute_batch("ROLLBACK").unwrap();
    assert_eq!(call.status, 503, "{call:?}");
    assert!(send["error"].is_object(), "{send:?}");

    let refused = json!({"outcome": "refused", "cause": "store unreachable", "blame": "ourselves"});
    assert_has(&records(&server, 2).await, json!([refused, refused]));
    assert_eq!(record(&server, call.header("x-request-id")).await["key"], key_id);
    assert_has(&server.get("/api/calls").await["calls"], json!([{"door": "a2a"}]));
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn a_task_whose_end_cannot_be_stored_is_recorded_as_failed_with_its_cost() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let (id, mut frames) = server.stream(chat("Hi", json!({}))).await;
    assert_eq!(frames.chunk().await, "Half");
    let other = world.database();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    // The stream ends only once the server has given up waiting for the lock.
    world.provider.release(1);
    frames.all().await;
    other.execute_batch("ROLLBACK").unwrap();

    let call = record(&server, &id).await;
    assert_has(&call, json!({"outcome": "failed", "cause": "store unreachable"}));
    assert_eq!(picos(&call["cost_usd"]), world.provider.bill());
}
