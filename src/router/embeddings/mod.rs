//! A request for embeddings. All of its targets must run one model, since vectors of two models do not compare.

mod batches;

use self::batches::{Batches, Vectors, size};
use super::attempt::Attempt;
use super::choice::{BYTES_PER_TOKEN, Requirements, Selection, SkipReason};
use super::fallback::Fallbacks;
use super::prepare::Prepared;
use super::{RouteError, RouteOptions, Routing, Work};
use crate::catalog::EmbeddingApi;
use crate::config::Target;
use crate::llm::{Adjustments, EmbeddingInput, EmbeddingRequest, Vector};
use crate::providers::Embedder;

/// Bedrock's cross-region profiles, which run the model that follows.
const PROFILES: [&str; 4] = ["us.", "eu.", "apac.", "global."];

pub(crate) struct Embedding {
    request: EmbeddingRequest,
    options: RouteOptions,
    vectors: Vectors,
}

impl Embedding {
    pub(crate) fn new(request: EmbeddingRequest, options: RouteOptions) -> Self {
        Self {
            vectors: Vectors::new(&request),
            request,
            options,
        }
    }

    /// One for each input, in order, if the call was answered.
    pub(crate) fn into_vectors(self) -> Vec<Vector> {
        self.vectors.into_vectors()
    }
}

impl Work for Embedding {
    fn options(&self) -> &RouteOptions {
        &self.options
    }

    fn requirements(&self) -> Result<Requirements, RouteError> {
        Ok(Requirements::of_embeddings(
            size(&self.request, &self.vectors.missing()),
            &self.options,
        ))
    }

    /// The model is that of the first target as listed, so that it does not change with anyone's health.
    fn reason_to_skip(&self, target: &Target, selection: &Selection) -> Option<SkipReason> {
        let (first, _) = selection.targets.first()?;
        if !own_name(target.model()).eq_ignore_ascii_case(own_name(first.model())) {
            return Some(SkipReason::OtherModel(first.name.to_string()));
        }
        if !target.provider.wire.is_openai() && self.request.inputs.iter().any(EmbeddingInput::is_tokens) {
            return Some(SkipReason::CannotRead("arrays of tokens; send the text".into()));
        }
        None
    }

    async fn attempt(&mut self, routing: &mut Routing, prepared: Prepared, queue: &mut Fallbacks) -> Option<Attempt> {
        let Prepared {
            attempt,
            quirks,
            connection,
            ..
        } = prepared;
        let target = attempt.target().clone();
        let embedder = Embedder {
            client: &routing.router.client,
            connection: &connection,
            api: quirks.embedding_api,
            model: quirks.deployment.as_deref().unwrap_or(target.model()),
            is_for_chat: target.provider.models.contains_key(target.model()),
            timeout: target.provider.first_token_timeout(),
            request: &self.request,
        };
        let attempt = Attempt {
            adjustments: adjustments(&embedder, &target),
            is_hurried: false,
            ..attempt
        };
        let wanted = self.vectors.missing();
        let wanted_count = wanted.len();
        let mut batches = Batches::new(&embedder, attempt, wanted);
        batches.run(&mut self.vectors, &routing.stop).await;
        routing.health.report_quotas(&target, &batches.quotas);
        let missing = self.vectors.missing();
        routing.planner.requirements.size = size(&self.request, &missing);
        if missing.len() < wanted_count {
            queue.forget_retries();
        }
        Some(batches.close())
    }
}

/// Without the maker or the region that a host puts before it.
fn own_name(model: &str) -> &str {
    let name = model.rsplit_once('/').map_or(model, |(_, name)| name);
    PROFILES
        .into_iter()
        .find_map(|profile| name.strip_prefix(profile))
        .unwrap_or(name)
}

fn adjustments(embedder: &Embedder, target: &Target) -> Adjustments {
    let mut adjustments = embedder.adjustments();

    let longest = embedder
        .request
        .inputs
        .iter()
        .map(EmbeddingInput::most_tokens)
        .max()
        .unwrap_or(0)
        / BYTES_PER_TOKEN;
    // The Gemini API cannot be told to refuse a long input, and does not say when it cuts one.
    if embedder.api == EmbeddingApi::Gemini
        && let Some(limit) = target.spec.context
        && longest > limit
    {
        adjustments.note(
            "input",
            format!("the model reads {limit} tokens of each, and the longest has about {longest}"),
        );
    }
    adjustments
}

#[cfg(test)]
mod tests {
    use super::own_name;

    #[test]
    fn a_hosts_prefix_is_no_part_of_a_models_name() {
        for (hosted, own) in [
            ("openai/text-embedding-3-small", "text-embedding-3-small"),
            ("eu.cohere.embed-v4:0", "cohere.embed-v4:0"),
            ("amazon.titan-embed-text-v2:0", "amazon.titan-embed-text-v2:0"),
        ] {
            assert_eq!(own_name(hosted), own);
        }
    }
}
