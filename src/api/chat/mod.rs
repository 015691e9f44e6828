//! OpenAI's chat completions.

mod answer;
mod body;
mod request;
mod turns;

use async_trait::async_trait;

use super::{Incoming, ModelApi, ModelApiError, ParsedRequest};
use crate::json::Fields;
use crate::origin::Door;

pub(crate) struct ChatCompletions;

#[async_trait]
impl ModelApi for ChatCompletions {
    fn route(&self) -> (&'static str, Door) {
        ("/chat/completions", Door::Chat)
    }

    async fn read(&self, body: Fields, incoming: &Incoming) -> Result<ParsedRequest, ModelApiError> {
        Ok(request::read(body, &incoming.context.scope.request_id)?)
    }
}
