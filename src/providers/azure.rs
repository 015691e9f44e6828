//! Azure OpenAI's two layouts of URLs: the v1 API, and the dated one that has the deployment in its path.

use url::Url;

use crate::net::joined;

/// Completes a `base_url` that ends at the resource or at `/openai`. Any other is used as it is written.
/// `deployment` is `None` for an operation that the dated API keeps outside its deployments.
pub(super) fn base_url(mut url: Url, deployment: Option<&str>) -> Url {
    if url.path() == "/" {
        url.set_path("/openai");
    }
    if !url.path().trim_end_matches('/').ends_with("/openai") {
        return url;
    }
    let is_dated = url
        .query_pairs()
        .any(|(name, value)| name == "api-version" && value.starts_with("20"));
    match deployment {
        _ if !is_dated => joined(url, ["v1"]),
        Some(deployment) => joined(url, ["deployments", deployment]),
        None => url,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dated_version_puts_the_deployment_in_the_path() {
        for (written, used) in [
            ("/", "/openai/v1"),
            ("/openai/v1/", "/openai/v1/"),
            ("/openai?api-version=preview", "/openai/v1?api-version=preview"),
            (
                "/?api-version=2024-10-21",
                "/openai/deployments/prod?api-version=2024-10-21",
            ),
            (
                "/team/openai/?api-version=2024-10-21",
                "/team/openai/deployments/prod?api-version=2024-10-21",
            ),
            (
                "/openai/deployments/own?api-version=2024-10-21",
                "/openai/deployments/own?api-version=2024-10-21",
            ),
        ] {
            let url = format!("https://example.com{written}").parse().unwrap();
            assert_eq!(
                base_url(url, Some("prod")).as_str(),
                format!("https://example.com{used}")
            );
        }
    }
}
