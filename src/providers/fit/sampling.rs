//! The temperature, and the other options that shape how the next token is drawn.

use super::Fitting;
use crate::catalog::SeedName;

const NOT_TAKEN: &str = "left out, as the model does not take it";
const NOT_WHILE_THINKING: &str = "left out, as the model does not take it while it thinks";

impl Fitting<'_> {
    pub(super) fn fit_sampling(&mut self) {
        self.fit_temperature();
        self.fit_top_p();
        self.fit_stop();
        if self.quirks.seed == SeedName::None && self.request.sampling.seed.take().is_some() {
            self.adjustments.note("seed", NOT_TAKEN);
        }
        let is_too_wide = |seed: &mut i64| self.features.short_seed && i32::try_from(*seed).is_err();
        if self.request.sampling.seed.take_if(is_too_wide).is_some() {
            self.adjustments
                .note("seed", "left out, as the model takes only one of 32 bits");
        }
    }

    fn fit_temperature(&mut self) {
        let Some(temperature) = self.request.sampling.temperature else {
            return;
        };
        let most = self.quirks.max_temperature;
        if let Some(reason) = self.reason_to_leave_out(self.quirks.temperature) {
            self.request.sampling.temperature = None;
            self.adjustments.note("temperature", reason);
        } else if temperature > most {
            self.request.sampling.temperature = Some(most);
            self.adjustments.note(
                "temperature",
                format!("lowered from {temperature} to the model's limit of {most}"),
            );
        }
    }

    fn fit_top_p(&mut self) {
        let clashes = self.request.sampling.temperature.is_some() && !self.quirks.top_p_with_temperature;
        let clash = clashes.then_some("left out, as the model does not take it beside a temperature");
        if let Some(reason) = self.reason_to_leave_out(self.quirks.top_p).or(clash)
            && self.request.sampling.top_p.take().is_some()
        {
            self.adjustments.note("top_p", reason);
        }
    }

    fn fit_stop(&mut self) {
        let most = self.quirks.max_stops;
        let stop = &mut self.request.sampling.stop;
        if self.features.claude_rules && stop.iter().any(|text| text.trim().is_empty()) {
            stop.retain(|text| !text.trim().is_empty());
            self.adjustments.note(
                "stop",
                "sequences of only white space are left out, as the model refuses them",
            );
        }
        if stop.len() <= most {
            return;
        }
        stop.truncate(most);
        match most {
            0 => self.adjustments.note("stop", NOT_TAKEN),
            _ => self.adjustments.note(
                "stop",
                format!("only the first {most} are sent, as the model takes no more"),
            ),
        }
    }

    fn reason_to_leave_out(&self, is_taken: bool) -> Option<&'static str> {
        if !is_taken {
            Some(NOT_TAKEN)
        } else if self.thinks() && !self.quirks.sampling_with_thinking {
            Some(NOT_WHILE_THINKING)
        } else {
            None
        }
    }
}
