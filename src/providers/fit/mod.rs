//! Reshapes a request into the form that one target accepts, going by the target's quirks. Whatever that changes or
//! drops of what the caller asked for is listed. The wires then only write the result down.

mod added_cache_marks;
mod bound_thinking;
mod cache_key;
mod call_ids;
mod callers_cache_marks;
mod format;
mod hosted;
mod native;
mod parameters;
mod reasoning;
mod sampling;
mod system;
mod tool_names;
mod tools;
mod turns;

use std::sync::Arc;

use serde_json::{Map, Value};

pub(crate) use self::added_cache_marks::MIN_CACHED_BYTES;
use self::native::Passed;
pub(crate) use self::tools::write_calls_as_text;
use super::wires::{self, Features, WireFormat};
use super::{HostedPlan, ReadAs, betas};
use crate::catalog::{Api, Quirks};
use crate::json;
use crate::llm::{Adjustments, Block, CallerApi, Effort, Message, Request, Reuse, Role, Wire};
use crate::session::SessionId;

/// The target of one call.
pub(crate) struct Destination<'a> {
    pub wire: Wire,
    pub model: &'a str,
    pub reasons: bool,
    pub quirks: Arc<Quirks>,
    /// Stands for the address, key and model, whose own signatures alone are sent back.
    pub issuer: Arc<str>,
    pub max_tokens: u64,
    pub hosted: &'a HostedPlan,
    pub reuse: Reuse,
    pub session: Option<&'a SessionId>,
}

pub(crate) struct Fitted {
    /// It holds only what the target takes. Its first message holds the whole system prompt, if there is one.
    pub(super) request: Request,
    pub(super) wire: Wire,
    pub(super) model: String,
    /// The token limit to send, set even if the caller gave none. Wires write this, not the request's own.
    pub(super) max_tokens: u64,
    /// The tokens for thinking, for a model that is told a number.
    pub(super) thinking_budget: Option<u64>,
    pub(super) reasons: bool,
    /// Whether it goes to the Responses API though its target is otherwise called with chat completions.
    pub(super) has_changed_api: bool,
    pub(super) passed: Passed,
    pub(super) read_as: ReadAs,
    pub adjustments: Adjustments,
}

/// A request on its way to being [`Fitted`]. Each file here adds one step.
struct Fitting<'a> {
    to: &'a Destination<'a>,
    wire: Wire,
    format: &'static dyn WireFormat,
    features: Features,
    quirks: &'a Quirks,
    request: Request,
    /// The effort as the caller gave it.
    wanted_effort: Option<Effort>,
    has_unproven_signature: bool,
    thinking_budget: Option<u64>,
    /// What a search adds to the top of the body.
    hosted_fields: Map<String, Value>,
    /// The API that the caller spoke, even if the target speaks another.
    caller_api: Option<CallerApi>,
    read_as: ReadAs,
    adjustments: Adjustments,
}

pub(crate) fn fit(request: Request, to: &Destination) -> Fitted {
    let wire = wire_for(&request, to);
    let format = wires::format(wire);
    let quirks = format
        .adapt_quirks(&to.quirks)
        .map_or_else(|| to.quirks.clone(), Arc::new);
    let callers_api = request.native.as_ref().map(|native| native.api);
    let mut fitting = Fitting {
        to,
        wire,
        format,
        features: format.features(),
        quirks: &quirks,
        wanted_effort: request.effort,
        has_unproven_signature: false,
        hosted_fields: Map::new(),
        caller_api: callers_api,
        request,
        thinking_budget: None,
        read_as: ReadAs {
            quirks: quirks.clone(),
            issuer: to.issuer.clone(),
            is_callers_api: callers_api.is_some() && callers_api == format.features().caller_api,
            ..ReadAs::default()
        },
        adjustments: Adjustments::default(),
    };
    // Later steps depend on earlier ones: whether the model thinks decides the format and the temperature.
    let search = fitting.take_out_hosted();
    fitting.fit_native();
    fitting.add_hosted(search);
    fitting.fit_tool_names();
    fitting.fit_tools();
    fitting.fit_reasoning();
    fitting.fit_format();
    fitting.fit_parameters();
    fitting.fit_sampling();
    fitting.fit_turns();
    fitting.fit_call_ids();
    let has_callers_marks = fitting.has_callers_marks();
    fitting.fit_callers_marks();
    fitting.join_system_prompt();
    let mut passed = fitting.passed();
    if !has_callers_marks {
        passed.fields.extend(fitting.add_cache_marks());
    }
    fitting.add_cache_key(&mut passed.fields);
    let Fitting {
        request,
        thinking_budget,
        read_as,
        mut adjustments,
        ..
    } = fitting;
    betas::leave_out(&mut passed.headers, &quirks.refused_betas, &mut adjustments);
    format.note_losses(&request, &mut adjustments);
    Fitted {
        request,
        wire,
        model: to.quirks.deployment.as_deref().unwrap_or(to.model).into(),
        max_tokens: to.max_tokens,
        thinking_budget,
        reasons: to.reasons,
        has_changed_api: wire == Wire::Responses && to.quirks.api != Api::Responses,
        passed,
        read_as,
        adjustments,
    }
}

/// The target's wire. Between OpenAI's two, the quirk `api` chooses for each request.
fn wire_for(request: &Request, to: &Destination) -> Wire {
    if !to.wire.is_openai() {
        return to.wire;
    }
    if let Some(wire) = to.hosted.wire {
        return wire;
    }
    let has_tools = request.functions().next().is_some();
    let is_told_not_to_think = request.effort == Some(Effort::None) && to.quirks.efforts.contains(&Effort::None);
    let has_its_effort = request
        .effort
        .is_some_and(|effort| to.quirks.responses_efforts.contains(&effort));
    let needs_responses = match to.quirks.api {
        Api::Chat => false,
        _ if has_its_effort => true,
        Api::Responses => true,
        Api::ResponsesForHostedTools => false,
        Api::ResponsesForTools => has_tools && !is_told_not_to_think,
        Api::ResponsesForToolsWithEffort => has_tools && request.effort.is_some() && !is_told_not_to_think,
    };
    if needs_responses { Wire::Responses } else { Wire::OpenAi }
}

impl Fitted {
    pub(super) fn quirks(&self) -> &Quirks {
        &self.read_as.quirks
    }

    /// `None` also where the caller's own words for it are passed on.
    pub(super) fn effort_to_send(&self) -> Option<Effort> {
        if self.passed.says_thinking {
            None
        } else {
            self.request.effort
        }
    }

    /// A body's `options`, with the caller's and the config's own fields laid over them.
    pub(super) fn with_passed_fields(&self, options: Value) -> Map<String, Value> {
        let mut fields = json::object(&options);
        json::overlay(&mut fields, &self.passed.fields);
        fields
    }

    /// The system prompt's blocks, and the messages after it.
    pub(super) fn system_and_turns(&self) -> (&[Block], &[Message]) {
        match self.request.messages.split_first() {
            Some((first, turns)) if first.role == Role::System => (&first.blocks, turns),
            _ => (&[], &self.request.messages),
        }
    }
}
