use futures_util::future::join_all;

use super::front::{API_KEY, CLIENT_SECRET, Front};
use super::{ask, cloud, failure, status};
use crate::support::*;

const CONFIG: &str = "[providers.azure]\nbase_url = '{front}'\nmodels.'gpt-4.1'.deployment = 'prod'\n";
const MODEL: &str = "azure/gpt-4.1";

async fn with_an_app() -> (World, Front) {
    let (world, front) = cloud(CONFIG).await;
    let world = world
        .env("AZURE_AUTHORITY_HOST", &front.url)
        .env("AZURE_TENANT_ID", "the-tenant")
        .env("AZURE_CLIENT_ID", "the-app")
        .env("AZURE_CLIENT_SECRET", CLIENT_SECRET);
    (world, front)
}

#[tokio::test]
async fn a_deployment_is_called_on_each_api_and_priced_as_its_model() {
    for (settings, address) in [
        ("base_url = '{front}'", "/openai/v1/chat/completions"),
        (
            "base_url = '{front}/openai/v1/'\nwire = 'responses'",
            "/openai/v1/responses",
        ),
        (
            "base_url = '{front}?api-version=2024-10-21'",
            "/openai/deployments/prod/chat/completions?api-version=2024-10-21",
        ),
        (
            "base_url = '{front}?api-version=2025-04-01'\nwire = 'responses'",
            "/openai/responses?api-version=2025-04-01",
        ),
    ] {
        let (world, front) = cloud(&CONFIG.replace("base_url = '{front}'", settings)).await;
        let world = world.env("AZURE_API_KEY", API_KEY);
        let metadata = ask(&*world.start().await, MODEL).await;
        assert_eq!(front.records().calls, [address]);
        assert_eq!(world.provider.called(), ["prod"]);
        assert_eq!(metadata["model"], "gpt-4.1");
        // Its input and output cost what those of the scripted provider's own model do.
        assert_eq!(picos(&metadata["cost_envelope"]["actual"]), world.provider.bill());
    }
}

#[tokio::test]
async fn a_provider_of_ones_own_may_still_be_called_azure() {
    let world = World::new()
        .await
        .with_provider("azure", "api_key_env = 'A_KEY'\nmodels.mine = {}");
    ask(&*world.start().await, "azure/mine").await;
    let call = world.provider.last_call();
    assert_eq!(call.uri, "/chat/completions");
    assert!(call.headers.contains_key("authorization"));
}

#[tokio::test]
async fn calls_that_arrive_together_share_one_token() {
    let (world, front) = with_an_app().await;
    let server = world.start().await;
    join_all((0..8).map(|_| ask(&server, MODEL))).await;
    ask(&server, MODEL).await;
    assert_eq!(front.records().exchanges, 1);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_ends() {
    let (world, front) = with_an_app().await;
    front.records().token_seconds = 2;
    let server = world.start().await;
    ask(&server, MODEL).await;
    pause(1100).await;
    ask(&server, MODEL).await;
    assert_eq!(front.records().exchanges, 2);
}

#[tokio::test]
async fn a_token_that_cannot_be_renewed_serves_until_it_ends() {
    let (world, front) = with_an_app().await;
    front.records().token_seconds = 8;
    let server = world.start().await;
    ask(&server, MODEL).await;
    front.records().token_service_is_down = true;
    pause(4000).await;
    ask(&server, MODEL).await;
    assert_eq!(front.records().exchanges, 2);
}

#[tokio::test]
async fn a_revoked_token_is_replaced_within_the_call() {
    let (world, front) = with_an_app().await;
    let server = world.start().await;
    ask(&server, MODEL).await;
    front.records().valid_tokens.clear();
    join_all((0..4).map(|_| ask(&server, MODEL))).await;
    assert_eq!(front.records().exchanges, 2);
}

#[tokio::test]
async fn a_refused_secret_locks_the_provider_out_and_gives_entras_code() {
    let (world, front) = with_an_app().await;
    let world = world.env("AZURE_CLIENT_SECRET", "an-expired-secret");
    let server = world.start().await;
    let said = failure(&server, MODEL).await;
    assert!(
        said.contains("invalid_client (AADSTS7000215)") && !said.contains("the-app"),
        "{said}"
    );
    until("it is locked out", async || status(&server).await["state"] == "LOCKED").await;
    assert_eq!(front.records().exchanges, 1);
    assert!(!world.logs().contains("an-expired-secret"));
}

#[tokio::test]
async fn a_token_service_that_is_down_locks_nothing_out() {
    let (world, front) = with_an_app().await;
    front.records().token_service_is_down = true;
    let server = world.start().await;
    assert!(
        failure(&server, MODEL)
            .await
            .contains("its token service gave no token: HTTP 503")
    );
    front.records().token_service_is_down = false;
    ask(&server, MODEL).await;
}

#[tokio::test]
async fn a_token_that_the_provider_quotes_is_not_shown() {
    let (world, _front) = with_an_app().await;
    world.provider.script(
        "prod",
        Script::refuses_with(400, json!({"error": {"message": "Bad: access-token-1."}})),
    );
    assert!(failure(&*world.start().await, MODEL).await.contains("Bad: [key]."));
}

#[tokio::test]
async fn an_app_without_its_tenant_is_reported_as_not_set_up() {
    let (world, _front) = with_an_app().await;
    let world = world.env("AZURE_TENANT_ID", "");
    let server = world.start().await;
    assert_says(&status(&server).await["missing"], "set AZURE_TENANT_ID");
    assert!(failure(&server, MODEL).await.contains("set AZURE_TENANT_ID"));
}
