//! The Lambda handler. An instance freezes when its response ends, so nothing ends before all work has.

use std::net::IpAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::HOST;
use lambda_http::RequestExt;
use lambda_http::request::{LambdaRequest, RequestContext};
use lambda_runtime::{Context, LambdaEvent, LambdaInvocation, Runtime};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;
use tower::layer::layer_fn;
use tower::{Service, ServiceExt, service_fn};

use super::local;
use super::responder::Responder;
use crate::app::{App, Host, StartError};
use crate::clock;
use crate::http::HttpService;
use crate::scope::Scope;
use crate::skills::Registry;
use crate::task::jobs::JobEvent;
use crate::vars::Vars;

struct Handler {
    app: App,
    service: HttpService,
    responder: Responder,
    /// The current invocation's work: an instance takes one at a time.
    work: TaskTracker,
    /// `cargo lambda watch` never freezes, says https of plain HTTP, and sets deadlines in 1970.
    is_emulated: bool,
}

pub(crate) async fn handle_events(env: Vars, skills: Registry) -> Result<(), StartError> {
    let api = env.get("AWS_LAMBDA_RUNTIME_API").unwrap_or_default();
    let responder = Responder::new(api)?;
    let is_emulated = api.contains("/.rt");
    let app = if is_emulated {
        local::start(env, skills, true, TaskTracker::new()).await?
    } else {
        App::start(env, skills, Host::Lambda).await?
    };
    // An instance starts for an event, which most likely needs these. As they only fill caches, a freeze does no harm.
    let services = app.services.clone();
    tokio::spawn(async move { tokio::join!(services.live.current(), services.router.warm()) });
    let work = TaskTracker::new();
    work.close();
    let handler = &Handler {
        service: HttpService::new(app.clone()),
        app,
        responder,
        work,
        is_emulated,
    };
    let requests = layer_fn(|jobs| service_fn(move |invocation| handler.invoke(invocation, Clone::clone(&jobs))));
    Runtime::new(service_fn(|event| handler.run_job(event)))
        .layer(requests)
        .run()
        .await
}

impl Handler {
    /// Answers an HTTP request itself, and leaves any other event to `jobs`.
    async fn invoke(
        &self,
        invocation: LambdaInvocation,
        jobs: impl Service<LambdaInvocation, Response = (), Error = StartError>,
    ) -> Result<(), StartError> {
        let answered = match serde_json::from_slice::<LambdaRequest>(&invocation.body) {
            Ok(request) => {
                drop(invocation.body);
                let response = self.answer(request, &invocation.context).await;
                let work = self.work.clone();
                let request_id = &invocation.context.request_id;
                let headers = &invocation.parts.headers;
                let sent = self
                    .responder
                    .send(request_id, headers, response, async move { work.wait().await });
                // An error ends the process, so that Lambda cannot hand it the same event again.
                sent.await.map_err(StartError::from)
            }
            Err(_) => jobs.oneshot(invocation).await,
        };
        // When the client has left, Lambda takes no more of the body, and asking for the next event also freezes.
        self.work.wait().await;
        answered
    }

    async fn run_job(&self, event: LambdaEvent<Value>) -> Result<(), StartError> {
        // The parser's own message may quote the event.
        let job = JobEvent::deserialize(event.payload)
            .ok()
            .and_then(|event| event.waypost_job);
        let job = job.ok_or("the event is not from API Gateway or a function URL, nor a job")?;
        Ok(self.app.run_job(self.scope(&event.context), job).await?)
    }

    async fn answer(&self, request: LambdaRequest, context: &Context) -> Response {
        // `lambda_http` panics if the path, the query and the forwarding headers do not make a URI.
        let read = catch_unwind(AssertUnwindSafe(|| lambda_http::Request::from(request))).ok();
        let Some(((base_url, peer), request)) = read.and_then(|read| Some((self.origin(&read), without_stage(read)?)))
        else {
            let refusal = json!({"error": "The request's path, query or forwarding headers do not make a URL"});
            return (StatusCode::BAD_REQUEST, Json(refusal)).into_response();
        };
        let mut scope = self.scope(context);
        scope.base_url = base_url.into();
        self.service.clone().handle(request, scope, peer).await
    }

    fn scope(&self, context: &Context) -> Scope {
        let mut scope = if self.is_emulated {
            local::scope(&self.app, self.work.clone())
        } else {
            let task_deadline = clock::after(clock::now(), self.app.services.settings.task_timeout);
            let deadline = task_deadline.min(clock::from_millis(context.deadline as i64));
            Scope::new(String::new(), deadline, self.work.clone())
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
                (
                    context.domain_name.as_deref(),
                    prefix.or_else(stage),
                    context.identity.source_ip.as_deref(),
                )
            }
            Some(RequestContext::ApiGatewayV2(context)) => {
                (context.domain_name.as_deref(), None, context.http.source_ip.as_deref())
            }
            _ => (None, None, None),
        };
        let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
        let (scheme, host) = if self.is_emulated {
            ("http", host)
        } else {
            ("https", domain.or(host))
        };
        (
            format!(
                "{scheme}://{}{}",
                host.unwrap_or_default(),
                prefix.unwrap_or_default().trim_end_matches('/')
            ),
            peer.and_then(|peer| peer.parse().ok()),
        )
    }
}

/// `lambda_http` puts the stage into the URI.
fn without_stage(request: lambda_http::Request) -> Option<axum::extract::Request> {
    let mut url = url::Url::parse("http://gateway").ok()?;
    url.set_path(request.raw_http_path());
    url.set_query(request.uri().query());
    let (mut parts, body) = request.into_parts();
    parts.uri = url[url::Position::BeforePath..].parse().ok()?;
    Some(http::Request::from_parts(parts, Body::new(body)))
}
