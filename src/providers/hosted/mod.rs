//! Decides which of a request's hosted tools one target gets, and in what form.
//!
//! The decision comes before the request is fitted, because the call's worst case depends on it.

mod needs;
mod search;

pub(crate) use self::needs::{HostedNeeds, is_long_cache};
pub(super) use self::search::{search_losses, search_tool};
use crate::catalog::{Api, Quirks, SearchSupport};
use crate::json::excerpt;
use crate::llm::{CallerApi, Hosted, SEARCH_OPTIONS, Tool, ToolChoice, WebSearch, Wire};

const UNBOUNDED: &str = "a budget applies, and its cost cannot be bounded";
const NOT_THERE: &str = "the model's provider does not run it";
const NEEDS_LEAVE: &str = "it names data in the provider's account, and the provider lacks `allow_stored_data = true`";

/// What the decision goes by of a target.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub wire: Wire,
    pub quirks: &'a Quirks,
    pub allows_stored_data: bool,
    /// Whether the call may do only what has a known worst case.
    pub is_budgeted: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct HostedPlan {
    /// One for each hosted tool, in their order.
    pub(super) verdicts: Vec<Verdict>,
    pub(super) left_out_fields: Vec<(String, &'static str)>,
    /// Which of OpenAI's two APIs the call needs, if it matters.
    pub(super) wire: Option<Wire>,
    pub(super) allows_stored_data: bool,
    /// `None` if the model cannot search in this call.
    pub search: Option<PlannedSearch>,
}

#[derive(Clone, Debug)]
pub(crate) struct PlannedSearch {
    /// Its place among the hosted tools. `None` for a model that searches in every call.
    place: Option<usize>,
    pub is_forced: bool,
    /// Whether it is OpenAI's older tool, which has a fee of its own.
    pub is_preview: bool,
    /// The caller's limit on searches.
    pub max_uses: Option<u64>,
    /// A budget's limit, where that is the lower.
    pub lowered_to: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    AsGiven,
    /// A search, in the target's own form.
    Translated,
    LeftOut(&'static str),
}

/// Why a target cannot take a request.
#[derive(Debug)]
pub(crate) enum HostedPlanError {
    /// As the end of a sentence about the target.
    Lacks(String),
    /// What has no known worst case.
    Unbounded(String),
}

impl HostedPlan {
    pub(crate) fn new(needs: &HostedNeeds, host: Host) -> Result<Self, HostedPlanError> {
        host.check_input(needs)?;
        let mut plan = Self {
            left_out_fields: host.left_out_fields(needs),
            allows_stored_data: host.allows_stored_data,
            ..Self::default()
        };
        for (place, tool) in needs.tools.iter().enumerate() {
            let verdict = match tool.web_search() {
                Some(_) if plan.search.is_some() => Verdict::LeftOut("the request has a search already"),
                Some(search) => host.judge_search(tool, search, needs),
                None => host.judge_tool(tool, needs),
            };
            if verdict.is_sent()
                && needs.choice != ToolChoice::None
                && let Some(search) = tool.web_search()
            {
                plan.search = Some(PlannedSearch::new(place, tool, search, needs));
            }
            plan.verdicts.push(verdict);
        }
        if host.quirks.web_search == SearchSupport::Always {
            plan.search = Some(PlannedSearch::IN_EVERY_CALL);
        }
        plan.check_forced(needs)?;
        plan.choose_wire(needs, host);
        Ok(plan)
    }

    /// Takes out a search that is only offered.
    pub(crate) fn leave_out_search(&mut self, why: &'static str) {
        if let Some(place) = self.search.take().and_then(|search| search.place) {
            self.verdicts[place] = Verdict::LeftOut(why);
        }
    }

    pub(crate) fn sent_tools(&self) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.is_sent()).count()
    }

    fn check_forced(&self, needs: &HostedNeeds) -> Result<(), HostedPlanError> {
        let judged = needs.tools.iter().zip(&self.verdicts);
        let forced: Vec<_> = judged.filter(|(tool, _)| needs.forces(tool)).collect();
        if forced.iter().any(|(_, verdict)| verdict.is_sent()) {
            return Ok(());
        }
        let Some((tool, Verdict::LeftOut(why))) = forced.first() else {
            return Ok(());
        };
        let what = format!("the forced tool `{}`", type_of(tool));
        if *why == UNBOUNDED {
            return Err(HostedPlanError::Unbounded(what));
        }
        Err(HostedPlanError::Lacks(format!("it cannot be given {what}, as {why}")))
    }

    fn choose_wire(&mut self, needs: &HostedNeeds, host: Host) {
        if !host.wire.is_openai() || host.quirks.api == Api::Chat {
            return;
        }
        let has_own_input = needs.own_input.is_some();
        let is_lost_on_chat = needs.api == Some(CallerApi::Responses) && (has_own_input || needs.prefers_own_api);
        let sends_tools = self.sent_tools() > 0;
        if has_own_input && needs.api == Some(CallerApi::ChatCompletions) {
            self.wire = Some(Wire::OpenAi);
        } else if is_lost_on_chat || sends_tools || needs.has_file_by_url {
            self.wire = Some(Wire::Responses);
        }
    }
}

