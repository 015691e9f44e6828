//! The Lambda handler. An instance freezes when its response ends, so nothing ends before all work has.

use std::convert::Infallible;
use std::net::IpAddr;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, future};
use http::header::{CONTENT_LENGTH, HOST, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use lambda_http::RequestExt;
use lambda_http::request::{LambdaRequest, RequestContext};
use lambda_runtime::{Context, FunctionResponse, LambdaEvent, MetadataPrelude, Runtime, StreamResponse};
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use tokio_util::task::TaskTracker;
use tower::util::ThenLayer;

use super::local;
use crate::app::{App, Host, StartError};
use crate::clock;
use crate::http::Front;
use crate::jobs::{Job, JobEvent};
use crate::scope::Scope;
use crate::skills::Registry;
use crate::vars::Vars;

type Frames = BoxStream<'static, Result<Bytes, Infallible>>;

enum Event {
    Job(Job),
    Http(Box<LambdaRequest>),
}

#[derive(Clone)]
struct Handler {
    app: App,
    front: Front,
    /// The current invocation's work: an instance takes one at a time.
    work: TaskTracker,
    /// `cargo lambda watch` never freezes, says https of plain HTTP, and sets deadlines in 1970.
    is_emulated: bool,
}

pub async fn handle_events(env: Vars, skills: Registry) -> Result<(), StartError> {
    let is_emulated = env.get("AWS_LAMBDA_RUNTIME_API").is_some_and(|api| api.contains("/.rt"));
    let app = if is_emulated {
        local::start(env, skills, true, TaskTracker::new()).await?
    } else {
        App::start(env, skills, Host::Lambda).await?
    };
    let work = TaskTracker::new();
    work.close();
    let handler = Handler { front: Front::new(app.clone()), app, work: work.clone(), is_emulated };
    // When the client has left, the runtime drops the body and asks for the next event, which also freezes.
    let after_work = ThenLayer::new(move |result| {
        let work = work.clone();
        async move {
            work.wait().await;
            result
        }
    });
    Runtime::new(tower::service_fn(move |event| handler.clone().handle(event))).layer(after_work).run().await
}

impl Handler {
    async fn handle(self, event: LambdaEvent<Event>) -> Result<FunctionResponse<(), Frames>, StartError> {
        let mut scope = self.scope(&event.context);
        let request = match event.payload {
            Event::Job(job) => return Ok(FunctionResponse::BufferedResponse(self.app.run_job(scope, job).await?)),
            Event::Http(request) => lambda_http::Request::from(*request),
        };
        let (base_url, peer) = self.origin(&request);
        scope.base_url = base_url.into();
        let response = self.front.handle(without_stage(request)?, scope, peer).await;
        Ok(FunctionResponse::StreamingResponse(streamed(response, self.work)))
    }

    fn scope(&self, context: &Context) -> Scope {
        let mut scope = match self.is_emulated {
            true => local::scope(&self.app, self.work.clone()),
            false => {
                let own = clock::after(clock::now(), self.app.services.settings.task_timeout);
                Scope::new(String::new(), own.min(clock::from_millis(context.deadline as i64)), self.work.clone())
            }
        };
        scope.request_id.clone_from(&context.request_id);
        scope.trace_id = context
            .xray_trace_id
            .iter()
            .flat_map(|header| header.split(';'))
            .find_map(|field| Some(field.strip_prefix("Root=")?.to_owned()));
        scope
    }

    /// The URL that the deployment was called at, and the caller's address; both as the gateway saw them.
    fn origin(&self, request: &lambda_http::Request) -> (String, Option<IpAddr>) {
        let (domain, prefix, peer) = match request.request_context_ref() {
            Some(RequestContext::ApiGatewayV1(context)) => {
                // The context's path has the stage in front of the route, unless a custom domain hides it.
                let route = request.raw_http_path().trim_end_matches('/');
                let prefix = context
                    .path
                    .as_ref()
                    .and_then(|path| path.trim_end_matches('/').strip_suffix(route))
                    .map(str::to_owned);
                let stage = || context.stage.as_ref().map(|stage| format!("/{stage}"));
                (context.domain_name.as_deref(), prefix.or_else(stage), context.identity.source_ip.as_deref())
            }
            Some(RequestContext::ApiGatewayV2(context)) => {
                (context.domain_name.as_deref(), None, context.http.source_ip.as_deref())
            }
            _ => (None, None, None),
        };
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
        let (scheme, host) = if self.is_emulated { ("http", host) } else { ("https", domain.or(host)) };
        (
            format!("{scheme}://{}{}", host.unwrap_or_default(), prefix.unwrap_or_default().trim_end_matches('/')),
            peer.and_then(|peer| peer.parse().ok()),
        )
    }
}

/// `lambda_http` puts the stage into the URI.
fn without_stage(request: lambda_http::Request) -> Result<axum::extract::Request, StartError> {
    let mut url = url::Url::parse("http://gateway")?;
    url.set_path(request.raw_http_path());
    url.set_query(request.uri().query());
    let (mut parts, body) = request.into_parts();
    parts.uri = url[url::Position::BeforePath..].parse()?;
    Ok(http::Request::from_parts(parts, Body::new(body)))
}

fn streamed(response: Response, work: TaskTracker) -> StreamResponse<Frames> {
    let (parts, body) = response.into_parts();
    let cookies =
        parts.headers.get_all(SET_COOKIE).iter().filter_map(|cookie| Some(cookie.to_str().ok()?.to_owned())).collect();
    // The prelude takes one value for each header.
    let joined = parts.headers.keys().filter(|name| ![SET_COOKIE, CONTENT_LENGTH].contains(name)).filter_map(|name| {
        let values: Vec<_> = parts.headers.get_all(name).iter().map(HeaderValue::as_bytes).collect();
        Some((name.clone(), HeaderValue::from_bytes(&values.join(&b", "[..])).ok()?))
    });
    let metadata_prelude =
        MetadataPrelude { status_code: parts.status, headers: joined.collect::<HeaderMap>(), cookies };
    // The runtime would write a body's error into the body. Ours cannot fail.
    let frames = body.into_data_stream().filter_map(|frame| future::ready(frame.ok().map(Ok)));
    let after_work = stream::once(async move { work.wait().await }).filter_map(|()| future::ready(None));
    StreamResponse { metadata_prelude, stream: frames.chain(after_work).boxed() }
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        match serde_json::from_str(text) {
            Ok(JobEvent { waypost_job: Some(job) }) => Ok(Self::Job(job)),
            _ => serde_json::from_str(text)
                .map(Self::Http)
                .map_err(|_| de::Error::custom("the event is not from API Gateway or a function URL, nor a job")),
        }
    }
}
