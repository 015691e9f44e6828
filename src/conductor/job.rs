//! A job for the hub, from a caller's message.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CLI_PREFIX, SKILL};
use crate::json;
use crate::task::{Submission, TaskError};

/// The caller's `metadata.conductor`, with the prompt.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub(crate) struct Job {
    repo: Repo,
    mode: Option<String>,
    pub cli: Option<String>,
    model: Option<String>,
    #[serde(skip)]
    prompt: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repo {
    url: String,
    base_ref: Option<String>,
}

impl Job {
    pub(crate) fn read(submission: &Submission) -> Result<Self, TaskError> {
        let invalid = |message: &str| Err(TaskError::Invalid(message.into()));
        let profile = submission.skill.strip_prefix(CLI_PREFIX);
        if submission.skill != SKILL && profile.is_none() {
            return invalid(
                "Only `conductor` and `conductor-cli-<profile>` can be delegated; send other skills to /a2a",
            );
        }
        let mut job = match submission.input.metadata.get(SKILL) {
            Some(value) => json::parse("metadata.conductor", value)?,
            None => Self::default(),
        };
        job.prompt = submission.input.last_text();
        job.cli = profile.map(str::to_owned).or(job.cli);
        if job.repo.url.trim().is_empty() {
            return invalid("metadata.conductor.repo.url is required");
        }
        if job.prompt.trim().is_empty() {
            return invalid("The last user message is the job's prompt, and may not be empty");
        }
        Ok(job)
    }

    pub(super) fn mode(&self) -> &str {
        self.mode.as_deref().unwrap_or("solo")
    }

    /// As the hub takes it.
    pub(super) fn body(&self) -> Value {
        let mut body = json!({
            "repo": {"url": self.repo.url, "base_ref": self.repo.base_ref.as_deref().unwrap_or("main")},
            "spec": {"prompt": self.prompt},
            "mode": self.mode(),
        });
        for (name, value) in [("cli", &self.cli), ("model", &self.model)] {
            if value.is_some() {
                body["requirements"][name] = json!(value);
            }
        }
        body
    }
}
