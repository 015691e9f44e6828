//! The variable for the key of a provider that the operator adds at run time.
//!
//! A stored config may not send just any variable to an address of its choice. This one is named after the origin
//! that it goes to, so pointing the provider elsewhere cannot take the key along.

use crate::{hash, net};

const DIGEST_DIGITS: usize = 32;

pub(crate) fn variable(base_url: &str) -> Option<String> {
    let origin = net::web_url(base_url)?.origin().ascii_serialization();
    Some(format!(
        "KEY_FOR_ORIGIN_{}",
        hash::sha256(&origin)[..DIGEST_DIGITS].to_uppercase()
    ))
}

#[cfg(test)]
mod tests {
    use super::variable;

    #[test]
    fn only_the_same_origin_has_the_same_variable() {
        let own = variable("https://llm.example/v1");
        assert!(own.is_some());
        assert_eq!(variable("https://LLM.example:443/other/v2"), own);
        for other in [
            "http://llm.example/v1",
            "https://llm.example:8443/v1",
            "https://llm-example/v1",
            "llm.example",
        ] {
            assert_ne!(variable(other), own, "{other}");
        }
    }
}
