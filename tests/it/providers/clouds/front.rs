//! Azure, Vertex and their token services. They check a call's address and credential as the real ones do, and hand
//! what passes to the scripted provider.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, StatusCode, Uri};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use crate::support::*;

pub const API_KEY: &str = "a-clouds-api-key";
/// Entra's secrets hold characters that a form must escape.
pub const CLIENT_SECRET: &str = "Qx8~a+b&c=d";
const ACCOUNT: &str = "router@own-project.iam.gserviceaccount.com";

static PRIVATE_KEY: LazyLock<String> = LazyLock::new(new_private_key);

#[derive(Clone)]
pub struct Front {
    pub url: String,
    state: Arc<Mutex<Records>>,
}

#[derive(Default)]
pub struct Records {
    url: String,
    provider_url: String,
    /// The address of each call that was let through.
    pub calls: Vec<String>,
    pub exchanges: usize,
    pub valid_tokens: Vec<String>,
    pub token_seconds: u64,
    pub token_service_is_down: bool,
}

pub fn new_private_key() -> String {
    let output = Command::new("openssl")
        .args(["genpkey", "-algorithm", "RSA"])
        .output()
        .expect("openssl is on PATH");
    String::from_utf8(output.stdout).unwrap()
}

impl Front {
    pub async fn before(world: &World) -> Self {
        let records = Records {
            provider_url: world.provider.url.clone(),
            token_seconds: 3599,
            ..Records::default()
        };
        let state = Arc::new(Mutex::new(records));
        let url = listen(axum::Router::new().fallback(answer).with_state(state.clone())).await;
        state.lock().unwrap().url.clone_from(&url);
        Self { url, state }
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.state.lock().unwrap()
    }

    pub fn service_account(&self) -> Value {
        json!({
            "type": "service_account", "project_id": "own-project", "private_key_id": "1f2e", "client_id": "1090",
            "private_key": *PRIVATE_KEY, "client_email": ACCOUNT, "token_uri": format!("{}/token", self.url),
        })
    }
}

async fn answer(State(state): State<Arc<Mutex<Records>>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    if uri.path().ends_with("/token") {
        // Long enough for other calls to arrive meanwhile.
        pause(50).await;
        return exchange(&mut state.lock().unwrap(), uri.path(), &body);
    }
    let provider_url = {
        let mut records = state.lock().unwrap();
        if let Some(refusal) = refusal(&records, &uri, &headers) {
            return reply(401, refusal);
        }
        records.calls.push(uri.to_string());
        records.provider_url.clone()
    };
    let mut body: Value = serde_json::from_slice(&body).unwrap();
    let mut path = uri.to_string();
    if let Some(model) = uri
        .path()
        .strip_suffix(":streamRawPredict")
        .and_then(|path| path.rsplit('/').next())
    {
        let version = body.as_object_mut().unwrap().remove("anthropic_version");
        if version != Some(json!("vertex-2023-10-16")) || body.get("model").is_some() {
            let error = json!({"type": "invalid_request_error", "message": "anthropic_version: Field required"});
            return reply(400, json!({"type": "error", "error": error}));
        }
        body["model"] = model.into();
        path = "/messages".into();
    }
    let request = http()
        .post(format!("{provider_url}{path}"))
        .header("anthropic-version", "2023-06-01");
    let response = request.json(&body).send().await.unwrap();
    (response.status(), Body::from_stream(response.bytes_stream())).into_response()
}

fn refusal(records: &Records, uri: &Uri, headers: &HeaderMap) -> Option<Value> {
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|sent| sent == value);
    if records
        .valid_tokens
        .iter()
        .any(|token| has("authorization", &format!("Bearer {token}")))
    {
        None
    } else if uri.path().starts_with("/openai") {
        let message = "Access denied due to invalid subscription key or wrong API endpoint.";
        (!has("api-key", API_KEY)).then(|| json!({"error": {"code": "401", "message": message}}))
    } else {
        let takes_key = has("x-goog-api-key", API_KEY) && uri.path().contains("/publishers/google/");
        let message = "Request had invalid authentication credentials.";
        (!takes_key).then(|| json!([{"error": {"code": 401, "message": message, "status": "UNAUTHENTICATED"}}]))
    }
}

fn exchange(records: &mut Records, path: &str, body: &[u8]) -> Response {
    records.exchanges += 1;
    if records.token_service_is_down {
        return reply(503, json!({"error": "temporarily_unavailable"}));
    }
    let form: HashMap<String, String> = url::form_urlencoded::parse(body).into_owned().collect();
    if path == "/token" {
        assert_eq!(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer");
        if !is_signed_by_the_account(&form["assertion"], &format!("{}/token", records.url)) {
            return reply(
                400,
                json!({"error": "invalid_grant", "error_description": "Invalid JWT Signature."}),
            );
        }
    } else {
        assert_eq!(path, "/the-tenant/oauth2/v2.0/token");
        assert_eq!(form["grant_type"], "client_credentials");
        assert_eq!(form["scope"], "https://cognitiveservices.azure.com/.default");
        if form["client_id"] != "the-app" || form["client_secret"] != CLIENT_SECRET {
            let said = "AADSTS7000215: Invalid client secret provided for app 'the-app'.";
            return reply(
                401,
                json!({"error": "invalid_client", "error_description": said, "error_codes": [7000215]}),
            );
        }
    }
    let token = format!("access-token-{}", records.exchanges);
    records.valid_tokens.push(token.clone());
    reply(
        200,
        json!({"token_type": "Bearer", "expires_in": records.token_seconds, "access_token": token}),
    )
}

fn is_signed_by_the_account(jwt: &str, audience: &str) -> bool {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (signed, signature) = jwt.rsplit_once('.').unwrap();
    let parts: Vec<Value> = signed
        .split('.')
        .map(|part| serde_json::from_slice(&decode(part)).unwrap())
        .collect();
    assert_has(&parts[0], json!({"alg": "RS256", "typ": "JWT"}));
    let scope = "https://www.googleapis.com/auth/cloud-platform";
    assert_has(&parts[1], json!({"iss": ACCOUNT, "aud": audience, "scope": scope}));
    assert!(parts[1]["exp"].as_i64().unwrap() - parts[1]["iat"].as_i64().unwrap() <= 3600);
    let der = PrivatePkcs8KeyDer::from_pem_slice(PRIVATE_KEY.as_bytes()).unwrap();
    let pair = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, pair.public().as_ref());
    public.verify(signed.as_bytes(), &decode(signature)).is_ok()
}

fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(body)).into_response()
}
