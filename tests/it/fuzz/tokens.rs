//! Tokens, and what their issuers publish.

use super::{assert_answered, assert_survived, damage, damage_or_misspell, damaged_bytes};
use crate::support::files::PNG;
use crate::support::issuer::{AUDIENCE, Issuer};
use crate::support::*;

const PATH: &str = "/api/calls";

#[tokio::test]
async fn odd_claims_are_answered_and_a_token_changed_after_signing_is_refused() {
    let issuer = Issuer::start().await;
    let world = World::new().await.more_config(&issuer.config(""));
    let server = world.start().await;
    let mut random = fastrand::Rng::with_seed(seed());
    let now = jiff::Timestamp::now().as_second();
    let mut accepted = 0;
    for _ in 0..fuzz_cases(200) {
        let mut header = json!({"alg": "ES256", "kid": "1", "typ": "at+jwt"});
        let mut claims = json!({
            "iss": issuer.url, "aud": [AUDIENCE], "sub": "one", "exp": now + 86_400, "nbf": now, "iat": now,
            "groups": ["staff", "callers"], "email": "one@a.example", "name": "One",
        });
        let part = if random.u8(..4) == 0 { &mut header } else { &mut claims };
        let fields = part.as_object_mut().unwrap().values_mut();
        damage_or_misspell(random.choice(fields).unwrap(), &mut random);
        let token = issuer.sign(header, claims);
        let answer = server.with_key(&token).get(PATH).await;
        assert_answered(&answer, &token);
        accepted += usize::from(answer.status == 200);

        let mut changed = damaged_bytes(token.as_bytes(), &mut random);
        changed.retain(u8::is_ascii_graphic);
        let changed = String::from_utf8(changed).unwrap();
        if changed != token {
            assert_eq!(server.with_key(&changed).get(PATH).await.status, 401, "{changed}");
        }
    }
    assert_survived(&world, accepted, 20);
}

#[tokio::test]
async fn an_issuers_damaged_documents_let_in_or_refuse() {
    let issuer = Issuer::start().await;
    let world = World::new().await.more_config(&issuer.config(""));
    let mut random = fastrand::Rng::with_seed(seed());
    let mut accepted = 0;
    for _ in 0..fuzz_cases(20) {
        if random.u8(..3) == 0 {
            issuer.rewrite("/.well-known/openid-configuration", |document| {
                damage(document, &mut random)
            });
        } else {
            issuer.rewrite("/keys", |set| {
                let keys = set["keys"].as_array_mut().unwrap();
                keys.push(json!({"kty": "RSA", "alg": "RS256", "n": "wxyz".repeat(86), "e": "AQAB"}));
                keys.push(json!({"kty": "OKP", "crv": "Ed25519", "x": format!("{}A", &PNG[..42])}));
                damage_or_misspell(set, &mut random);
            });
        }
        // An instance keeps what it has fetched.
        let server = world.start().await;
        for algorithm in ["ES256", "ES384", "RS256", "EdDSA"] {
            let token = issuer.sign(json!({"alg": algorithm, "kid": null}), json!({}));
            let answer = server.with_key(&token).get(PATH).await;
            let is_let_in = answer.status == 200 && algorithm == "ES256";
            assert!(
                is_let_in || [401, 503].contains(&answer.status),
                "{algorithm}: {answer:?}"
            );
            accepted += usize::from(is_let_in);
        }
    }
    assert_survived(&world, accepted, 1);
}
