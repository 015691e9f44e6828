//! What Mistral refuses, beyond the rules of OpenAI's wire.

use serde_json::{Value, json};

use super::{Call, Checked, Refusal, is_among, is_name, is_within, list, string, unknown_field};

const FIELDS: &str = "model messages stream max_tokens temperature top_p stop random_seed response_format tools \
    tool_choice parallel_tool_calls presence_penalty frequency_penalty n prediction prompt_mode reasoning_effort \
    safe_prompt metadata prompt_cache_key";

/// Mistral, Ministral, Codestral, Devstral and the like, whoever serves them.
pub fn is_family(model: &str) -> bool {
    model.contains("stral")
}

/// Other hosts put an owner before the name, as in `mistralai/mistral-large`.
pub fn is_own_model(model: &str) -> bool {
    is_family(model) && !model.contains('/')
}

pub fn error_body(refusal: &Refusal) -> Value {
    // A 422 comes from the request's parser, which gives a list of details in place of a sentence.
    let message = serde_json::from_str(&refusal.message).unwrap_or_else(|_| json!(refusal.message));
    json!({"object": "error", "message": message, "type": "invalid_request_error", "param": null, "code": null})
}

pub fn check(call: &Call) -> Checked {
    let messages = list(&call.body["messages"]);
    for id in messages
        .iter()
        .flat_map(|message| list(&message["tool_calls"]))
        .map(|call| string(&call["id"]))
    {
        require!(
            id.len() == 9 && is_name(id, "", 9),
            "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
        );
    }
    for pair in messages.windows(2) {
        let before = string(&pair[0]["role"]);
        let role = string(&pair[1]["role"]);
        let is_refused = matches!((before, role), ("tool", "user" | "system") | ("assistant", "system"));
        require!(!is_refused, "Unexpected role '{role}' after role '{before}'");
    }
    let last = string(&messages[messages.len() - 1]["role"]);
    require!(
        is_among(last, "user tool"),
        "Expected last role User or Tool (or Assistant with prefix True) for serving but got {last}"
    );
    if is_own_model(&call.model) {
        check_shape(&call.body)
    } else {
        Ok(())
    }
}

fn check_shape(body: &Value) -> Checked {
    let in_messages = list(&body["messages"])
        .iter()
        .find_map(|message| unknown_field(message, "role content tool_calls tool_call_id name prefix"));
    if let Some(field) = unknown_field(body, FIELDS).or(in_messages) {
        return Err(unprocessable(
            "extra_forbidden",
            field,
            "Extra inputs are not permitted",
        ));
    }
    if !is_within(&body["temperature"], 0.0..=1.5) {
        return Err(unprocessable(
            "less_than_equal",
            "temperature",
            "Input should be less than or equal to 1.5",
        ));
    }
    Ok(())
}

fn unprocessable(kind: &str, field: &str, message: &str) -> Refusal {
    let details = json!({"detail": [{"type": kind, "loc": ["body", field], "msg": message}]});
    Refusal {
        status: 422,
        message: details.to_string(),
    }
}
