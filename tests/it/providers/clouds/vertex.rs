use super::front::{API_KEY, new_private_key};
use super::{ask, cloud, failure, status};
use crate::support::*;

const CONFIG: &str =
    "[providers.vertex]\nbase_url = '{front}/v1'\n[providers.vertex-anthropic]\nbase_url = '{front}/v1'\n";
const GEMINI: &str = "vertex/gemini-3.8-flash";
const CLAUDE: &str = "vertex-anthropic/claude-sonnet-5-5";
const ACCOUNT: &str = "GOOGLE_APPLICATION_CREDENTIALS";

#[tokio::test]
async fn a_service_accounts_file_reaches_both_publishers_with_one_token() {
    let (world, front) = cloud(CONFIG).await;
    let saved = format!("\u{feff}{:#}\n", front.service_account()).replace('\n', "\r\n");
    std::fs::write(world.launcher.folder.join("key.json"), saved).unwrap();
    let world = world.env(ACCOUNT, "key.json");
    let server = world.start().await;
    ask(&server, GEMINI).await;
    ask(&server, CLAUDE).await;
    let place = "/v1/projects/own-project/locations/global/publishers";
    let records = front.records();
    assert_eq!(
        records.calls[0],
        format!("{place}/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse")
    );
    assert_eq!(
        records.calls[1],
        format!("{place}/anthropic/models/claude-sonnet-5-5:streamRawPredict")
    );
    assert_eq!(records.exchanges, 1);
}

#[tokio::test]
async fn a_service_account_may_be_an_object_in_the_provider_secret() {
    let (world, front) = cloud(CONFIG).await;
    let world = world.env("WAYPOST_SECRET_ID", "providers");
    world.aws.cloud().secrets.insert(
        "providers".into(),
        json!({ACCOUNT: front.service_account()}).to_string(),
    );
    ask(&*world.start().await, CLAUDE).await;
}

#[tokio::test]
async fn an_api_key_needs_no_project() {
    let (world, front) = cloud(CONFIG).await;
    let world = world.env("GOOGLE_VERTEX_API_KEY", API_KEY);
    ask(&*world.start().await, GEMINI).await;
    assert_eq!(
        front.records().calls,
        ["/v1/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse"]
    );
}

#[tokio::test]
async fn a_region_costs_a_tenth_more_than_the_global_endpoint() {
    let global = "[providers.anywhere]\ncatalog = 'vertex-anthropic'\nbase_url = '{front}/v1'\nregion = 'global'\n";
    let (world, front) = cloud(&format!("{CONFIG}project = 'other'\n{global}")).await;
    let world = world
        .env(ACCOUNT, front.service_account())
        .env("GOOGLE_CLOUD_LOCATION", "europe-west1");
    let server = world.start().await;
    let cost = async |model| picos(&ask(&server, model).await["cost_envelope"]["actual"]);
    let regional = cost(CLAUDE).await;
    assert!(regional > 0);
    assert_eq!(regional * 10, cost("anywhere/claude-sonnet-5-5").await * 11);
    assert!(front.records().calls[0].starts_with("/v1/projects/other/locations/europe-west1/"));
}

#[tokio::test]
async fn a_key_that_google_does_not_know_is_refused_with_its_reason() {
    let (world, front) = cloud(CONFIG).await;
    let mut account = front.service_account();
    account["private_key"] = new_private_key().into();
    let world = world.env(ACCOUNT, account);
    assert!(
        failure(&*world.start().await, GEMINI)
            .await
            .contains("refused the credential: invalid_grant")
    );
}

#[tokio::test]
async fn what_is_missing_or_wrong_is_named_and_never_quoted() {
    for (variable, value, words) in [
        (
            ACCOUNT,
            "nowhere.json",
            "the file that GOOGLE_APPLICATION_CREDENTIALS names cannot be read",
        ),
        (
            ACCOUNT,
            r#"{"type": "authorized_user", "refresh_token": "hush"}"#,
            "is not a service account's JSON key",
        ),
        ("GOOGLE_VERTEX_ACCESS_TOKEN", "hush", "its project is unknown"),
    ] {
        let (world, _front) = cloud(CONFIG).await;
        let world = world.env(variable, value);
        let status = status(&*world.start().await).await;
        assert_says(&status["missing"], words);
        assert!(!format!("{status}{}", world.logs()).contains("hush"));
    }
}
