//! What a caller tells waypost itself, beside its request to the model: a budget, a quality and tags.

use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::Fields;
use crate::gateway::{CallContext, DirectCall};
use crate::json::{self, FieldError};
use crate::llm::Adjustments;
use crate::protocol::RequestContext;
use crate::router::RouteOptions;

/// Takes `quality` out of the body, as no provider knows it. The header wins over it.
pub(super) fn options(headers: &HeaderMap, body: &mut Fields) -> Result<RouteOptions, FieldError> {
    let in_body = body.optional("quality")?;
    Ok(RouteOptions {
        budget: number(headers, "x-waypost-budget")?,
        quality: number(headers, "x-waypost-quality")?.or(in_body),
        ..RouteOptions::default()
    })
}

/// For a call that begins now.
pub(super) fn direct_call(request: RequestContext, adjustments: Adjustments, metadata: &Value) -> DirectCall {
    let mut context = CallContext::new(request.caller, request.origin, request.scope);
    context.adjustments = adjustments;
    context.add_tags(&metadata["tags"]);
    DirectCall::new(request.engine.services.gateway.clone(), context)
}

fn number<T: DeserializeOwned>(headers: &HeaderMap, name: &str) -> Result<Option<T>, FieldError> {
    let Some(value) = headers.get(name) else {
        return Ok(None);
    };
    let number = value.to_str().ok().and_then(|text| text.trim().parse::<f64>().ok());
    let number = number.filter(|number| number.is_finite());
    let number = number.ok_or_else(|| FieldError::new(name, "expected a number, such as 0.05"))?;
    json::parse(name, Value::from(number)).map(Some)
}
