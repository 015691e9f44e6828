//! Exchanges a service account's key or an Entra app's secret for an access token, and keeps the token while it lasts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use url::{Url, form_urlencoded};

use super::{CallError, Cause};
use crate::cache::lock;
use crate::config::{EntraApp, Grant, ServiceAccount};
use crate::net::{read_up_to, root_cause};
use crate::{clock, hash};

const GOOGLE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const AZURE_SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const ASSERTION_SECONDS: i64 = 3600;
/// A token is replaced this long before it ends, or halfway through a short life.
const RENEWAL_LEAD: Duration = Duration::from_secs(5 * 60);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 64 << 10;

/// Calls that arrive together wait at this lock for one exchange.
type Slot = Arc<tokio::sync::Mutex<CachedToken>>;

#[derive(Default)]
pub(super) struct Tokens {
    /// By a digest of the grant, so that a new secret gets a new token.
    slots: Mutex<HashMap<String, Slot>>,
}

#[derive(Default)]
struct CachedToken {
    token: Option<Token>,
    /// How the last exchange failed, and when. The calls that waited for it share its failure.
    failure: Option<(CallError, Instant)>,
}

struct Token {
    value: SecretString,
    renew_at: Timestamp,
    ends_at: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    access_token: Option<String>,
    expires_in: u32,
    error: String,
    /// Entra's numbers, which say more than its `error`.
    error_codes: Vec<u64>,
}

impl Tokens {
    /// A token for `grant`. If the one that is kept has been `refused`, another is fetched.
    pub(crate) async fn get(
        &self,
        http: &reqwest::Client,
        grant: &Grant,
        refused: Option<&SecretString>,
    ) -> Result<SecretString, CallError> {
        let slot = lock(&self.slots).entry(digest(grant)).or_default().clone();
        let started = Instant::now();
        let mut cached = slot.lock().await;
        let is_refused = |token: &Token| refused.is_some_and(|old| old.expose_secret() == token.value.expose_secret());
        cached
            .token
            .take_if(|token| is_refused(token) || clock::now() >= token.ends_at);
        if let Some(token) = cached.token.as_ref().filter(|token| clock::now() < token.renew_at) {
            return Ok(token.value.clone());
        }
        let error = match cached.failure.clone().filter(|(_, at)| *at > started) {
            Some((error, _)) => error,
            None => match fetch(http, grant).await {
                Ok(token) => return Ok(cached.token.insert(token).value.clone()),
                Err(error) => cached.failure.insert((error, Instant::now())).0.clone(),
            },
        };
        // A token that could not be renewed serves until it ends.
        cached.token.as_ref().map(|token| token.value.clone()).ok_or(error)
    }
}

async fn fetch(http: &reqwest::Client, grant: &Grant) -> Result<Token, CallError> {
    match grant {
        Grant::Google(account) => exchange(http, &account.token_uri, google_form(account)?).await,
        Grant::Entra(app) => exchange(http, &app.token_url, entra_form(app)).await,
    }
}

fn digest(grant: &Grant) -> String {
    let (url, name, secret) = match grant {
        Grant::Google(account) => (&account.token_uri, &account.client_email, &account.private_key),
        Grant::Entra(app) => (&app.token_url, &app.client_id, &app.client_secret),
    };
    hash::sha256(&format!("{url} {name} {}", secret.expose_secret()))
}

async fn exchange(http: &reqwest::Client, url: &Url, form: String) -> Result<Token, CallError> {
    let started = clock::now();
    let request = http
        .post(url.clone())
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(form);
    let response = request.timeout(TIMEOUT).send().await.map_err(|error| {
        CallError::new(
            Cause::Unreachable,
            format!("its token service cannot be reached: {}", root_cause(&error)),
        )
    })?;
    let status = response.status();
    let body = read_up_to(response, MAX_REPLY_BYTES).await.unwrap_or_default();
    let reply: Reply = serde_json::from_slice(&body).unwrap_or_default();
    let value = match &reply.access_token {
        Some(token) if status.is_success() => token.as_str(),
        _ => return Err(refusal(status, &reply)),
    };
    let life = Duration::from_secs(reply.expires_in.into());
    let renew_at = clock::after(started, life - RENEWAL_LEAD.min(life / 2));
    Ok(Token {
        value: value.into(),
        renew_at,
        ends_at: clock::after(started, life),
    })
}

/// The service's description names the account, which is not for every caller to see, so only its codes are given.
fn refusal(status: StatusCode, reply: &Reply) -> CallError {
    let is_refused = status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS && !reply.error.is_empty();
    if !is_refused {
        return CallError::new(
            Cause::Unreachable,
            format!("its token service gave no token: HTTP {status}"),
        );
    }
    let number = reply
        .error_codes
        .first()
        .map(|code| format!(" (AADSTS{code})"))
        .unwrap_or_default();
    CallError::new(
        Cause::BadKey,
        format!("its token service refused the credential: {}{number}", reply.error),
    )
}

fn entra_form(app: &EntraApp) -> String {
    form(&[
        ("grant_type", "client_credentials"),
        ("client_id", &app.client_id),
        ("client_secret", app.client_secret.expose_secret()),
        ("scope", AZURE_SCOPE),
    ])
}

/// The grant of RFC 7523: a JWT that the account's key has signed.
fn google_form(account: &ServiceAccount) -> Result<String, CallError> {
    let now = clock::now().as_second();
    let mut header = json!({"alg": "RS256", "typ": "JWT"});
    if let Some(key_id) = &account.private_key_id {
        header["kid"] = key_id.as_str().into();
    }
    let claims = json!({
        "iss": account.client_email,
        "scope": GOOGLE_SCOPE,
        "aud": account.token_uri,
        "iat": now,
        "exp": now + ASSERTION_SECONDS,
    });
    let signed = [header, claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let signature = sign(&account.private_key, &signed).ok_or_else(|| {
        CallError::new(
            Cause::BadKey,
            "its service account's `private_key` is not an RSA key in PKCS #8 PEM",
        )
    })?;
    let assertion = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
    Ok(form(&[
        ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
        ("assertion", &assertion),
    ]))
}

fn sign(pem: &SecretString, message: &str) -> Option<Vec<u8>> {
    let der = PrivatePkcs8KeyDer::from_pem_slice(pem.expose_secret().as_bytes()).ok()?;
    let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).ok()?;
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(
        &RSA_PKCS1_SHA256,
        &SystemRandom::new(),
        message.as_bytes(),
        &mut signature,
    )
    .ok()?;
    Some(signature)
}

fn form(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish()
}
