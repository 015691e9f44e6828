//! `waypost tasks`.

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::Client;
use super::failure::Failure;
use super::print::{cell, table};

// Its filters are named as in the route's query.
#[derive(clap::Args, Serialize)]
pub(crate) struct Args {
    #[command(subcommand)]
    #[serde(skip)]
    command: Option<Command>,
    #[arg(long, value_parser = ["submitted", "working", "completed", "failed", "cancelled"])]
    state: Option<String>,
    #[arg(long)]
    skill: Option<String>,
    #[arg(long, default_value_t = 20)]
    limit: u32,
    #[arg(long, default_value_t = 0)]
    offset: u32,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show a task's timeline and answer
    Show { id: String },
    /// Cancel a task
    Cancel { id: String },
}

pub(crate) async fn run(client: &Client, args: Args) -> Result<(), Failure> {
    match &args.command {
        Some(Command::Show { id }) => {
            let found = client.get(&["api", "a2a", "tasks", id]).await?;
            client.show(&found, || describe(&found["task"]))
        }
        Some(Command::Cancel { id }) => {
            let answer = client
                .call(Method::POST, &["api", "a2a", "tasks", id, "cancel"], json!({}))
                .await?;
            client.show(&answer, || format!("Cancelled {id}"))
        }
        None => {
            let page = client
                .json(client.request(Method::GET, &["api", "a2a", "tasks"]).query(&args))
                .await?;
            let columns = [
                "/id",
                "/state",
                "/skill",
                "/metadata/model",
                "/metadata/cost_envelope/actual",
                "/createdAt",
            ];
            let rows: Vec<_> = items(&page["tasks"])
                .map(|task| columns.map(|column| cell(task.pointer(column).unwrap_or(&Value::Null))))
                .collect();
            let count = format!("{} of {} tasks", rows.len(), page["total"]);
            client.show(&page, || {
                format!(
                    "{}\n{count}",
                    table(["ID", "STATE", "SKILL", "MODEL", "USD", "CREATED"], rows)
                )
            })
        }
    }
}

fn describe(task: &Value) -> String {
    let events = items(&task["events"]).map(|event| ["timestamp", "state", "message"].map(|field| cell(&event[field])));
    let mut sections = vec![table(["TIME", "STATE", "MESSAGE"], events)];
    sections.extend(
        items(&task["artifacts"])
            .filter_map(|artifact| artifact["content"].as_str())
            .map(String::from),
    );
    sections.extend(task["metadata"]["routing_explanation"].as_str().map(String::from));
    sections.join("\n\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
