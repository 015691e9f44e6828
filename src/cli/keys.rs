//! `waypost keys`.

use std::error::Error;

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, typed, without_nulls};
use super::failure::Failure;
use super::print::{self, cell, table};
use crate::http::{KeyStatus, KeyView};
use crate::money::{Period, Usd};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the keys with their spend (the default)
    List {
        /// List revoked keys too
        #[arg(long)]
        revoked: bool,
    },
    /// Show one key, with its money and its last refusal
    Show { id: String },
    /// Issue a key and print its secret, once
    #[command(mut_arg("period", |period| period.requires("budget")))]
    Create {
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Change a key's name or limits; what is not given stays as it is
    Update {
        id: String,
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        limits: Limits,
        /// A limit to lift; may be repeated
        #[arg(long, value_parser = ["budget", "rpm", "combos", "expires"])]
        lift: Vec<String>,
    },
    /// Give a key a new secret
    Rotate {
        id: String,
        /// How long the old secret keeps working; 0 stops every old one now
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        overlap: u32,
    },
    /// Stop the secrets that were rotated out, and keep the present one
    StopOld { id: String },
    /// Revoke a key
    Revoke { id: String },
}

#[derive(clap::Args)]
pub(crate) struct Limits {
    /// USD for each period
    #[arg(long, value_parser = dollars)]
    budget: Option<f64>,
    /// A first budget is for a month unless given
    #[arg(long, value_enum)]
    period: Option<Period>,
    /// Tasks a minute
    #[arg(long)]
    rpm: Option<u32>,
    /// A combo or target that it may use; may be repeated
    #[arg(long = "combo")]
    combos: Option<Vec<String>>,
    /// Whether it may delegate to Conductor
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    conductor: Option<bool>,
    /// When it stops working: a time, or its last day of UTC, such as 2030-01-31
    #[arg(long, value_name = "TIME")]
    expires: Option<String>,
}

pub(crate) async fn run(client: &Client, command: Option<Command>) -> Result<(), Failure> {
    match command.unwrap_or(Command::List { revoked: false }) {
        Command::List { revoked } => {
            let list = client
                .json(
                    client
                        .request(Method::GET, &["api", "keys"])
                        .query(&[("revoked", revoked)]),
                )
                .await?;
            let keys = typed(&list["keys"])?;
            client.show(&list, || key_table(keys))
        }
        Command::Show { id } => show_one(client, &client.get(&["api", "keys", &id]).await?),
        Command::StopOld { id } => show_one(client, &client.delete(&["api", "keys", &id, "old-secrets"]).await?),
        Command::Create { name, limits } => {
            let mut body = limits.fields();
            body["name"] = name.into();
            show_secret(client, &client.call(Method::POST, &["api", "keys"], body).await?)
        }
        Command::Update { id, name, limits, lift } => {
            let mut body = limits.fields();
            if let Some(name) = name {
                body["name"] = name.into();
            }
            for limit in lift {
                body[if limit == "expires" { "expires_at" } else { &limit }] = Value::Null;
            }
            show_one(client, &client.call(Method::PATCH, &["api", "keys", &id], body).await?)
        }
        Command::Rotate { id, overlap } => {
            let body = json!({"overlap_seconds": overlap});
            show_secret(
                client,
                &client.call(Method::POST, &["api", "keys", &id, "rotate"], body).await?,
            )
        }
        Command::Revoke { id } => client.show(&client.delete(&["api", "keys", &id]).await?, || format!("Revoked {id}")),
    }
}

/// Refuses `nan` and `inf`, which JSON would turn into no budget at all.
pub(crate) fn dollars(text: &str) -> Result<f64, Box<dyn Error + Send + Sync>> {
    let amount = text.parse().map_err(|_| "expected a number of dollars")?;
    Usd::from_dollars(amount)?;
    Ok(amount)
}

impl Limits {
    /// A field that is null would lift its limit.
    fn fields(self) -> Value {
        let budget = without_nulls(json!({"usd": self.budget, "period": self.period}));
        without_nulls(json!({
            "budget": (budget != json!({})).then_some(budget),
            "rpm": self.rpm,
            "combos": self.combos,
            "conductor": self.conductor,
            "expires_at": self.expires,
        }))
    }
}

fn show_one(client: &Client, answer: &Value) -> Result<(), Failure> {
    let key: KeyView = typed(answer)?;
    let mut notes = String::new();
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
    client.show(answer, || key_table(vec![key]) + &notes)
}

fn key_table(keys: Vec<KeyView>) -> String {
    let rows = keys.into_iter().map(|key| {
        let status = match (key.status, key.expires_at) {
            (KeyStatus::Revoked, _) => "revoked".into(),
            (KeyStatus::Expired, _) => "expired".into(),
            (KeyStatus::Active, _) if key.budget.is_some_and(|budget| key.spent_usd >= budget.usd) => {
                "budget spent".into()
            }
            (KeyStatus::Active, Some(expiry)) => format!("until {expiry}"),
            (KeyStatus::Active, None) => "active".into(),
        };
        let known = [
            key.budget
                .map(|budget| format!("${} {}", budget.usd, budget.period.phrase())),
            key.rpm.map(|rpm| rpm.to_string()),
            key.combos.map(|combos| combos.join(", ")),
            key.budget.map(|_| format!("${}", key.held_usd)),
            key.last_refusal
                .map(|refusal| format!("{} at {}", refusal.cause, refusal.at)),
        ];
        let [budget, rpm, combos, held, refused] = known.map(|cell| cell.unwrap_or_else(|| "-".into()));
        [
            key.id,
            key.name,
            format!("${}", key.spent_usd),
            budget,
            rpm,
            combos,
            held,
            status,
            refused,
        ]
    });
    table(
        [
            "ID",
            "NAME",
            "SPENT",
            "BUDGET",
            "RPM",
            "COMBOS",
            "HELD",
            "STATUS",
            "LAST REFUSED",
        ],
        rows,
    )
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
