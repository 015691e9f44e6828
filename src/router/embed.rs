//! Routes a request for embeddings. It is planned, held, retried and reported as a chat is, but within one model.

use std::sync::Arc;

use super::attempt::{Ended, Prepared};
use super::choice::{BYTES_PER_TOKEN, Obstacle, Selection, select};
use super::embed_attempt::{EmbedAttempt, Gathered, size};
use super::fallback::Fallbacks;
use super::health::Finding;
use super::holds::BudgetHolds;
use super::planning::{Purpose, selection};
use super::routing::Routing;
use super::{Account, Chat, RouteContext, RouteError, RouteFailure, RouteOptions, Router};
use crate::access::Caller;
use crate::catalog::{EmbeddingApi, Model};
use crate::config::{Target, embedding_targets, hint};
use crate::json;
use crate::llm::{Adjustments, EmbeddingInput, EmbeddingRequest, Request, Vector, Wire};
use crate::providers::Embedder;
use crate::settings::Loaded;

/// Bedrock's cross-region profiles, which run the model that follows.
const PROFILES: [&str; 4] = ["us.", "eu.", "apac.", "global."];

pub(crate) struct Embedded {
    /// One for each input, in order.
    pub vectors: Vec<Vector>,
    /// Of all attempts.
    pub tokens: u64,
    pub account: Account,
}

impl Router {
    /// To end it early use the context's `stop`, so that the calls under way are charged.
    pub(crate) async fn embed(
        &self,
        context: RouteContext,
        request: &EmbeddingRequest,
        options: RouteOptions,
    ) -> Result<Embedded, RouteFailure> {
        let RouteContext { caller, scope, stop, hold } = context;
        let holds = BudgetHolds::new(self.ledger.clone(), scope.clone(), &caller, hold);
        // A budget must leave room for some answer, so one token stands for it.
        let mut nothing_said = Request::default();
        nothing_said.sampling.max_tokens = Some(1);
        let chat = Chat { request: nothing_said, earlier_turns: Vec::new(), options };
        let mut recorder = self.recorder(&scope, &caller, chat.options.name.as_deref());
        let mut planner = self.planner(&caller, &chat, Purpose::Embed).await.map_err(|error| recorder.failed(error))?;
        let gathered = Gathered::new(request);
        planner.requirements.demand.size = size(request, &gathered.missing());
        let mut choice = planner.choose(holds.ceiling());
        choice.leave_out(|target| obstacle(target, &planner.selection, request));
        let fallbacks = Fallbacks::new(&choice.candidates, &planner.loaded.quirks, false);
        let mut routing = Routing::new(self.clone(), planner, &choice, holds, recorder, scope, stop);
        let vectors = routing.gather(fallbacks, request, gathered).await;
        let tokens = routing.log.attempts().iter().map(|attempt| attempt.totals.prompt_tokens).sum();
        match vectors {
            Ok(vectors) => Ok(Embedded { vectors, tokens, account: routing.finish(None)?.account }),
            Err(error) => Err(routing.failure(Some(error))),
        }
    }
}

impl Routing {
    /// The vectors are whole only if the last attempt ended properly.
    async fn gather(
        &mut self,
        mut fallbacks: Fallbacks,
        request: &EmbeddingRequest,
        mut gathered: Gathered,
    ) -> Result<Vec<Vector>, RouteError> {
        while let Some((next, prepared)) = self.begin_next(&mut fallbacks).await? {
            let Prepared { candidate, quirks, link, .. } = prepared;
            let target = &next.target;
            let loaded = self.planner.loaded.clone();
            let client = self.router.client.clone();
            let embedder = Embedder {
                client: &client,
                link: &link,
                api: quirks.embedding_api,
                model: quirks.deployment.as_deref().unwrap_or(target.model()),
                is_for_chat: loaded.current.config.target(&target.name).is_some(),
                timeout: target.provider.first_token_timeout,
                request,
            };
            let wanted = gathered.missing();
            let mut open = EmbedAttempt::new(&embedder, candidate, wanted.clone());
            open.run(&mut gathered, &self.stop).await;
            if let Some((quota, detail)) = open.quota {
                self.health.report(target, Finding::Quota(quota, Some(detail)));
            }
            let attempt = open.close(adjustments(&embedder, target, &loaded));
            let is_whole = matches!(attempt.ended, Ended::Whole(_));
            self.record(attempt, false);
            let missing = gathered.missing();
            self.planner.requirements.demand.size = size(request, &missing);
            if missing.len() < wanted.len() {
                fallbacks.forget_retries();
            }
            if is_whole || !self.moves_on(next, &mut fallbacks) {
                break;
            }
        }
        Ok(gathered.into_vectors())
    }
}

