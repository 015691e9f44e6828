//! The OpenAPI document, made from the routes themselves.

use axum::{Extension, Json};
use http::StatusCode;
use serde_json::{Value, json};
use utoipa::openapi::path::{HttpMethod, OperationBuilder, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, Object, OpenApi, Ref, RefOr, Required, Response, ResponseBuilder, Schema, Server, Type,
};
use utoipa::{OpenApi as _, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::a2a_rest;
use super::error::ApiError;
use crate::app::App;
use crate::protocol::standard::Operation;
use crate::scope::Scope;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ApiError)), security(("bearer" = [])))]
struct Frame;

#[derive(ToSchema)]
#[expect(
    dead_code,
    reason = "only describes the envelope, which is read by hand to tell its faults apart"
)]
pub(crate) struct RpcRequest {
    #[schema(pattern = r"^2\.0$")]
    jsonrpc: String,
    /// A string or a number.
    id: Option<Value>,
    #[schema(example = "message/send")]
    method: String,
    #[schema(value_type = Option<Object>, example = json!({"messages": [{"role": "user", "content": "Hello"}]}))]
    params: Option<Value>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the envelope")]
pub(crate) struct RpcResponse {
    jsonrpc: String,
    id: Value,
    result: Option<Value>,
    #[schema(inline)]
    error: Option<RpcFault>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the envelope")]
struct RpcFault {
    code: i32,
    message: String,
    data: Option<Value>,
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(spec))
}

/// This document
#[utoipa::path(get, path = "/api/openapi/spec", tag = "discovery", security(()), responses((status = 200, body = Object)))]
async fn spec(Extension(scope): Extension<Scope>) -> Json<OpenApi> {
    let mut document = document();
    document.servers = Some(vec![Server::new(&*scope.base_url)]);
    Json(document)
}

pub(crate) fn document() -> OpenApi {
    let mut document = Frame::openapi().merge_from(super::routes().into_openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("bearer", bearer);
    for path in document.paths.paths.values_mut() {
        let operations = [
            &mut path.get,
            &mut path.post,
            &mut path.put,
            &mut path.patch,
            &mut path.delete,
        ];
        for operation in operations.into_iter().flatten() {
            let responses = &mut operation.responses.responses;
            responses
                .iter_mut()
                .for_each(|(status, response)| describe(status, response));
            responses
                .entry("default".into())
                .or_insert(response("A refusal", Ref::from_schema_name("Error")).into());
        }
    }
    add_standard_binding(&mut document);
    document
}

/// OpenAPI 3.1 requires a description, and for most responses the status's name says all there is.
fn describe(status: &str, response: &mut RefOr<Response>) {
    if let RefOr::T(response) = response
        && response.description.is_empty()
    {
        let name = status
            .parse::<StatusCode>()
            .ok()
            .and_then(|status| status.canonical_reason());
        response.description = name.unwrap_or(status).into();
    }
}

/// The A2A specification defines these bodies, so they are not described again.
fn add_standard_binding(document: &mut OpenApi) {
    for (method, pattern, operation) in a2a_rest::ROUTES {
        let names = pattern.split('{').filter_map(|rest| Some(rest.split_once('}')?.0));
        let parameters = names.map(|name| parameter(name, ParameterIn::Path, Required::True, Type::String));
        let query = query_of(operation)
            .iter()
            .map(|(name, kind)| parameter(name, ParameterIn::Query, Required::False, kind.clone()));
        let mut answer = response("As the A2A 1.0 specification has it", Object::new());
        if operation.streams() {
            answer
                .content
                .insert("text/event-stream".into(), Content::default().into());
        }
        let mut content = Content::new(Some(Object::new()));
        content.example = matches!(operation, Operation::Send | Operation::Stream)
            .then(|| json!({"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hello"}]}}));
        let body = (method == "POST").then(|| RequestBodyBuilder::new().content("application/json", content).build());
        let described = OperationBuilder::new()
            .tag("a2a")
            .summary(Some(format!("A2A 1.0: {}", operation.name())))
            .parameters(Some(parameters.chain(query)))
            .request_body(body)
            .response("200", answer)
            .response("default", response("A google.rpc.Status", Object::new()));
        let method = match method {
            "GET" => HttpMethod::Get,
            "DELETE" => HttpMethod::Delete,
            _ => HttpMethod::Post,
        };
        document
            .paths
            .add_path_operation(format!("{}/{pattern}", a2a_rest::PREFIX), vec![method], described);
    }
}

fn parameter(name: &str, place: ParameterIn, required: Required, kind: Type) -> Parameter {
    let builder = ParameterBuilder::new()
        .name(name)
        .parameter_in(place)
        .required(required);
    builder.schema(Some(Object::with_type(kind))).build()
}

fn query_of(operation: Operation) -> &'static [(&'static str, Type)] {
    match operation {
        Operation::Get => &[("historyLength", Type::Integer)],
        Operation::List => &[
            ("contextId", Type::String),
            ("status", Type::String),
            ("statusTimestampAfter", Type::String),
            ("pageSize", Type::Integer),
            ("pageToken", Type::String),
            ("historyLength", Type::Integer),
            ("includeArtifacts", Type::Boolean),
        ],
        Operation::ListHooks => &[("pageSize", Type::Integer), ("pageToken", Type::String)],
        _ => &[],
    }
}

fn response(description: &str, schema: impl Into<RefOr<Schema>>) -> Response {
    ResponseBuilder::new()
        .description(description)
        .content("application/json", Content::new(Some(schema)))
        .build()
}
