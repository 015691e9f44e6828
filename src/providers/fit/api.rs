//! Which of OpenAI's two APIs a request goes to.

use std::sync::Arc;

use super::Destination;
use crate::catalog::{Api, CallIds, Quirks, SeedName};
use crate::llm::{Effort, Request, Wire};

/// The target's quirks as they are for this request, whose `api` is one of the two.
pub(super) fn quirks_for(request: &Request, to: &Destination) -> Arc<Quirks> {
    if to.quirks.api == Api::Chat {
        return to.quirks.clone();
    }
    let mut quirks = Quirks::clone(&to.quirks);
    if to.wire != Wire::OpenAi || !needs_responses(request, &quirks) {
        quirks.api = Api::Chat;
        return Arc::new(quirks);
    }
    quirks.api = Api::Responses;
    quirks.effort_with_tools = true;
    quirks.files_in_results = true;
    quirks.replays_reasoning = false;
    quirks.cache_marks = Some(false);
    quirks.max_stops = 0;
    quirks.seed = SeedName::None;
    quirks.max_call_id = quirks.max_call_id.min(64);
    // Results find their calls by id across the whole input, so an id may not repeat.
    if quirks.call_ids == CallIds::Any {
        quirks.call_ids = CallIds::Plain;
    }
    Arc::new(quirks)
}

fn needs_responses(request: &Request, quirks: &Quirks) -> bool {
    let has_tools = !request.tools.is_empty();
    let is_told_not_to_think = request.effort == Some(Effort::None) && quirks.efforts.contains(&Effort::None);
    match quirks.api {
        Api::Chat => false,
        Api::Responses => true,
        Api::ResponsesForTools => has_tools && !is_told_not_to_think,
        Api::ResponsesForToolsWithEffort => has_tools && request.effort.is_some() && !is_told_not_to_think,
    }
}
