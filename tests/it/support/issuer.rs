//! A scripted OpenID Connect issuer, for the faults that a real one cannot be made to have.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::{StatusCode, Uri};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

pub const AUDIENCE: &str = "waypost";

/// The group of a token decides.
const CONFIG: &str = r#"
[issuers.company]
url = "{issuer}"
audience = "waypost"
client_id = "console"

[[issuers.company.rules]]
claims = { groups = "operators" }
role = "operator"

[[issuers.company.rules]]
claims = { groups = "viewers" }
role = "viewer"

[[issuers.company.rules]]
claims = { groups = "callers" }
"#;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    Down,
    Hanging,
}

#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    state: Arc<Mutex<IssuerState>>,
}

#[derive(Default)]
struct IssuerState {
    url: String,
    /// The last one signs. A key's id is its place.
    keys: Vec<EcdsaKeyPair>,
    health: Health,
    paths: Vec<String>,
    id_token: String,
    /// A path, and what is served there in place of its document.
    rewritten: Option<(String, Value)>,
}

pub fn encoded(part: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(part.to_string())
}

impl Issuer {
    pub async fn start() -> Self {
        let state = Arc::<Mutex<IssuerState>>::default();
        let url = super::listen(axum::Router::new().fallback(answer).with_state(state.clone())).await;
        state.lock().unwrap().url.clone_from(&url);
        let issuer = Self { url, state };
        issuer.add_key();
        issuer
    }

    /// Its table, with a rule for each role and then `more`.
    pub fn config(&self, more: &str) -> String {
        format!("{CONFIG}\n{more}").replace("{issuer}", &self.url)
    }

    /// It signs with the new key from now on.
    pub fn add_key(&self) {
        let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let document = EcdsaKeyPair::generate_pkcs8(algorithm, &random).unwrap();
        let key = EcdsaKeyPair::from_pkcs8(algorithm, document.as_ref(), &random).unwrap();
        self.state.lock().unwrap().keys.push(key);
    }

    pub fn set_health(&self, health: Health) {
        self.state.lock().unwrap().health = health;
    }

    /// What its token endpoint gives for any code.
    pub fn set_id_token(&self, token: String) {
        self.state.lock().unwrap().id_token = token;
    }

    /// Changes the document at `path`, and undoes any earlier change.
    pub fn rewrite(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut state = self.state.lock().unwrap();
        state.rewritten = None;
        let mut document = state.document(path).unwrap();
        change(&mut document);
        state.rewritten = Some((path.into(), document));
    }

    /// Of all the requests that it has had.
    pub fn paths(&self) -> Vec<String> {
        self.state.lock().unwrap().paths.clone()
    }

    /// For the subject `sub` in one group.
    pub fn token(&self, sub: &str, group: &str) -> String {
        self.sign(json!({}), json!({"sub": sub, "groups": ["staff", group]}))
    }

    /// A caller's token, with these fields laid over its header and its claims. A null removes a field.
    pub fn sign(&self, header: Value, claims: Value) -> String {
        let keys = &self.state.lock().unwrap().keys;
        let usual_header = json!({"alg": "ES256", "kid": keys.len().to_string()});
        let expiry = jiff::Timestamp::now().as_second() + 600;
        let usual_claims = json!({"iss": self.url, "aud": AUDIENCE, "sub": "one", "exp": expiry, "groups": "callers"});
        let [header, claims] = [laid_over(usual_header, header), laid_over(usual_claims, claims)];
        let signed = format!("{}.{}", encoded(&header), encoded(&claims));
        let signature = keys.last().unwrap().sign(&SystemRandom::new(), signed.as_bytes());
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.unwrap()))
    }
}

fn laid_over(mut usual: Value, changes: Value) -> Value {
    let fields = usual.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    usual
}

async fn answer(State(state): State<Arc<Mutex<IssuerState>>>, uri: Uri) -> Response {
    let (health, body) = {
        let mut state = state.lock().unwrap();
        state.paths.push(uri.path().into());
        (state.health, state.document(uri.path()))
    };
    match (health, body) {
        (Health::Hanging, _) => std::future::pending().await,
        (Health::Down, _) => StatusCode::BAD_GATEWAY.into_response(),
        (Health::Up, None) => StatusCode::NOT_FOUND.into_response(),
        (Health::Up, Some(body)) => axum::Json(body).into_response(),
    }
}

impl IssuerState {
    fn document(&self, path: &str) -> Option<Value> {
        if let Some((_, document)) = self.rewritten.as_ref().filter(|(own, _)| own == path) {
            return Some(document.clone());
        }
        let url = &self.url;
        match path {
            "/.well-known/openid-configuration" => Some(json!({
                "issuer": url, "jwks_uri": format!("{url}/keys"),
                "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
            })),
            "/keys" => {
                let mut keys = vec![json!({"kty": "AKP", "kid": "of a kind that is yet to come"})];
                keys.extend((1..).zip(&self.keys).map(|(id, key)| public_jwk(id, key)));
                Some(json!({"keys": keys}))
            }
            "/token" => Some(json!({"id_token": self.id_token, "access_token": "opaque", "token_type": "Bearer"})),
            _ => None,
        }
    }
}

fn public_jwk(id: usize, key: &EcdsaKeyPair) -> Value {
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let [x, y] = [x, y].map(|coordinate| BASE64_URL_SAFE_NO_PAD.encode(coordinate));
    json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": id.to_string(), "x": x, "y": y})
}
