//! The config at run time.

use crate::support::client::Answer;
use crate::support::*;

const NEW: &str = "\u{feff}[providers.new]\r\nwire = \"openai\"\r\nbase_url = \"{url}\"\r\nmodels.fresh = {}\r\n";

async fn put(server: &Client, text: String, version: &str) -> Answer {
    Answer::to(server.admin().request("PUT", "/api/config").header("if-match", version).body(text)).await
}

#[tokio::test]
async fn a_stored_config_reaches_every_instance_and_refuses_a_stale_version() {
    let world = World::new().await;
    let (a, b) = (world.start().await, world.start().await);
    let model = async |server: &Client| server.send(json!({"model": "auto"})).await["metadata"]["model"].clone();
    let deployed = a.admin().get("/api/config").await;
    assert_says(&deployed.body, "[combos.both]");
    assert_eq!(model(&b).await, "one");

    let version = deployed.headers["etag"].to_str().unwrap();
    assert_eq!(put(&a, world.fill(NEW), version).await.body, json!({"version": 1, "targets": ["new/fresh"]}));
    assert_eq!(put(&b, String::new(), version).await.status, 412);
    until("the other instance follows", async || model(&b).await == "fresh").await;
    a.admin().call("DELETE", "/api/config", json!({})).await;
    assert_eq!(model(&a).await, "one");
}

#[tokio::test]
async fn a_wrong_config_names_its_line_and_changes_nothing() {
    let world = World::new().await;
    let server = world.start().await;
    for (addition, words) in [
        ("[combos.c]\ntargets = [\"new/frsh\"]", "line 6: provider `new` has no model `frsh`; did you mean `fresh`?"),
        (
            "[providers.openai]\nbase_url = \"{url}\"",
            "line 5: provider `openai`: a stored config may send a credential only",
        ),
        ("[oops", "line 5"),
    ] {
        let refused = put(&server, world.fill(&format!("{NEW}{addition}")), "*").await;
        assert_eq!(refused.status, 400);
        assert_says(&refused["error"], words);
    }
    assert_eq!(server.send(json!({})).await["metadata"]["model"], "one");
}
