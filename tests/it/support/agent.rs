//! A caller that runs tool loops in any dialect, and the model that it talks to.

use serde_json::{Value, json};

use super::client::Answer;
use super::provider::Call;
use super::rules::{list, string};
use super::{Client, Script, Step, text};

pub const QUESTION: &str = "How is the weather?";
pub const CONCLUSION: &str = "Wet in both, at noon.";
pub const DIALECTS: [Dialect; 3] = [Dialect::V1, Dialect::V03, Dialect::OmniRoute];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    V1,
    V03,
    OmniRoute,
}

pub struct Agent {
    dialect: Dialect,
    pub metadata: Value,
    /// In OmniRoute's dialect the caller keeps the conversation.
    pub messages: Vec<Value>,
    /// In standard A2A the task keeps it.
    task_id: Value,
}

/// The end of one step.
#[derive(Debug)]
pub struct Reply {
    pub id: String,
    /// In the words of A2A 0.3, such as `input-required`.
    pub state: String,
    pub text: String,
    /// The data parts of the artifacts.
    pub data: Vec<Value>,
    /// Each as `{id, name, arguments}`.
    pub calls: Vec<Value>,
    /// The error, or the text of the status message.
    pub status: String,
    pub metadata: Value,
}

/// One tool in OpenAI's form and one in the flat form.
pub fn tools() -> Value {
    let city =
        json!({"type": "object", "properties": {"city": {"type": "string", "minLength": 2}}, "required": ["city"]});
    json!([
        {"type": "function", "function": {"name": "weather", "description": "The weather in a city.", "parameters": city}},
        {"name": "clock", "description": "The time.", "parameters": {"type": "object", "properties": {}}},
    ])
}

/// A model that asks for two cities at once, then for the time, and then concludes.
pub fn forecaster(call: &Call) -> Script {
    let mut steps = match call.results() {
        0 => vec![
            Step::Think("Two cities."),
            Step::text("Let me look."),
            Step::call("weather", json!({"city": "Oslo"})),
            Step::call("weather", json!({"city": "Tromsø"})),
        ],
        2 => vec![Step::Think("Now the time."), Step::call("clock", json!({}))],
        _ => vec![Step::text(CONCLUSION)],
    };
    steps.push(Step::Finish);
    Script::of(steps).counting(300, 0, 40)
}

/// What the forecaster must have been shown by its last step, apart from its own thoughts.
pub const WHOLE_LOOP: [&str; 8] = [
    "user: How is the weather?",
    "assistant: Let me look.",
    r#"call: weather {"city":"Oslo"}"#,
    r#"call: weather {"city":"Tromsø"}"#,
    r#"weather {"city":"Oslo"} gave: Rain in Oslo"#,
    r#"weather {"city":"Tromsø"} gave: Rain in Tromsø"#,
    "call: clock {}",
    "clock {} gave: Noon",
];

pub fn without_thoughts(call: &Call) -> Vec<String> {
    call.transcript()
        .into_iter()
        .filter(|line| !line.starts_with("thought: "))
        .collect()
}

/// Runs the tool that a call names.
pub fn result_of(call: &Value) -> Value {
    let content = call["arguments"]["city"]
        .as_str()
        .map_or("Noon".into(), |city| format!("Rain in {city}"));
    json!({"id": call["id"], "content": content})
}

impl Agent {
    pub fn new(dialect: Dialect, metadata: Value) -> Self {
        Self {
            dialect,
            metadata,
            messages: Vec::new(),
            task_id: Value::Null,
        }
    }

    /// With the forecaster's tools, for this model or combo.
    pub fn with_tools(dialect: Dialect, model: &str) -> Self {
        Self::new(dialect, json!({"model": model, "tools": tools()}))
    }

    pub async fn ask(&mut self, server: &Client, prompt: &str) -> Reply {
        let part = match self.dialect {
            Dialect::V1 => json!({"text": prompt}),
            Dialect::V03 => json!({"kind": "text", "text": prompt}),
            Dialect::OmniRoute => json!({"type": "text", "text": prompt}),
        };
        self.ask_with(server, json!([part])).await
    }

    /// Sends parts in the dialect's own form.
    pub async fn ask_with(&mut self, server: &Client, parts: Value) -> Reply {
        let answer = self.try_ask_with(server, parts).await;
        self.read(server, answer).await
    }

    pub async fn try_ask_with(&mut self, server: &Client, parts: Value) -> Answer {
        if self.dialect == Dialect::OmniRoute {
            self.messages.push(json!({"role": "user", "content": parts}));
            return self.send_conversation(server).await;
        }
        let mut message = json!({"messageId": uuid::Uuid::new_v4(), "parts": parts});
        let mut params = json!({});
        // The options go with the first message only: the task must remember them.
        if self.task_id.is_null() {
            params["metadata"] = self.metadata.clone();
        } else {
            message["taskId"] = self.task_id.clone();
        }
        let (method, role) = if self.dialect == Dialect::V1 {
            ("SendMessage", "ROLE_USER")
        } else {
            ("message/send", "user")
        };
        message["role"] = role.into();
        params["message"] = message;
        server.rpc(method, params).await
    }

    /// Runs the tools that `reply` calls, and sends their results.
    pub async fn answer(&mut self, server: &Client, reply: &Reply) -> Reply {
        assert!(!reply.calls.is_empty(), "no calls in {reply:?}");
        self.give(server, reply.calls.iter().map(result_of).collect()).await
    }

