//! A request as the model would read it, in the same words whichever wire carried it.

use std::collections::HashMap;

use serde_json::Value;

use super::provider::Call;
use super::rules::{list, string};
use super::wires::Wire;

#[derive(Default)]
struct Transcript {
    lines: Vec<String>,
    /// Each call's name and arguments, by its id.
    calls: HashMap<String, String>,
}

impl Call {
    /// One line for each block: `user: Hi`, `user: <image/png>`, `thought: …`, `call: f {"a":1}` or `f {"a":1} gave: …`.
    /// A result names the call that the provider would pair it with.
    pub fn transcript(&self) -> Vec<String> {
        let mut transcript = Transcript::default();
        match self.wire {
            Wire::OpenAi if self.is_responses() => transcript.read_responses(&self.body),
            Wire::OpenAi => transcript.read_openai(&self.body),
            Wire::Anthropic => transcript.read_anthropic(&self.body),
            Wire::Gemini => transcript.read_gemini(&self.body),
            Wire::Bedrock => transcript.read_bedrock(&self.body),
        }
        transcript.lines
    }

    /// How many tool results the request holds.
    pub fn results(&self) -> usize {
        self.transcript()
            .iter()
            .filter(|line| line.contains("} gave: "))
            .count()
    }
}

impl Transcript {
    fn say(&mut self, speaker: &str, text: &str) {
        if !text.is_empty() {
            self.lines.push(format!("{speaker}: {text}"));
        }
    }

    fn show(&mut self, speaker: &str, media_type: &str) {
        self.say(speaker, &format!("<{media_type}>"));
    }

    fn call(&mut self, id: &str, name: &Value, arguments: &Value) {
        let call = format!("{} {arguments}", string(name));
        self.say("call", &call);
        self.calls.insert(id.into(), call);
    }

    fn answerer(&self, id: &str) -> String {
        format!("{} gave", self.calls[id])
    }

    fn read_openai(&mut self, body: &Value) {
        for message in list(&body["messages"]) {
            let speaker = match string(&message["role"]) {
                "tool" => self.answerer(string(&message["tool_call_id"])),
                "developer" => "system".into(),
                role => role.into(),
            };
            self.say("thought", string(&message["reasoning_content"]).trim());
            self.say(&speaker, string(&message["content"]));
            for part in list(&message["content"]) {
                self.say(&speaker, string(&part["text"]));
                if let Some(url) = part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str()) {
                    self.show(&speaker, url.trim_start_matches("data:").split(';').next().unwrap());
                }
            }
            for call in list(&message["tool_calls"]) {
                let arguments = serde_json::from_str(string(&call["function"]["arguments"])).unwrap();
                self.call(string(&call["id"]), &call["function"]["name"], &arguments);
            }
        }
    }

    fn read_responses(&mut self, body: &Value) {
        for item in list(&body["input"]) {
            match string(&item["type"]) {
                "reasoning" => self.say("thought", item["summary"][0]["text"].as_str().unwrap_or("<redacted>")),
                "function_call" => {
                    let arguments = serde_json::from_str(string(&item["arguments"])).unwrap();
                    self.call(string(&item["call_id"]), &item["name"], &arguments);
                }
                "function_call_output" => {
                    self.read_responses_parts(&self.answerer(string(&item["call_id"])), &item["output"]);
                }
                _ => self.read_responses_parts(string(&item["role"]), &item["content"]),
            }
        }
    }

    fn read_responses_parts(&mut self, speaker: &str, parts: &Value) {
        self.say(speaker, string(parts));
        for part in list(parts) {
            self.say(speaker, string(&part["text"]));
            if let Some(url) = ["image_url", "file_data", "file_url"]
                .iter()
                .find_map(|name| part[name].as_str())
            {
                self.show(speaker, url.trim_start_matches("data:").split(';').next().unwrap());
            }
        }
    }

    fn read_anthropic(&mut self, body: &Value) {
        self.read_anthropic_content("system", &body["system"]);
        for message in list(&body["messages"]) {
            self.read_anthropic_content(string(&message["role"]), &message["content"]);
        }
    }

    fn read_anthropic_content(&mut self, speaker: &str, content: &Value) {
        self.say(speaker, string(content));
        for block in list(content) {
            let source = &block["source"];
            match string(&block["type"]) {
                "text" => self.say(speaker, string(&block["text"])),
                "thinking" => self.say("thought", string(&block["thinking"])),
                "redacted_thinking" => self.show("thought", "redacted"),
                "tool_use" => self.call(string(&block["id"]), &block["name"], &block["input"]),
                "tool_result" => {
                    self.read_anthropic_content(&self.answerer(string(&block["tool_use_id"])), &block["content"]);
                }
                _ => self.show(speaker, string(source.get("media_type").unwrap_or(&source["url"]))),
            }
        }
    }

    fn read_gemini(&mut self, body: &Value) {
        self.read_gemini_parts("system", &body["systemInstruction"]["parts"]);
        for content in list(&body["contents"]) {
            self.read_gemini_parts(
                if content["role"] == "model" {
                    "assistant"
                } else {
                    "user"
                },
                &content["parts"],
            );
        }
    }

    /// Gemini pairs results with calls by their order.
    fn read_gemini_parts(&mut self, speaker: &str, parts: &Value) {
        let mut position = 0;
        for part in list(parts) {
            self.say(
                if part["thought"] == true { "thought" } else { speaker },
                string(&part["text"]),
            );
            if let Some(data) = part.get("inlineData") {
                self.show(speaker, string(&data["mimeType"]));
            } else if let Some(file) = part.get("fileData") {
                self.show(speaker, string(&file["fileUri"]));
            } else if let Some(call) = part.get("functionCall") {
                self.call(&position.to_string(), &call["name"], &call["args"]);
                position += 1;
            } else if let Some(result) = part.get("functionResponse") {
                let answerer = self.answerer(&position.to_string());
                let response = &result["response"];
                let inner = ["output", "error", "result", "content"]
                    .iter()
                    .find_map(|name| response.get(name));
                let value = inner.unwrap_or(response);
                self.say(
                    &answerer,
                    &value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                );
                self.read_gemini_parts(&answerer, &result["parts"]);
                position += 1;
            }
        }
    }

    fn read_bedrock(&mut self, body: &Value) {
        self.read_bedrock_blocks("system", &body["system"]);
        for message in list(&body["messages"]) {
            self.read_bedrock_blocks(string(&message["role"]), &message["content"]);
        }
    }

    fn read_bedrock_blocks(&mut self, speaker: &str, blocks: &Value) {
        for (kind, value) in list(blocks).iter().flat_map(|block| block.as_object().unwrap()) {
            match kind.as_str() {
                "text" => self.say(speaker, string(value)),
                "json" => self.say(speaker, &value.to_string()),
                "image" => self.show(speaker, &format!("image/{}", string(&value["format"]))),
                "document" => self.show(speaker, &format!("application/{}", string(&value["format"]))),
                "reasoningContent" => self.say(
                    "thought",
                    value["reasoningText"]["text"].as_str().unwrap_or("<redacted>"),
                ),
                "toolUse" => self.call(string(&value["toolUseId"]), &value["name"], &value["input"]),
                "toolResult" => {
                    self.read_bedrock_blocks(&self.answerer(string(&value["toolUseId"])), &value["content"])
                }
                _ => {}
            }
        }
    }
}
