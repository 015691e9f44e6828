//! `waypost teams`.

use http::Method;
use serde_json::Value;

use super::client::{Client, typed};
use super::failure::Failure;
use super::limits::{self, Limits, why_refused};
use super::lookup::team_id;
use super::print::table;
use crate::http::{TeamStatus, TeamView};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the teams with their spend (the default)
    List {
        /// List deleted teams too
        #[arg(long)]
        deleted: bool,
    },
    /// Show one team, by its name or id
    Show { team: String },
    /// Create a team; its limits hold for all its keys together
    #[command(mut_arg("period", |period| period.requires("budget")))]
    Create {
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Change a team's name or limits; what is not given stays as it is
    Update {
        team: String,
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        limits: Limits,
        /// A limit to lift; may be repeated
        #[arg(long, value_parser = ["budget", "session-budget", "rpm", "tpm", "combos"])]
        lift: Vec<String>,
    },
    /// Delete a team that has no live keys; its spend stays
    Delete { team: String },
}

pub(crate) async fn run(client: &Client, command: Option<Command>) -> Result<(), Failure> {
    match command.unwrap_or(Command::List { deleted: false }) {
        Command::List { deleted } => {
            let request = client.request(Method::GET, &["api", "teams"]);
            let list = client.json(request.query(&[("deleted", deleted)])).await?;
            let teams = typed(&list["teams"])?;
            client.show(&list, || team_table(teams))
        }
        Command::Show { team } => {
            let id = team_id(client, &team).await?;
            show_one(client, &client.get(&["api", "teams", &id]).await?)
        }
        Command::Create { name, limits } => {
            let mut body = limits.fields();
            body["name"] = name.into();
            show_one(client, &client.call(Method::POST, &["api", "teams"], body).await?)
        }
        Command::Update {
            team,
            name,
            limits,
            lift,
        } => {
            let mut body = limits.fields();
            if let Some(name) = name {
                body["name"] = name.into();
            }
            limits::lift(&mut body, &lift)?;
            let id = team_id(client, &team).await?;
            show_one(client, &client.call(Method::PATCH, &["api", "teams", &id], body).await?)
        }
        Command::Delete { team } => {
            let id = team_id(client, &team).await?;
            client.show(&client.delete(&["api", "teams", &id]).await?, || {
                format!("Deleted {id}")
            })
        }
    }
}

fn show_one(client: &Client, answer: &Value) -> Result<(), Failure> {
    let team = typed(answer)?;
    client.show(answer, || team_table(vec![team]))
}

fn team_table(teams: Vec<TeamView>) -> String {
    let heads = [
        "ID", "NAME", "SPENT", "BUDGET", "SESSION", "RPM", "TPM", "COMBOS", "HELD", "KEYS", "STATUS",
    ];
    table(heads, teams.into_iter().map(row))
}

fn row(team: TeamView) -> [String; 11] {
    let status = match team.status {
        TeamStatus::Deleted => "deleted",
        TeamStatus::Active => why_refused(&team.limits, &team.balance).unwrap_or("active"),
    };
    let [spent, budget, session, rpm, tpm, combos, held] = limits::cells(team.limits, &team.balance);
    [
        team.id,
        team.name,
        spent,
        budget,
        session,
        rpm,
        tpm,
        combos,
        held,
        team.keys.to_string(),
        status.into(),
    ]
}
