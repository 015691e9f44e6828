//! Digests, as lower-case hex.

use ring::{digest, hmac};
use subtle::ConstantTimeEq;

pub(crate) fn sha256(text: &str) -> String {
    hex::encode(digest_of(text))
}

/// The first eight digits of [`sha256`].
pub(crate) fn fingerprint(text: &str) -> String {
    hex::encode(&digest_of(text).as_ref()[..4])
}

pub(crate) fn hmac(key: &str, text: &str) -> String {
    hex::encode(hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()),
        text.as_bytes(),
    ))
}

/// Compares secrets in a time that tells nothing of either, their lengths included.
pub(crate) fn same_secret(a: &str, b: &str) -> bool {
    digest_of(a).as_ref().ct_eq(digest_of(b).as_ref()).into()
}

/// 244 random bits.
pub(crate) fn random_token() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

fn digest_of(text: &str) -> digest::Digest {
    digest::digest(&digest::SHA256, text.as_bytes())
}