    pub async fn give(&mut self, server: &Client, results: Value) -> Reply {
        let answer = self.try_give(server, results).await;
        self.read(server, answer).await
    }

    pub async fn try_give(&mut self, server: &Client, results: Value) -> Answer {
        if self.dialect == Dialect::OmniRoute {
            for result in list(&results) {
                self.messages
                    .push(json!({"role": "tool", "tool_call_id": result["id"], "content": result["content"]}));
            }
            return self.send_conversation(server).await;
        }
        let mut part = json!({"data": {"tool_results": results}});
        if self.dialect == Dialect::V03 {
            part["kind"] = "data".into();
        }
        self.try_ask_with(server, json!([part])).await
    }

    /// The forecaster's whole loop, with its steps on these servers in turn.
    pub async fn run_loop(&mut self, servers: [&Client; 2]) -> Reply {
        let first = self.ask(servers[0], QUESTION).await;
        let second = self.answer(servers[1], &first).await;
        self.answer(servers[0], &second).await
    }

    async fn send_conversation(&self, server: &Client) -> Answer {
        server
            .rpc(
                "message/send",
                json!({"messages": self.messages, "metadata": self.metadata}),
            )
            .await
    }

    async fn read(&mut self, server: &Client, answer: Answer) -> Reply {
        if self.dialect == Dialect::OmniRoute {
            let reply = Reply::of_omniroute(server, answer).await;
            self.remember(&reply);
            return reply;
        }
        assert!(answer["result"].is_object(), "{answer:?}");
        let reply = Reply::of_task(answer["result"].get("task").unwrap_or(&answer["result"]));
        self.task_id = if reply.state == "input-required" {
            reply.id.as_str().into()
        } else {
            Value::Null
        };
        reply
    }

    fn remember(&mut self, reply: &Reply) {
        let mut message = json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
        for field in ["tool_calls", "reasoning_details"] {
            if let Some(value) = reply.metadata.get(field) {
                message[field] = value.clone();
            }
        }
        self.messages.push(message);
    }
}

impl Reply {
    /// Reads a task of A2A 1.0 or 0.3.
    pub fn of_task(task: &Value) -> Self {
        let state = text(&task["status"]["state"]).trim_start_matches("TASK_STATE_");
        let parts: Vec<_> = list(&task["artifacts"])
            .iter()
            .flat_map(|artifact| list(&artifact["parts"]))
            .collect();
        let status = &task["status"]["message"]["parts"];
        Self {
            id: text(&task["id"]).into(),
            state: state.to_lowercase().replace('_', "-"),
            text: parts.iter().map(|part| string(&part["text"])).collect(),
            data: parts.iter().filter_map(|part| part.get("data")).cloned().collect(),
            calls: list(&status[0]["data"]["tool_calls"]).into(),
            status: list(status).iter().map(|part| string(&part["text"])).collect(),
            metadata: task["metadata"].clone(),
        }
    }

    /// A task that failed comes as an error, so its text is fetched.
    pub async fn of_omniroute(server: &Client, answer: Answer) -> Self {
        let mut result = answer["result"].clone();
        if result.is_null() {
            let id = answer["error"]["data"]["taskId"]
                .as_str()
                .unwrap_or_else(|| panic!("no task: {answer:?}"));
            result = server.task(id).await;
            result["task"] = json!({"id": id, "state": result["state"]});
        }
        let contents = |kind: &str| -> Vec<&Value> {
            let artifacts = list(&result["artifacts"])
                .iter()
                .filter(|artifact| artifact["type"] == kind);
            artifacts.map(|artifact| &artifact["content"]).collect()
        };
        let data: Vec<Value> = contents("json")
            .into_iter()
            .map(|json| serde_json::from_str(text(json)).unwrap())
            .collect();
        Self {
            id: text(&result["task"]["id"]).into(),
            state: text(&result["task"]["state"]).into(),
            text: contents("text").into_iter().map(string).collect(),
            calls: data
                .iter()
                .flat_map(|data| list(&data["tool_calls"]))
                .cloned()
                .collect(),
            data,
            status: contents("error").into_iter().map(string).collect(),
            metadata: result["metadata"].clone(),
        }
    }

    #[track_caller]
    pub fn assert_completed(&self) {
        assert_eq!(self.state, "completed", "{self:?}");
    }

    /// Whether an adjustment begins with this option's name.
    pub fn has_adjusted(&self, option: &str) -> bool {
        list(&self.metadata["adjustments"])
            .iter()
            .any(|line| text(line).trim_start_matches('`').starts_with(option))
    }

    pub fn cost(&self) -> f64 {
        self.metadata["cost_envelope"]["actual"]
            .as_f64()
            .unwrap_or_else(|| panic!("no cost: {self:?}"))
    }
}

impl Client {
    /// One prompt in A2A 1.0, where a task that fails or is rejected is a result like any other.
    pub async fn prompt(&self, prompt: &str, metadata: Value) -> Reply {
        Agent::new(Dialect::V1, metadata).ask(self, prompt).await
    }

    /// "Hi" to this model or combo, in A2A 1.0.
    pub async fn greet(&self, model: &str) -> Reply {
        self.prompt("Hi", json!({"model": model})).await
    }

    /// A whole conversation in OmniRoute's dialect.
    pub async fn converse(&self, messages: &Value, metadata: Value) -> Reply {
        let answer = self
            .rpc("message/send", json!({"messages": messages, "metadata": metadata}))
            .await;
        Reply::of_omniroute(self, answer).await
    }
}
