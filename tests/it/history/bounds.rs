//! What keeps the history small and cheap, whatever callers do.

use super::{calls, send_with, store_usage};
use crate::support::aws::Fault;
use crate::support::store::Item;
use crate::support::*;

const WEEK_MS: i64 = 7 * 86_400_000;

#[tokio::test]
async fn a_flood_of_refusals_leaves_few_records() {
    let world = World::new().await;
    let server = world.start().await;
    for (limits, cause) in [(json!({"rpm": 1}), "rate"), (json!({"budget": {"usd": 0}}), "budget")] {
        let (client, _) = server.issue(limits).await;
        let began = std::time::Instant::now();
        for _ in 0..40 {
            client.try_send(json!({"tags": ["flood"]})).await;
        }
        let refused = calls(&client, "outcome=refused").await;
        let most = 10 + began.elapsed().as_secs() as usize / 10;
        assert!((10..=most).contains(&items(&refused).len()), "{refused}");
        assert_has(
            &refused[0],
            json!({"cause": cause, "asked": "both", "tags": ["flood"], "attempts": []}),
        );
        assert_says(&refused[0]["message"], cause);
    }
}

#[tokio::test]
async fn too_many_tags_are_refused_in_a_header_and_listed_in_metadata() {
    let world = World::new().await;
    let server = world.start().await;
    let nine = "a,b,c,d,e,f,g,h,i";
    let refusal = send_with(&server, ("x-waypost-tags", nine), json!({})).await;
    assert_eq!(refusal.status, 400);
    assert_says(&refusal["error"]["message"], "x-waypost-tags: a call may have 8 tags");

    let sent = server.send(json!({"tags": nine})).await;
    assert_says(&sent["metadata"]["adjustments"][0], "tags: only the first 8");
    assert_eq!(items(&calls(&server, "").await[0]["tags"]).len(), 8);
}

#[tokio::test]
async fn a_record_expires_though_the_store_still_has_it() {
    let world = World::new().await;
    let server = world.start().await;
    let id = server.send(json!({})).await["task"]["id"].take();
    assert_eq!(column(&calls(&server, "").await, "id"), json!([id]));
    let store = world.store();
    let item = store.partition(&format!("call#{}", text(&id))).await.remove(0);
    let at: i64 = item.sort[..13].parse().unwrap();
    assert_eq!(item.attrs["ttl"], (at + WEEK_MS) / 1000 + 1);

    for (id, age) in [("old", WEEK_MS + 1), ("young", WEEK_MS - 3_600_000)] {
        let mut copy = Item::new(
            format!("call#{id}"),
            format!("{}00000000", at - age),
            item.attrs.clone(),
        );
        copy.attrs["ls"] = copy.sort.clone().into();
        store.put(&[copy]).await;
    }
    assert_eq!(column(&calls(&server, "").await, "id"), json!([id, "young"]));
    assert_eq!(server.get("/api/calls/old").await.status, 404);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn a_record_that_cannot_be_stored_fails_no_call() {
    let world = World::on(Backend::Dynamo).await;
    let server = world.start().await;
    world
        .aws
        .inject(|_, request| request.to_string().contains("call#").then_some(Fault::Throttle));
    assert_eq!(server.send(json!({})).await["task"]["state"], "completed");
    until("the loss is logged", async || {
        world.logs().contains("a call's record was not stored")
    })
    .await;
}

#[tokio::test]
async fn the_spend_of_many_keys_is_right_from_its_stored_sum() {
    let world = World::new().await;
    let server = world.start().await;
    let mut clients = Vec::new();
    for _ in 0..40 {
        clients.push(server.issue(json!({})).await);
    }
    let store = world.store();
    store_usage(&store, &Vec::from_iter(clients.iter().map(|(_, id)| id.clone())), 30).await;
    let spent = async || column(&server.admin().get("/api/keys").await["keys"], "spent_usd");
    assert_eq!(spent().await, json!(vec![0.3; 40]));
    assert!(store.get("spent", "keys").await.is_some());

    let (client, id) = &clients[0];
    client.send(json!({})).await;
    assert_eq!(
        items(&spent().await).iter().map(picos).sum::<u128>(),
        picos(&json!(12.00006))
    );
    assert_eq!(
        server.admin().get(&format!("/api/keys/{id}")).await["spent_usd"],
        0.30006
    );
    assert_eq!(items(&client.get("/api/usage?days=31").await["rows"]).len(), 31);
}

#[tokio::test]
#[ignore = "needs DynamoDB"]
async fn one_keys_usage_does_not_read_every_keys_rows() {
    let world = World::alone_on(Backend::Dynamo).await.env("WAYPOST_SHARDS", 1);
    let server = world.start().await;
    let (client, id) = server.issue(json!({})).await;
    let owners = Vec::from_iter((0..60).map(|n| format!("{n:016x}")).chain([id]));
    store_usage(&world.store(), &owners, 8).await;
    let usage = async { assert_eq!(items(&client.get("/api/usage").await["rows"]).len(), 8) };
    let read: u64 = world
        .aws
        .watch(usage)
        .await
        .iter()
        .filter_map(|call| call.reply["Count"].as_u64())
        .sum();
    assert!(read <= 100 + 8, "{read} rows were read");
}
