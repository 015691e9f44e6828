//! `waypost tasks`.

use http::Method;
use serde_json::{Value, json};

use super::client::Client;
use super::failure::Failure;
use super::print::{cell, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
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
    match args.command {
        Some(Command::Show { id }) => {
            let found = client.get(&["api", "a2a", "tasks", &id]).await?;
            client.show(&found, || describe(&found["task"]))
        }
        Some(Command::Cancel { id }) => client
            .show(&client.call(Method::POST, &["api", "a2a", "tasks", &id, "cancel"], json!({})).await?, || {
                format!("Cancelled {id}")
            }),
        None => {
            let request = client
                .request(Method::GET, &["api", "a2a", "tasks"])
                .query(&[("state", args.state), ("skill", args.skill)]);
            let page = client.json(request.query(&[("limit", args.limit), ("offset", args.offset)])).await?;
            let columns =
                ["/id", "/state", "/skill", "/metadata/model", "/metadata/cost_envelope/actual", "/createdAt"];
            let rows: Vec<_> = items(&page["tasks"])
                .map(|task| columns.map(|column| cell(task.pointer(column).unwrap_or(&Value::Null))))
                .collect();
            let count = format!("{} of {} tasks", rows.len(), page["total"]);
            client.show(&page, || {
                format!("{}\n{count}", table(["ID", "STATE", "SKILL", "MODEL", "USD", "CREATED"], rows))
            })
        }
    }
}

fn describe(task: &Value) -> String {
    let events = items(&task["events"]).map(|event| ["timestamp", "state", "message"].map(|field| cell(&event[field])));
    let texts = items(&task["artifacts"])
        .map(|artifact| &artifact["content"])
        .chain([&task["metadata"]["routing_explanation"]]);
    let sections = [table(["TIME", "STATE", "MESSAGE"], events)]
        .into_iter()
        .chain(texts.filter_map(Value::as_str).map(str::to_owned));
    sections.collect::<Vec<_>>().join("\n\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
