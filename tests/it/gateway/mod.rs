//! What is admitted, recorded and counted for a call, whichever way it came in.

mod from_skills;
mod metrics;
mod refusals;
mod skipped;
mod store_locked;

use crate::support::*;

/// The record of the call with this id, once it has been written.
async fn record(server: &Client, id: &str) -> Value {
    let path = format!("/api/calls/{id}");
    until("the call is recorded", async || {
        server.admin().get(&path).await.status == 200
    })
    .await;
    server.admin().get(&path).await.body
}

/// Every record, newest first, once there are at least `count`.
async fn records(server: &Client, count: usize) -> Value {
    let list = async || server.admin().get("/api/calls").await.body["calls"].take();
    until("the calls are recorded", async || items(&list().await).len() >= count).await;
    list().await
}
