//! What must hold after a fault run.

use std::collections::{BTreeMap, HashMap};

use futures_util::{StreamExt, stream};

use super::load::{Witness, number_in};
use super::{Run, words};
use crate::support::*;

/// Picodollars: a finished answer, which is also the most that any attempt is charged.
const ANSWER: u128 = 2_000_000_000;

#[derive(Default)]
pub struct Verdict {
    pub faults: Vec<String>,
    pub endings: BTreeMap<String, u64>,
}

pub async fn check(run: &Run, witnesses: &[Witness]) -> Verdict {
    let server = run.world.start().await;
    let (admin, mut verdict) = (server.admin(), Verdict::default());
    let keys = async || admin.get("/api/keys").await["keys"].clone();
    until("no task runs", async || admin.get("/api/a2a/tasks?state=working&limit=1").await["total"] == 0).await;
    until("no hold is left", async || items(&keys().await).iter().all(|key| key["held_usd"] == 0.0)).await;

    let seen = stream::iter(witnesses.iter().filter_map(|witness| Some((witness, witness.id.as_ref()?))));
    let tasks: Vec<_> = seen
        .map(async |(witness, id)| (witness, settled(&run.client(0, witness.key), id).await))
        .buffer_unordered(8)
        .collect()
        .await;
    let mut reported = HashMap::new();
    for (witness, task) in &tasks {
        verdict.faults.extend(
            check_task(witness, task).into_iter().map(|fault| format!("task {}: {fault}: {task}", witness.task)),
        );
        *verdict.endings.entry(task["state"].as_str().unwrap_or("lost").into()).or_default() += 1;
        reported.extend(task.pointer("/metadata/cost_envelope/actual").map(|cost| (witness.task, picos(cost))));
    }
    verdict.faults.extend(witnesses.iter().flat_map(|witness| witness.leaks.clone()));

    let (mut calls, usage, keys) = (HashMap::<u64, u128>::new(), admin.get("/api/usage").await, keys().await);
    run.world
        .provider
        .calls()
        .iter()
        .for_each(|call| *calls.entry(number_in(&call.body["messages"][0]["content"])).or_default() += 1);
    for (n, (_, id, budget)) in run.keys.iter().enumerate() {
        let own = || witnesses.iter().filter(|witness| witness.key == n).map(|witness| witness.task);
        let rows = items(&usage["rows"]).iter().filter(|row| row["key"] == *id && row["target"] != "unsettled/hold");
        let charged: u128 = rows.map(|row| picos(&row["cost_usd"])).sum();
        // A task whose runner died has no report, and may have been charged for each of its calls once.
        let owed: u128 =
            own().map(|task| reported.get(&task).copied().unwrap_or(calls.get(&task).unwrap_or(&0) * ANSWER)).sum();
        if charged > owed {
            verdict.faults.push(format!("key {n} was charged {charged} for {owed}"));
        }
        let spent = picos(&items(&keys).iter().find(|key| key["id"] == *id).unwrap()["spent_usd"]);
        let known: u128 = own().filter_map(|task| reported.get(&task)).sum();
        if budget.is_some_and(|budget| spent > budget || known > spent) {
            verdict
                .faults
                .push(format!("key {n} has a budget of {budget:?}, a balance of {spent}, and tasks that cost {known}"));
        }
    }
    verdict
}

/// The task once it has ended. One whose job died with its process waits five minutes to fail, so it is cancelled.
async fn settled(owner: &Client, id: &str) -> Value {
    let path = format!("/api/a2a/tasks/{id}");
    let mut task = owner.get(&path).await.body["task"].take();
    if task["state"] == "submitted" {
        owner.post(&format!("{path}/cancel"), json!({})).await;
        task = owner.get(&path).await.body["task"].take();
    }
    task
}

fn check_task(witness: &Witness, task: &Value) -> Vec<String> {
    let Some(events) = task["events"].as_array() else {
        return vec!["it cannot be read".into()];
    };
    let mut faults = Vec::new();
    if events.iter().filter(|event| event["state"] != "submitted" && event["state"] != "working").count() != 1 {
        faults.push("it has not ended exactly once".into());
    }
    let sent = words(witness.task, task["metadata"]["model"].as_str().unwrap_or_default()).concat();
    if task["state"] == "completed" && task["artifacts"][0]["content"] != sent {
        faults.push("its stored text is not the provider's".into());
    }
    for (state, text) in &witness.endings {
        if task["state"] != *state {
            faults.push(format!("it was seen to end {state}"));
        } else if *state == "completed" && *text != sent {
            faults.push(format!("a caller got `{text}`"));
        }
    }
    faults
}
