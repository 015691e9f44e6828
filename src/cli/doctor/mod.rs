//! `waypost doctor`: tests a deployment from outside, as its callers meet it.

mod doors;

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::ask;
use super::client::{Client, typed};
use super::failure::Failure;
use super::print::cell;
use super::providers::{self, Trial};
use crate::http::SettingsView;

/// An answer that took the server less than this cannot show whether it was held back.
const SHORTEST_TELLING_MS: u64 = 40;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    level: Level,
    detail: String,
}

struct Findings {
    all: Vec<Finding>,
    /// Whether each is printed as it is found.
    prints: bool,
}

pub(crate) async fn run(client: &Client) -> Result<(), Failure> {
    let mut found = Findings { all: Vec::new(), prints: !client.wants_json };
    found.card(client, &client.get(&[".well-known", "agent-card.json"]).await?);
    let (is_known, is_operator) = found.access(client).await?;
    let is_on = client.get(&["api", "a2a", "status"]).await?["enabled"] == true;
    if is_operator {
        found.settings(&typed(&client.get(&["api", "settings"]).await?)?);
    }
    if !is_on {
        found.add("switch", Level::Fail, "A2A is off. Run `waypost enable`.");
    } else if is_known {
        found.mcp(client).await?;
        found.model_doors(client).await?;
        let trials = found.providers(client, is_operator).await?;
        found.streaming(&trials);
    }
    if client.wants_json {
        client.show(&json!({"findings": found.all}), String::new)?;
    }
    match found.all.iter().filter(|finding| finding.level == Level::Fail).count() {
        0 => Ok(()),
        failed => Err(Failure::other(format!("{failed} of {} checks failed", found.all.len()))),
    }
}

impl Findings {
    fn add(&mut self, check: &str, level: Level, detail: impl Into<String>) {
        let detail = detail.into();
        if self.prints {
            super::print::line(&format!("{:<5} {check}: {detail}", ["ok", "warn", "FAIL"][level as usize]));
        }
        self.all.push(Finding { check: check.into(), level, detail });
    }

    /// The card's URL is compared and never called: the key must not go wherever a card points.
    fn card(&mut self, client: &Client, card: &Value) {
        let same_machine = |url: &str| url.trim_end_matches('/').replace("//localhost", "//127.0.0.1");
        let base = client.url.as_str().trim_end_matches('/');
        let given = cell(&card["url"]);
        if same_machine(&given) == same_machine(&format!("{base}/a2a")) {
            self.add("card", Level::Ok, format!("it sends clients to {given}"));
        } else {
            self.add("card", Level::Fail, format!("it sends clients to {given}, not here. Set WAYPOST_PUBLIC_URL to {base}, or run doctor at that URL."));
        }
    }

    /// Returns whether the key is let in, and whether as the operator.
    async fn access(&mut self, client: &Client) -> Result<(bool, bool), Failure> {
        let path = ["api", "auth", "status"];
        let mine = client.get(&path).await?;
        let nobodys = client.without_key().get(&path).await?;
        let is_known = mine["authenticated"] == true || mine["open"] == true;
        let is_operator = mine["operator"] == true;
        match (is_known, is_operator) {
            (false, _) => self.add("key", Level::Fail, "it is missing or refused. Set OMNIROUTE_KEY to the admin key."),
            (true, false) => self.add(
                "key",
                Level::Warn,
                "it is not the admin key, so the settings and single providers are not checked.",
            ),
            (true, true) => self.add("key", Level::Ok, "it has the operator's rights"),
        }
        match nobodys["open"] == true {
            false => self.add("access", Level::Ok, "a call with no key is refused"),
            true if client.url.host_str().is_some_and(crate::net::is_loopback_name) => {
                self.add("access", Level::Ok, "open, on this machine")
            }
            true => self.add("access", Level::Warn, "anyone can spend here with no key. Remove REQUIRE_API_KEY=false."),
        }
        Ok((is_known, is_operator))
    }

    fn settings(&mut self, settings: &SettingsView) {
        if settings.a2a_enabled != settings.deployed_enabled {
            let fix = "PATCH /api/settings {\"a2aEnabled\":null} removes it";
            self.add(
                "settings",
                Level::Warn,
                format!("a stored switch overrides the deployed WAYPOST_ENABLED={}; {fix}.", settings.deployed_enabled),
            );
        }
        match &settings.config_fault {
            Some(fault) => self.add(
                "config",
                Level::Fail,
                format!("the stored one is not in use ({fault}). Push a sound one, or run `waypost config reset`."),
            ),
            None if settings.config_stored => self.add(
                "config",
                Level::Warn,
                "a stored one overrides the deployed file; `waypost config reset` removes it.",
            ),
            None => self.add("config", Level::Ok, "the deployed one is in force"),
        }
    }

    async fn providers(&mut self, client: &Client, is_operator: bool) -> Result<Vec<Trial>, Failure> {
        let listed = if is_operator { providers::list(client).await? } else { Vec::new() };
        let mut targets: Vec<_> = listed
            .into_iter()
            .filter_map(|status| Some((status.provider, status.targets.into_iter().next()?)))
            .collect();
        if targets.is_empty() {
            targets.push(("auto".into(), "auto".into()));
        }
        let mut trials = Vec::new();
        for (id, target) in targets {
            let check = format!("provider {id}");
            match providers::try_target(client, &target)
                .await
                .and_then(|trial| ask::outcome(&trial.last_frame).map(|()| trial))
            {
                Ok(trial) => {
                    self.add(
                        &check,
                        Level::Ok,
                        format!("it answers {}", ask::receipt(&trial.last_frame["metadata"]).unwrap_or_default()),
                    );
                    trials.push(trial);
                }
                Err(failure) if failure.message.contains("key") && id != "auto" => {
                    let fix = format!("Store a good key with `waypost providers add {id}`.");
                    self.add(&check, Level::Fail, failure.advise(fix).message);
                }
                Err(failure) => self.add(&check, Level::Fail, failure.message),
            }
        }
        Ok(trials)
    }

    /// The first frame leaves before the provider is called, so it must lead the last by about the server's own time.
    fn streaming(&mut self, trials: &[Trial]) {
        let timed = trials.iter().filter_map(|trial| {
            let (_, rest) = trial.last_frame["metadata"]["routing_explanation"].as_str()?.split_once("(latency: ")?;
            Some((rest.split_once("ms")?.0.parse::<u64>().ok()?, trial.waits))
        });
        match timed.max().filter(|(served, _)| *served >= SHORTEST_TELLING_MS) {
            None => self.add("streaming", Level::Warn, "not checked, as no answer took long enough to tell."),
            Some((served, (first, spread))) if spread >= Duration::from_millis(served / 4) => {
                self.add(
                    "streaming",
                    Level::Ok,
                    format!(
                        "the first frame came after {} ms, {} ms before the last",
                        first.as_millis(),
                        spread.as_millis()
                    ),
                );
            }
            Some(_) => {
                let fix = "Turn off buffering in any proxy or CDN in front; on API Gateway use a REST API with ResponseTransferMode RESPONSE_STREAM.";
                self.add(
                    "streaming",
                    Level::Fail,
                    format!("all frames arrived at once, so something buffers them. {fix}"),
                );
            }
        }
    }
}