/// What `name` stands for among the embedding models.
pub(super) fn select_for_embeddings(loaded: &Loaded, caller: &Caller, name: &str) -> Result<Selection, RouteError> {
    if !select(&loaded.embeddings, name).is_ok_and(|selection| !selection.targets.is_empty()) {
        return Err(RouteError::UnknownModel(unknown(loaded, name)));
    }
    let mut selection = selection(&loaded.embeddings, caller, name)?;
    // A context limits each input and not their sum, and only the provider can count an input's tokens.
    for (target, _) in &mut selection.targets {
        target.spec = Arc::new(Model { context: None, ..Model::clone(&target.spec) });
    }
    Ok(selection)
}

/// Says so if the name that a chat could not find is that of an embedding model.
pub(super) fn explain_for_chat(error: RouteError, loaded: &Loaded, name: &str) -> RouteError {
    match error {
        RouteError::UnknownModel(_) if select(&loaded.embeddings, name).is_ok() => {
            RouteError::UnknownModel(format!("`{name}` makes embeddings, and cannot chat. Call it at /v1/embeddings."))
        }
        other => other,
    }
}

fn unknown(loaded: &Loaded, name: &str) -> String {
    let chat = &loaded.current.config;
    let targets = embedding_targets(&loaded.embeddings, chat);
    let combos = loaded.embeddings.combos.keys().map(String::as_str);
    let advice = match targets.is_empty() {
        true => "; no configured provider has one.".into(),
        false => hint(name, combos.chain(targets.iter().map(|target| &*target.name))),
    };
    format!("`{}` is not an embedding model{advice}", json::excerpt(name, 100))
}

/// The model is that of the first target as listed, so that it does not change with anyone's health.
fn obstacle(target: &Target, selection: &Selection, request: &EmbeddingRequest) -> Option<Obstacle> {
    let (first, _) = selection.targets.first()?;
    if !own_name(target.model()).eq_ignore_ascii_case(own_name(first.model())) {
        return Some(Obstacle::OtherModel(first.name.to_string()));
    }
    let refuses_tokens = target.provider.wire != Wire::OpenAi && request.inputs.iter().any(EmbeddingInput::is_tokens);
    refuses_tokens.then(|| Obstacle::CannotRead("arrays of tokens; send the text".into()))
}

/// Without the maker or the region that a host puts before it.
fn own_name(model: &str) -> &str {
    let name = model.rsplit_once('/').map_or(model, |(_, name)| name);
    PROFILES.into_iter().find_map(|profile| name.strip_prefix(profile)).unwrap_or(name)
}

fn adjustments(embedder: &Embedder, target: &Target, loaded: &Loaded) -> Adjustments {
    let mut adjustments = embedder.adjustments();
    let limit = loaded.embeddings.target(&target.name).and_then(|listed| listed.spec.context);
    let longest = embedder.request.inputs.iter().map(EmbeddingInput::most_tokens).max().unwrap_or(0) / BYTES_PER_TOKEN;
    // The Gemini API cannot be told to refuse a long input, and does not say when it cuts one.
    if let Some(limit) = limit.filter(|limit| embedder.api == EmbeddingApi::Gemini && longest > *limit) {
        adjustments
            .note("input", format!("the model reads {limit} tokens of each, and the longest has about {longest}"));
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
