//! Whether a model is what a query asks for.

use super::query::{Capability, Query};
use crate::catalog::Model;
use crate::money::Usd;

impl Capability {
    pub(crate) fn is_in(self, model: &Model) -> bool {
        match self {
            Self::Chat => true,
            Self::Vision => model.vision,
            Self::Tools => model.tools,
            Self::JsonMode => model.json_mode,
            Self::Reasoning => model.reasoning,
        }
    }
}

impl Query {
    /// A size or a price that is not known meets no condition on it.
    pub(crate) fn admits(&self, model: &Model) -> bool {
        let prices = per_million(model);
        !self.is_beyond_chat
            && self.capabilities.iter().all(|capability| capability.is_in(model))
            && !self.without.iter().any(|capability| capability.is_in(model))
            && model.context >= self.min_context
            && self
                .max_context
                .is_none_or(|most| model.context.is_some_and(|context| context <= most))
            && model.max_output >= self.min_output
            && self.is_within(self.max_input_price, prices.map(|(input, _)| input))
            && self.is_within(self.max_output_price, prices.map(|(_, output)| output))
            && (!self.free || model.is_free())
    }

    fn is_within(&self, limit: Option<Usd>, price: Option<Usd>) -> bool {
        limit.is_none_or(|limit| price.is_some_and(|price| price < limit || (price == limit && !self.exclusive)))
    }
}

/// The list prices of a million tokens of input and of output.
pub(crate) fn per_million(model: &Model) -> Option<(Usd, Usd)> {
    let rates = model.price.as_ref()?.base;
    Some((rates.input.times(1_000_000), rates.output.times(1_000_000)))
}
