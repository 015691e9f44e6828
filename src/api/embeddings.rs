//! OpenAI's embeddings.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::answer::with_cost;
use super::visit::Visit;
use super::{ErrorKind, Fields, ModelApiError, options, unpriced};
use crate::json::{self, FieldError};
use crate::llm::{Adjustments, EmbeddingInput, EmbeddingRequest, Vector};
use crate::protocol::RequestContext;
use crate::router::{Embedded, RouteFailure, RouteOptions};

/// OpenAI's own limit.
const MAX_INPUTS: usize = 2048;

pub(crate) struct ParsedRequest {
    model: String,
    request: EmbeddingRequest,
    encoding: Encoding,
    adjustments: Adjustments,
}

pub(crate) struct EmbeddingList {
    vectors: Vec<Vector>,
    encoding: Encoding,
    pub model: String,
    usage: Value,
    pub adjustments: Adjustments,
}

#[derive(Serialize)]
struct Embedding {
    object: &'static str,
    index: usize,
    embedding: Encoded,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Encoded {
    Floats(Vector),
    Base64(String),
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[default]
    Float,
    Base64,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text, a list of texts, a list of token ids, or a list of such lists")]
enum Input {
    Text(String),
    Texts(Vec<String>),
    Tokens(Vec<u32>),
    TokenLists(Vec<Vec<u32>>),
}

pub(crate) fn read(mut body: Fields) -> Result<ParsedRequest, FieldError> {
    let model = options::model(&mut body)?;
    let inputs = read_inputs(body.required("input")?)?;
    let encoding = body.optional("encoding_format")?.unwrap_or_default();
    let dimensions = options::cap(&mut body, "dimensions")?.map(|length| length as u32);
    let mut adjustments = Adjustments::default();
    unpriced::remove(&mut body, &mut adjustments);
    Ok(ParsedRequest {
        model,
        request: EmbeddingRequest { inputs, dimensions, extra: body.rest() },
        encoding,
        adjustments,
    })
}

fn read_inputs(input: Input) -> Result<Vec<EmbeddingInput>, FieldError> {
    let inputs = match input {
        Input::Text(text) => vec![EmbeddingInput::Text(text)],
        Input::Texts(texts) => texts.into_iter().map(EmbeddingInput::Text).collect(),
        Input::Tokens(ids) => vec![EmbeddingInput::Tokens(ids)],
        Input::TokenLists(lists) => lists.into_iter().map(EmbeddingInput::Tokens).collect(),
    };
    if !(1..=MAX_INPUTS).contains(&inputs.len()) {
        return Err(FieldError::new("input", format!("expected 1 to {MAX_INPUTS} inputs")));
    }
    match inputs.iter().position(|input| input.most_tokens() == 0) {
        Some(place) => Err(FieldError::new(format!("input[{place}]"), "an input may not be empty")),
        None => Ok(inputs),
    }
}

/// Dropping this future hangs up on the provider, and the call is still settled.
pub(crate) async fn call(
    context: RequestContext,
    asked: ParsedRequest,
    options: RouteOptions,
) -> Result<EmbeddingList, ModelApiError> {
    let (sender, outcome) = oneshot::channel();
    let scope = context.scope.clone();
    let visit = Visit::new(context);
    let _guard = visit.stop.clone().drop_guard();
    scope.spawn(Box::pin(async move {
        sender.send(embed(&visit, asked, options).await).ok();
        visit.end().await;
    }));
    outcome.await.map_err(|_| ModelApiError::new(ErrorKind::Internal, "Internal error"))?
}

async fn embed(visit: &Visit, asked: ParsedRequest, options: RouteOptions) -> Result<EmbeddingList, ModelApiError> {
    let ParsedRequest { model, request, encoding, adjustments } = asked;
    let context = visit.admit(&model, &adjustments).await?;
    let router = &visit.context.engine.services.router;
    let options = RouteOptions { name: Some(model), ..options };
    match visit.within_deadline(router.embed(context, &request, options)).await {
        Ok(embedded) => {
            visit.settle(&embedded.account.report, false).await;
            Ok(EmbeddingList::of(embedded, encoding, adjustments))
        }
        Err(RouteFailure { error, account }) => {
            visit.settle(&account.report, true).await;
            Err(visit.explain(error))
        }
    }
}

impl EmbeddingList {
    fn of(embedded: Embedded, encoding: Encoding, mut adjustments: Adjustments) -> Self {
        let Embedded { vectors, tokens, account } = embedded;
        adjustments.extend(&account.adjustments);
        Self {
            vectors,
            encoding,
            model: account.target(),
            usage: with_cost(json!({"prompt_tokens": tokens, "total_tokens": tokens}), &account.report.cost_envelope),
            adjustments,
        }
    }

    /// The response's JSON, a vector at a time. As one text it could take more memory than a small function has.
    pub(crate) fn into_pieces(self) -> impl Iterator<Item = String> {
        let Self { vectors, encoding, model, usage, .. } = self;
        let entries = vectors.into_iter().enumerate().map(move |(index, vector)| {
            let entry = json::text(&Embedding { object: "embedding", index, embedding: encoding.of(vector) });
            if index == 0 { entry } else { format!(",{entry}") }
        });
        let opening = r#"{"object":"list","data":["#.to_owned();
        let closing = format!(r#"],"model":{},"usage":{usage}}}"#, json::text(&model));
        [opening].into_iter().chain(entries).chain([closing])
    }
}

impl Encoding {
    fn of(self, vector: Vector) -> Encoded {
        match self {
            Self::Float => Encoded::Floats(vector),
            Self::Base64 => {
                let bytes: Vec<u8> = vector.into_iter().flat_map(f32::to_le_bytes).collect();
                Encoded::Base64(BASE64_STANDARD.encode(bytes))
            }
        }
    }
}