impl PlannedSearch {
    const IN_EVERY_CALL: Self = Self {
        place: None,
        is_forced: true,
        is_preview: false,
        max_uses: Some(1),
        lowered_to: None,
    };

    fn new(place: usize, tool: &Tool, search: &WebSearch, needs: &HostedNeeds) -> Self {
        Self {
            place: Some(place),
            is_forced: needs.forces(tool),
            is_preview: type_of(tool).starts_with("web_search_preview"),
            max_uses: search.max_uses,
            lowered_to: None,
        }
    }

    pub(crate) fn is_in_every_call(&self) -> bool {
        self.place.is_none()
    }
}

impl Verdict {
    fn is_sent(self) -> bool {
        !matches!(self, Self::LeftOut(_))
    }
}

impl Host<'_> {
    /// Whether it can be called in the caller's own API, with the fields that waypost does not read.
    fn speaks(self, api: Option<CallerApi>) -> bool {
        let has_api = match api {
            Some(CallerApi::Messages) => self.wire == Wire::Anthropic,
            Some(CallerApi::Responses) => self.wire.is_openai() && self.quirks.api != Api::Chat,
            Some(CallerApi::ChatCompletions) => self.wire.is_openai() && self.quirks.api != Api::Responses,
            None => false,
        };
        has_api && self.quirks.unknown_fields
    }

    /// Whether it takes the tool or the field `name` just as a caller of `api` gives it.
    fn runs(self, name: &str, api: Option<CallerApi>) -> bool {
        let is_chat = api == Some(CallerApi::ChatCompletions);
        // Where there is a Responses API, the hosted tools are there.
        let is_elsewhere = is_chat && self.quirks.api != Api::Chat;
        self.quirks.lists_hosted_tool(name).unwrap_or(!is_chat) && self.speaks(api) && !is_elsewhere
    }

    fn check_input(self, needs: &HostedNeeds) -> Result<(), HostedPlanError> {
        if let Some(input) = &needs.own_input
            && !self.speaks(needs.api)
        {
            return Err(HostedPlanError::Lacks(format!("it cannot read {input}")));
        }
        let reads_stored_data = needs.reads_stored_data || (needs.reads_gemini_file && self.wire == Wire::Gemini);
        if reads_stored_data && !self.allows_stored_data {
            let input = needs.own_input.as_deref().unwrap_or("a stored file");
            return Err(HostedPlanError::Lacks(format!(
                "it may not read {input}, as all callers share the provider's account: send the content itself, or set \
                 `allow_stored_data = true` on the provider"
            )));
        }
        if let Some(input) = needs.unpriced_input
            && self.is_budgeted
        {
            return Err(HostedPlanError::Unbounded(input.into()));
        }
        Ok(())
    }

    fn left_out_fields(self, needs: &HostedNeeds) -> Vec<(String, &'static str)> {
        let mut left_out = Vec::new();
        for name in &needs.working_fields {
            if !self.runs(name, needs.api) {
                left_out.push(((*name).into(), NOT_THERE));
            } else if self.is_budgeted {
                left_out.push(((*name).into(), UNBOUNDED));
            }
        }
        for name in &needs.stored_fields {
            if !self.allows_stored_data {
                left_out.push((name.clone(), NEEDS_LEAVE));
            } else if self.is_budgeted {
                left_out.push((name.clone(), UNBOUNDED));
            }
        }
        left_out
    }

    fn judge_tool(self, tool: &Tool, needs: &HostedNeeds) -> Verdict {
        let is_local = matches!(tool.hosted.as_deref(), Some(Hosted::Local));
        if !self.runs(&type_of(tool), needs.api) {
            Verdict::LeftOut(NOT_THERE)
        } else if tool.extra.names_stored_data() && !self.allows_stored_data {
            Verdict::LeftOut(NEEDS_LEAVE)
        } else if self.is_budgeted && !is_local {
            Verdict::LeftOut(UNBOUNDED)
        } else {
            Verdict::AsGiven
        }
    }

    fn judge_search(self, tool: &Tool, search: &WebSearch, needs: &HostedNeeds) -> Verdict {
        let kind = type_of(tool);
        let wire = self.search_wire();
        // Anthropic's later versions run code over the results, as often as they like.
        let runs_code = wire == Wire::Anthropic && kind != search::CLAUDE_SEARCH;
        let is_own = kind != SEARCH_OPTIONS && self.runs(&kind, needs.api) && !(runs_code && self.is_budgeted);
        if !is_own && let Some(why) = self.obstacle_to_translating(tool, search, needs) {
            return Verdict::LeftOut(why);
        }
        let is_bounded = matches!(wire, Wire::Anthropic | Wire::Responses) || self.quirks.search_fee_per_call;
        match is_own {
            _ if self.is_budgeted && !is_bounded => Verdict::LeftOut(UNBOUNDED),
            true => Verdict::AsGiven,
            false => Verdict::Translated,
        }
    }

    /// A search never reaches further than its caller allowed, so a limit that cannot be kept rules it out.
    fn obstacle_to_translating(self, tool: &Tool, search: &WebSearch, needs: &HostedNeeds) -> Option<&'static str> {
        let wire = self.search_wire();
        let is_only_choice = matches!(needs.choice, ToolChoice::Named(_)) && needs.forces(tool);
        let must_use_chat = needs.own_input.is_some() && needs.api == Some(CallerApi::ChatCompletions);
        if self.quirks.web_search == SearchSupport::None || wire == Wire::Bedrock {
            Some("the model cannot search")
        } else if !search::keeps_limits(search, wire, self.quirks) {
            Some("the model's search cannot be kept to the same sites, or to a cache")
        } else if needs.has_search_function {
            Some("one of the caller's tools has its name")
        } else if wire == Wire::Gemini && needs.has_functions && !is_only_choice {
            Some("the model cannot search beside the caller's tools")
        } else if wire == Wire::Responses && must_use_chat {
            Some("the model cannot search with this input")
        } else {
            None
        }
    }

    /// The wire on which it would search.
    fn search_wire(self) -> Wire {
        match self.wire {
            wire if !wire.is_openai() => wire,
            _ if self.quirks.api == Api::Chat => Wire::OpenAi,
            _ => Wire::Responses,
        }
    }
}

/// Short enough to quote.
pub(super) fn type_of(tool: &Tool) -> String {
    excerpt(tool.extra.own_type().unwrap_or_default(), 60)
}
