//! Keys as a table, each with what keeps it from working.

use super::client::{Client, typed};
use super::failure::Failure;
use super::limits::{self, why_refused};
use super::print::{self, table};
use crate::http::{KeyStatus, KeyView, TeamView};
use crate::money::Usd;

pub(super) fn key_table(keys: Vec<KeyView>, teams: &[TeamView]) -> String {
    if keys
        .iter()
        .any(|key| key.limits.budget.is_none() && key.balance.spent_usd > Usd::ZERO)
    {
        print::note("For a key with no budget, SPENT covers the last 400 days.");
    }
    let heads = [
        "ID",
        "NAME",
        "SPENT",
        "BUDGET",
        "SESSION",
        "RPM",
        "TPM",
        "COMBOS",
        "HELD",
        "TEAM",
        "STATUS",
        "LAST REFUSED",
    ];
    table(heads, keys.into_iter().map(|key| row(key, teams)))
}

/// The teams that the table of `keys` needs, if the caller may list them.
pub(super) async fn teams_of(client: &Client, keys: &[KeyView]) -> Result<Vec<TeamView>, Failure> {
    if client.wants_json || keys.iter().all(|key| key.team.is_none()) {
        return Ok(Vec::new());
    }
    match client.get(&["api", "teams"]).await {
        Ok(list) => typed(&list["teams"]),
        Err(failure) if failure.is_key_refused() => Ok(Vec::new()),
        Err(failure) => Err(failure),
    }
}

fn status(key: &KeyView, teams: &[TeamView]) -> String {
    match key.status {
        KeyStatus::Revoked => return "revoked".into(),
        KeyStatus::Blocked => return "blocked".into(),
        KeyStatus::Expired => return "expired".into(),
        KeyStatus::Active => {}
    }
    if let Some(reason) = why_refused(&key.limits, &key.balance) {
        return reason.into();
    }
    let team = teams.iter().find(|team| Some(&team.id) == key.team.as_ref());
    if let Some(reason) = team.and_then(|team| why_refused(&team.limits, &team.balance)) {
        return format!("team: {reason}");
    }
    match &key.expires_at {
        Some(expiry) => format!("until {expiry}"),
        None => "active".into(),
    }
}

fn row(key: KeyView, teams: &[TeamView]) -> [String; 12] {
    let status = status(&key, teams);
    let refused = key
        .last_refusal
        .map(|refusal| format!("{} at {}", refusal.cause, refusal.at));
    let [spent, budget, session, rpm, tpm, combos, held] = limits::cells(key.limits, &key.balance);
    [
        key.id,
        key.name,
        spent,
        budget,
        session,
        rpm,
        tpm,
        combos,
        held,
        key.team_name.unwrap_or("-".into()),
        status,
        refused.unwrap_or("-".into()),
    ]
}
