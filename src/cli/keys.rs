//! `waypost keys`.

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, typed};
use super::failure::Failure;
use super::key_table::{key_table, teams_of};
use super::limits::{self, Limits};
use super::lookup::{all_keys, key_id, optional_team_id, team_id, warn_of_namesake};
use super::print::{self, cell};
use crate::http::KeyView;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the keys with their spend (the default)
    List(Filters),
    /// Show one key, with its money and its last refusal
    Show { key: String },
    /// Issue a key and print its secret, once
    #[command(mut_arg("period", |period| period.requires("budget")))]
    Create {
        name: String,
        /// The key that it is to be a subkey of [default: yours, unless you are the operator]
        #[arg(long, value_name = "KEY")]
        parent: Option<String>,
        #[command(flatten)]
        options: KeyOptions,
    },
    /// Change a key's name, team or limits; what is not given stays as it is
    Update {
        key: String,
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        options: KeyOptions,
        /// A limit to lift, or `team` to leave its team; may be repeated
        #[arg(long, value_parser = ["budget", "session-budget", "rpm", "tpm", "combos", "expires", "team"])]
        lift: Vec<String>,
    },
    /// Give a key a new secret
    Rotate {
        key: String,
        /// How long the old secret keeps working; 0 stops every old one now
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        overlap: u32,
    },
    /// Stop the secrets that were rotated out, and keep the present one
    StopOld { key: String },
    /// Revoke a key, and all its subkeys
    Revoke { key: String },
}

#[derive(Default, clap::Args)]
pub(crate) struct Filters {
    /// List revoked keys too
    #[arg(long)]
    revoked: bool,
    /// Only the keys of this team
    #[arg(long)]
    team: Option<String>,
    /// List the subkeys that this key issued
    #[arg(long, value_name = "KEY")]
    parent: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct KeyOptions {
    #[command(flatten)]
    limits: Limits,
    /// The team that it is in, by name or id
    #[arg(long)]
    team: Option<String>,
    /// Whether it may issue keys of its own
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    subkeys: Option<bool>,
    /// Whether it may delegate to Conductor
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    conductor: Option<bool>,
    /// When it stops working: a time, or its last day of UTC, such as 2030-01-31
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
}

pub(crate) async fn run(client: &Client, command: Option<Command>) -> Result<(), Failure> {
    match command.unwrap_or(Command::List(Filters::default())) {
        Command::List(filters) => list(client, filters).await,
        Command::Show { key } => {
            let id = key_id(client, &key).await?;
            show_one(client, &client.get(&["api", "keys", &id]).await?).await
        }
        Command::Create { name, parent, options } => {
            let mut body = options.fields(client).await?;
            body["name"] = json!(name);
            if let Some(parent) = parent {
                body["parent"] = key_id(client, &parent).await?.into();
            }
            let created = client.call(Method::POST, &["api", "keys"], body).await?;
            show_secret(client, &created)?;
            warn_of_namesake(client, &created, &name).await;
            Ok(())
        }
        Command::Update {
            key,
            name,
            options,
            lift,
        } => {
            let mut body = options.fields(client).await?;
            if let Some(name) = &name {
                body["name"] = json!(name);
            }
            limits::lift(&mut body, &lift)?;
            let id = key_id(client, &key).await?;
            let updated = client.call(Method::PATCH, &["api", "keys", &id], body).await?;
            if let Some(name) = &name {
                warn_of_namesake(client, &updated, name).await;
            }
            show_one(client, &updated).await
        }
        Command::Rotate { key, overlap } => {
            let id = key_id(client, &key).await?;
            let body = json!({"overlap_seconds": overlap});
            let rotated = client.call(Method::POST, &["api", "keys", &id, "rotate"], body).await?;
            show_secret(client, &rotated)
        }
        Command::StopOld { key } => {
            let id = key_id(client, &key).await?;
            show_one(client, &client.delete(&["api", "keys", &id, "old-secrets"]).await?).await
        }
        Command::Revoke { key } => {
            let id = key_id(client, &key).await?;
            client.show(&client.delete(&["api", "keys", &id]).await?, || format!("Revoked {id}"))
        }
    }
}

impl KeyOptions {
    async fn fields(self, client: &Client) -> Result<Value, Failure> {
        let mut body = self.limits.fields();
        if let Some(team) = self.team {
            body["team"] = team_id(client, &team).await?.into();
        }
        if let Some(subkeys) = self.subkeys {
            body["subkeys"] = subkeys.into();
        }
        if let Some(conductor) = self.conductor {
            body["conductor"] = conductor.into();
        }
        if let Some(expires) = self.expires {
            body["expires_at"] = expires.into();
        }
        Ok(body)
    }
}

async fn list(client: &Client, filters: Filters) -> Result<(), Failure> {
    let team = optional_team_id(client, filters.team).await?;
    let parent = match filters.parent {
        Some(parent) => Some(key_id(client, &parent).await?),
        None => None,
    };
    let query = [
        ("revoked", filters.revoked.then_some("true")),
        ("team", team.as_deref()),
        ("parent", parent.as_deref()),
    ];
    let list = json!({"keys": all_keys(client, &query).await?});

    let keys: Vec<KeyView> = typed(&list["keys"])?;
    let teams = teams_of(client, &keys).await?;
    client.show(&list, || key_table(keys, &teams))
}

async fn show_one(client: &Client, answer: &Value) -> Result<(), Failure> {
    let key: KeyView = typed(answer)?;
    let mut notes = String::new();
    if let Some(parent) = &key.parent {
        notes += &format!("\nIt is a subkey of {parent}, whose limits hold for it too.");
    }
    if key.subkeys {
        notes += &format!("\nIt may issue keys; see `waypost keys list --parent {}`.", key.id);
    }
    for until in &key.old_secrets_until {
        notes += &format!("\nAn old secret works until {until}.");
    }
    if let Some(refusal) = &key.last_refusal {
        notes += &format!(
            "\nLast refused at {}: {}",
            refusal.at,
            refusal.message.as_ref().unwrap_or(&refusal.cause)
        );
    }
    let keys = vec![key];
    let teams = teams_of(client, &keys).await?;
    client.show(answer, || key_table(keys, &teams) + &notes)
}

/// The secret alone goes to standard output, so that `$(…)` takes it.
fn show_secret(client: &Client, answer: &Value) -> Result<(), Failure> {
    client.show(answer, || {
        for until in answer["old_secrets_until"].as_array().into_iter().flatten() {
            print::note(&format!(
                "An old secret works until {}; `waypost keys stop-old` ends it.",
                cell(until)
            ));
        }
        print::note(&format!("The secret of key {} is shown only now:", cell(&answer["id"])));
        cell(&answer["key"])
    })
}
