//! How long a model that reasons may be silent.

use crate::support::*;

/// The combo `both` tries `thinker` and then `spare`.
fn config(provider_settings: &str) -> String {
    format!(
        "[providers.p]\nwire = \"openai\"\nbase_url = \"{{url}}\"\n{provider_settings}\n\
         models.thinker.reasoning = true\nmodels.spare = {{}}\n[combos.both]\ntargets = [\"p/thinker\", \"p/spare\"]"
    )
}

#[tokio::test]
async fn keep_alives_do_not_outweigh_a_stated_timeout() {
    let world = World::new().await.config(&config("first_token_timeout_ms = 1000"));
    let mut steps = vec![[Step::Raw(b": PROCESSING\n\n".into()), Step::Pause(100)]; 100].concat();
    steps.extend([Step::text("At last."), Step::Finish]);
    world.provider.script("thinker", Script::of(steps));
    assert_eq!(world.start().await.greet("both").await.text, "Hello from spare");
}

#[tokio::test]
async fn a_silent_thinker_leaves_time_for_the_next_target_and_is_not_blamed() {
    let world = World::new()
        .await
        .config(&config(""))
        .env("WAYPOST_TASK_TIMEOUT_SECONDS", 4);
    world.provider.script("thinker", Script::of([Step::Gate]));
    let server = world.start().await;
    assert_eq!(server.greet("both").await.text, "Hello from spare");
    assert_eq!(
        server.admin().get("/api/providers").await["providers"][0]["failures"],
        0
    );
}
