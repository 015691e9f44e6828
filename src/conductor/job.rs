//! A job for the hub, from a caller's message.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{CLI_PREFIX, SKILL};
use crate::json;
use crate::task::{Submission, TaskError};

#[skip_serializing_none]
#[derive(Serialize)]
pub(crate) struct Job {
    repo: Repo,
    spec: Spec,
    pub mode: String,
    requirements: Option<Requirements>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Repo {
    url: String,
    base_ref: Option<String>,
}

#[derive(Serialize)]
struct Spec {
    prompt: String,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Requirements {
    cli: Option<String>,
    model: Option<String>,
}

/// The caller's `metadata.conductor`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JobOptions {
    repo: Repo,
    mode: Option<String>,
    cli: Option<String>,
    model: Option<String>,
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
        let options: JobOptions = match submission.input.metadata.get(SKILL) {
            Some(value) => json::parse("metadata.conductor", value)?,
            None => JobOptions::default(),
        };
        let prompt = submission.input.last_text();
        if options.repo.url.trim().is_empty() {
            return invalid("metadata.conductor.repo.url is required");
        }
        if prompt.trim().is_empty() {
            return invalid("The last user message is the job's prompt, and may not be empty");
        }
        let cli = profile.map(str::to_owned).or(options.cli);
        let model = options.model;
        Ok(Self {
            repo: Repo { base_ref: options.repo.base_ref.or_else(|| Some("main".into())), ..options.repo },
            spec: Spec { prompt },
            mode: options.mode.unwrap_or_else(|| "solo".into()),
            requirements: (cli.is_some() || model.is_some()).then_some(Requirements { cli, model }),
        })
    }

    pub(crate) fn cli(&self) -> Option<&str> {
        self.requirements.as_ref()?.cli.as_deref()
    }
}
