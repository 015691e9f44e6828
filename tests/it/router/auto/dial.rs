use super::{CONFIG, EASY, HARD, world};
use crate::support::*;

async fn advice(server: &Client, prompt: &str, mut metadata: Value) -> Value {
    metadata["dry_run"] = true.into();
    server.prompt(prompt, metadata).await.metadata
}

#[tokio::test]
async fn a_dry_run_gives_the_difficulty_and_says_how_it_bore_on_the_choice() {
    let world = world().await;
    let server = world.start().await;
    for (prompt, target, tier) in [(EASY, "p/tiny", "small"), (HARD, "p/big", "large")] {
        let advice = advice(&server, prompt, json!({"combo": "pair"})).await;
        let difficulty = advice["difficulty"].as_f64().unwrap();
        assert_eq!(advice["recommended_combo"], target);
        assert_says(
            &advice["reasoning"],
            &format!("a difficulty of {difficulty:.2} calls for {tier}"),
        );
    }
    assert!(world.provider.calls().is_empty());
}

#[tokio::test]
async fn quality_climbs_from_the_cheapest_model_to_the_best() {
    let world = world().await;
    let server = world.start().await;
    let mut chosen = Vec::new();
    for step in 0..=20 {
        let metadata = json!({"quality": f64::from(step) / 20.0});
        chosen.push(advice(&server, "Write a Python script that merges two CSV files.", metadata).await);
    }
    let mut chosen: Vec<_> = chosen.iter().map(|advice| text(&advice["recommended_combo"])).collect();
    chosen.dedup();
    assert_eq!(chosen, ["p/tiny", "p/mid", "p/big"]);
}

#[tokio::test]
async fn a_combo_has_a_dial_and_a_request_overrides_it() {
    let world = world().await;
    let server = world.start().await;
    for (prompt, metadata, model) in [
        (EASY, json!({"combo": "best"}), "big"),
        (HARD, json!({"combo": "best", "quality": 0}), "tiny"),
        (HARD, json!({"combo": "frugal"}), "tiny"),
        (EASY, json!({"combo": "frugal", "quality": 1}), "big"),
        (EASY, json!({"combo": "smalls", "quality": 1}), "mini"),
        (HARD, json!({"combo": "smalls", "quality": null}), "tiny"),
        (HARD, json!({"combo": "auto/coding", "quality": 0}), "mid"),
    ] {
        assert_eq!(
            server.prompt(prompt, metadata.clone()).await.metadata["model"],
            model,
            "{metadata}"
        );
    }
}

#[tokio::test]
async fn quality_moves_no_other_strategy_and_says_so() {
    let world = world().await;
    let server = world.start().await;
    for name in ["listed", "p/mid"] {
        let reply = server.prompt(HARD, json!({"model": name, "quality": 1})).await;
        assert!(
            reply.metadata["model"] == "mid" && reply.has_adjusted("quality"),
            "{reply:?}"
        );
    }
}

#[tokio::test]
async fn a_quality_out_of_range_is_refused() {
    let world = world().await;
    let server = world.start().await;
    for quality in [json!(-0.1), json!(1.01), json!("high"), json!(true)] {
        let answer = server.try_send(json!({"quality": quality})).await;
        assert_says(
            &answer.body["error"]["message"],
            "metadata.quality: expected a number from 0 to 1",
        );
    }
}

#[tokio::test]
async fn a_combo_with_a_bad_dial_stops_the_start() {
    for (keys, cause) in [
        ("quality = 2", "`quality`: expected a number from 0 to 1"),
        ("strong_share = nan", "`strong_share`: expected a number from 0 to 1"),
        ("quality = 0.5, strong_share = 0.5", "not both"),
        (
            "strategy = \"fastest\", quality = 0.5",
            "needs the strategy `auto` or `cascade`",
        ),
    ] {
        let world = World::new()
            .await
            .config(&format!("{CONFIG}bad = {{ targets = [\"p/big\"], {keys} }}"));
        assert_says(
            &world.refusal(&["serve", "--listen", "127.0.0.1:0"]).await.into(),
            cause,
        );
    }
}
