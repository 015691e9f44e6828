//! Routes a request for embeddings. It is planned, held, retried and reported as a chat is, but within one model.

use std::sync::Arc;

use super::attempt::{Ended, Prepared};
use super::choice::{BYTES_PER_TOKEN, Selection, SkipReason, select};
use super::embed_attempt::{EmbedAttempt, Gathered, size};
use super::fallback::Fallbacks;

use super::holds::BudgetHolds;
use super::planning::{Purpose, selection};
use super::routing::Routing;
use super::{Account, Chat, RouteContext, RouteError, RouteFailure, RouteOptions, Router};
use crate::access::Caller;
use crate::catalog::{EmbeddingApi, Model};
use crate::config::{Config, Target};
use crate::llm::{Adjustments, EmbeddingInput, EmbeddingRequest, Operation, Request, Vector};
use crate::providers::Embedder;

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
        planner.requirements.size = size(request, &gathered.missing());
        let mut choice = planner.choose(holds.ceiling());
        choice.skip(|target| skip_reason(target, &planner.selection, request));
        let fallbacks = Fallbacks::new(&choice.candidates, false);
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
            let Prepared { candidate, quirks, connection, .. } = prepared;
            let target = &next.target;

            let client = self.router.client.clone();
            let embedder = Embedder {
                client: &client,
                connection: &connection,
                api: quirks.embedding_api,
                model: quirks.deployment.as_deref().unwrap_or(target.model()),
                is_for_chat: target.provider.models.contains_key(target.model()),
                timeout: target.provider.first_token_timeout(),
                request,
            };
            let wanted = gathered.missing();
            let mut open = EmbedAttempt::new(&embedder, candidate, wanted.clone());
            open.run(&mut gathered, &self.stop).await;
            self.health.report_quotas(target, &open.quotas);
            let attempt = open.close(adjustments(&embedder, target));
            let is_whole = matches!(attempt.ended, Ended::Whole(_));
            self.record(attempt, false);
            let missing = gathered.missing();
            self.planner.requirements.size = size(request, &missing);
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

pub(super) fn select_for_embeddings(config: &Config, caller: &Caller, name: &str) -> Result<Selection, RouteError> {
    select(config, Operation::Embeddings, name).map_err(RouteError::UnknownModel)?;
    let mut selection = selection(config, Operation::Embeddings, caller, name)?;
    for (target, _) in &mut selection.targets {
        target.spec = Arc::new(Model { context: None, ..Model::clone(&target.spec) });
    }
    Ok(selection)
}

/// The model is that of the first target as listed, so that it does not change with anyone's health.
fn skip_reason(target: &Target, selection: &Selection, request: &EmbeddingRequest) -> Option<SkipReason> {
    let (first, _) = selection.targets.first()?;
    if !own_name(target.model()).eq_ignore_ascii_case(own_name(first.model())) {
        return Some(SkipReason::OtherModel(first.name.to_string()));
    }
    let refuses_tokens = !target.provider.wire.is_openai() && request.inputs.iter().any(EmbeddingInput::is_tokens);
    refuses_tokens.then(|| SkipReason::CannotRead("arrays of tokens; send the text".into()))
}

/// Without the maker or the region that a host puts before it.
fn own_name(model: &str) -> &str {
    let name = model.rsplit_once('/').map_or(model, |(_, name)| name);
    PROFILES.into_iter().find_map(|profile| name.strip_prefix(profile)).unwrap_or(name)
}

fn adjustments(embedder: &Embedder, target: &Target) -> Adjustments {
    let mut adjustments = embedder.adjustments();
    let limit = target.provider.embedding_models.get(target.model()).and_then(|listed| listed.context);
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
