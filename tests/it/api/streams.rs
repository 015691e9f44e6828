//! Streams are real, and end properly only if the provider's did.

use crate::support::api::*;
use crate::support::lambda::Lambda;
use crate::support::*;

async fn assert_streams_and_answers(world: &World, server: &Client) {
    for api in APIS {
        world.provider.script("one", Script::halves());
        let mut frames = api.stream(server, "both").await;
        assert_eq!(api.first_text(&mut frames).await, "Half");
        world.provider.release(1);
        let rest = frames.all().await;
        assert_eq!(
            rest.iter().map(|frame| api.delta(frame)).collect::<String>(),
            " and half"
        );
        assert!(api.is_proper_end(rest.last().unwrap()), "{rest:?}");

        world.provider.script("one", Script::refuses(400, "No"));
        let answer = api.greet(server, "both", json!({})).await;
        assert_eq!(api.text(&answer.body), "Hello from two");
        assert_eq!(answer.header("x-waypost-target"), "b/two");
        assert_eq!(api.greet(server, "a/one", json!({"stream": true})).await.status, 400);
    }
}

#[tokio::test]
async fn text_comes_as_the_provider_gives_it() {
    let world = World::new().await;
    assert_streams_and_answers(&world, &*world.start().await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn under_lambda_every_call_is_accounted_for_before_the_freeze() {
    let world = World::on(Backend::Dynamo).await;
    let lambda = Lambda::deploy(&world).await;
    let (client, _) = lambda.issue(json!({"budget": {"usd": 1, "period": "total"}})).await;
    assert_streams_and_answers(&world, &client).await;
    assert_streams_and_answers(&world, &lambda).await;
    lambda.recycle().await;
    assert_has(
        &lambda.admin().get("/api/keys").await["keys"][0],
        json!({"spent_usd": 0.000495, "held_usd": 0}),
    );
    assert_eq!(lambda.admin().get("/api/spend").await["total"]["cost_usd"], 0.00099);
    assert_eq!(items(&lambda.admin().get("/api/calls").await["calls"]).len(), 18);
    assert_eq!(lambda.admin().get("/api/a2a/tasks").await["total"], 0);
}

#[tokio::test]
async fn a_cut_stream_ends_in_an_error() {
    for api in APIS {
        let world = World::new().await;
        world
            .provider
            .script("one", Script::of([Step::text("Half"), Step::Pause(20), Step::Reset]));
        let server = world.start().await;
        let frames = api.stream(&server, "both").await.all().await;
        assert!(!frames.iter().any(|frame| api.is_proper_end(frame)), "{frames:?}");
        let last = frames.last().unwrap();
        assert_says(&last.get("response").unwrap_or(last)["error"]["message"], "a/one");
    }
}

#[tokio::test]
async fn an_answer_at_its_cap_says_so() {
    let world = World::new().await;
    world
        .provider
        .script("one", Script::of([Step::text("Half"), Step::FinishWith("length")]));
    let server = world.start().await;
    let ends = [
        json!({"choices": [{"finish_reason": "length"}]}),
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}),
        json!({"stop_reason": "max_tokens"}),
    ];
    for (api, end) in APIS.into_iter().zip(ends) {
        assert_has(&api.greet(&server, "both", json!({})).await.body, end);
    }
}

#[tokio::test]
async fn a_caller_who_hangs_up_ends_the_call_and_pays_for_it() {
    let world = World::new().await;
    world.provider.script("one", Script::halves());
    let server = world.start().await;
    let (client, _) = server.issue(json!({"budget": {"usd": 1, "period": "total"}})).await;
    for api in APIS {
        api.first_text(&mut api.stream(&client, "both").await).await;
    }
    until("the provider is hung up on", async || world.provider.hang_ups() == 3).await;
    let key = async || server.admin().get("/api/keys").await["keys"][0].clone();
    until("the holds are settled", async || key().await["held_usd"] == 0.0).await;
    assert!(picos(&key().await["spent_usd"]) > 0);
}
