//! What a caller tells waypost itself, beside its request to the model: a combo or model, a budget and a quality.

use http::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::{self, FieldError, Fields};
use crate::router::RouteOptions;

/// Takes `quality` out of the body, as no provider knows it. The header wins over it.
pub(super) fn options(headers: &HeaderMap, body: &mut Fields) -> Result<RouteOptions, FieldError> {
    let quality_in_body = body.optional("quality")?;
    Ok(RouteOptions {
        budget: number(headers, "x-waypost-budget")?,
        quality: number(headers, "x-waypost-quality")?.or(quality_in_body),
        name: Some(model(body)?),
        ..RouteOptions::default()
    })
}

pub(super) fn model(body: &mut Fields) -> Result<String, FieldError> {
    let name: String = body.required("model")?;
    match name.trim() {
        "" => Err(FieldError::new(
            "model",
            "expected a combo such as `auto`, or a model such as `provider/model`",
        )),
        name => Ok(name.to_owned()),
    }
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

/// Tags in `metadata` are for waypost, and providers refuse them.
pub(super) fn remove_tags(body: &mut Fields) -> Result<(), FieldError> {
    if body.get("metadata").is_object() {
        body.inside("metadata", |metadata| Ok(metadata.take("tags")))?;
    }
    Ok(())
}
