//! The official Python client of MCP, under the Lambda stand-in.

use super::*;
use crate::support::lambda::Lambda;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs DynamoDB"]
async fn it_lists_the_skills_and_calls_them_in_both_versions() {
    let world = World::on(Backend::Dynamo).await.example("word_count");
    world.provider.script("one", Script::says("Hello"));
    // Long enough for the answer to become a stream, and to report its progress.
    world
        .provider
        .script("two", Script::of([Step::text("Late"), Step::Pause(6500), Step::Finish]));
    let lambda = Lambda::deploy(&world).await;
    let found = python::run("mcp", "mcp_client.py", &[&format!("{}/mcp", lambda.url), CALLER_KEY]).await;

    let skills = column(&lambda.get("/.well-known/agent-card.json").await["skills"], "id");
    let seen = |version| {
        json!({
            "version": version, "tools": skills, "answer": "Hello", "cost": 0.00006, "custom": "3 words",
            "slow": "Late", "progressed": true, "refused": true, "unknown": -32602,
        })
    };
    assert_has(&found, json!([seen(MODERN), seen(OLDER)]));
    lambda.recycle().await;
    assert_eq!(lambda.get("/api/a2a/status").await["tasks"]["counts"]["completed"], 6);
}
