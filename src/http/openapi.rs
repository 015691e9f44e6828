//! The OpenAPI document, made from the routes themselves.

use axum::{Extension, Json};
use serde_json::Value;
use utoipa::openapi::path::{HttpMethod, OperationBuilder, ParameterBuilder, ParameterIn};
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
use crate::scope::Scope;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ApiError)), security(("bearer" = [])))]
struct Frame;

#[derive(ToSchema)]
#[expect(dead_code, reason = "only describes the envelope, which is read by hand to tell its faults apart")]
pub struct RpcRequest {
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
pub struct RpcResponse {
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

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(spec))
}

/// This document
#[utoipa::path(get, path = "/api/openapi/spec", tag = "discovery", security(()), responses((status = 200, body = Object)))]
async fn spec(Extension(scope): Extension<Scope>) -> Json<OpenApi> {
    let mut document = document();
    document.servers = Some(vec![Server::new(&*scope.base_url)]);
    Json(document)
}

pub fn document() -> OpenApi {
    let mut document = Frame::openapi().merge_from(super::routes().into_openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let operations = document
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]);
    for operation in operations.flatten() {
        operation
            .responses
            .responses
            .entry("default".into())
            .or_insert_with(|| response("A refusal", Ref::from_schema_name("Error")).into());
    }
    add_standard_binding(&mut document);
    document
}

/// The A2A specification defines these bodies, so they are not described again.
fn add_standard_binding(document: &mut OpenApi) {
    for (method, pattern, operation) in a2a_rest::ROUTES {
        let names = pattern.split('{').filter_map(|rest| Some(rest.split_once('}')?.0));
        let parameters = names.map(|name| {
            ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Path)
                .required(Required::True)
                .schema(Some(Object::with_type(Type::String)))
        });
        let mut answer = response("As the A2A 1.0 specification has it", Object::new());
        answer.content.extend(operation.streams().then(|| ("text/event-stream".into(), Content::default().into())));
        let body = (method == "POST")
            .then(|| RequestBodyBuilder::new().content("application/json", Content::new(Some(Object::new()))).build());
        let described = OperationBuilder::new()
            .tag("a2a")
            .summary(Some(format!("A2A 1.0: {}", operation.name())))
            .parameters(Some(parameters.map(ParameterBuilder::build)))
            .request_body(body)
            .response("200", answer)
            .response("default", response("A google.rpc.Status", Object::new()));
        let method = match method {
            "GET" => HttpMethod::Get,
            "DELETE" => HttpMethod::Delete,
            _ => HttpMethod::Post,
        };
        document.paths.add_path_operation(format!("{}/{pattern}", a2a_rest::PREFIX), vec![method], described);
    }
}

fn response(description: &str, schema: impl Into<RefOr<Schema>>) -> Response {
    ResponseBuilder::new().description(description).content("application/json", Content::new(Some(schema))).build()
}
