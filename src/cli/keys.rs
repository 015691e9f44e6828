//! `waypost keys`.

use http::Method;
use serde_json::{Value, json};

use super::client::{Client, typed};
use super::failure::Failure;
use super::print::{self, cell, table};
use crate::http::KeyView;
use crate::money::{InvalidAmount, Period, Usd};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the keys with their spend (the default)
    List,
    /// Issue a key and print its secret, once
    Create {
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Change a key's limits
    Update {
        id: String,
        #[command(flatten)]
        limits: Limits,
        /// A limit to lift; may be repeated
        #[arg(long, value_parser = ["budget", "rpm", "combos"])]
        lift: Vec<String>,
    },
    /// Give a key a new secret
    Rotate {
        id: String,
        /// How long the old secret keeps working
        #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
        overlap: u32,
    },
    /// Revoke a key
    Revoke { id: String },
}

#[derive(clap::Args)]
pub struct Limits {
    /// USD for each period
    #[arg(long, value_parser = dollars)]
    budget: Option<f64>,
    #[arg(long, value_enum, default_value = "month", requires = "budget")]
    period: Period,
    /// Tasks a minute
    #[arg(long)]
    rpm: Option<u32>,
    /// A combo or target that it may use; may be repeated
    #[arg(long = "combo")]
    combos: Option<Vec<String>>,
    /// Whether it may delegate to Conductor
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    conductor: Option<bool>,
}

pub async fn run(client: &Client, command: Option<Command>) -> Result<(), Failure> {
    match command.unwrap_or(Command::List) {
        Command::List => {
            let list = client.get(&["api", "keys"]).await?;
            show(client, &list, typed(&list["keys"])?)
        }
        Command::Create { name, limits } => {
            let mut body = limits.fields();
            body["name"] = name.into();
            show_secret(client, &client.call(Method::POST, &["api", "keys"], body).await?)
        }
        Command::Update { id, limits, lift } => {
            let mut body = limits.fields();
            lift.iter().for_each(|limit| body[limit] = Value::Null);
            let key = client.call(Method::PATCH, &["api", "keys", &id], body).await?;
            show(client, &key, vec![typed(&key)?])
        }
        Command::Rotate { id, overlap } => show_secret(
            client,
            &client.call(Method::POST, &["api", "keys", &id, "rotate"], json!({"overlap_seconds": overlap})).await?,
        ),
        Command::Revoke { id } => client
            .show(&client.json(client.request(Method::DELETE, &["api", "keys", &id])).await?, || {
                format!("Revoked {id}")
            }),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DollarsError {
    #[error("expected a number of dollars")]
    NotNumber,
    #[error(transparent)]
    OutOfRange(#[from] InvalidAmount),
}

/// Refuses `nan` and `inf`, which JSON would turn into no budget at all.
pub fn dollars(text: &str) -> Result<f64, DollarsError> {
    let amount = text.parse().map_err(|_| DollarsError::NotNumber)?;
    Usd::from_dollars(amount)?;
    Ok(amount)
}

impl Limits {
    fn fields(self) -> Value {
        let budget = self.budget.map(|usd| json!({"usd": usd, "period": self.period}));
        let mut fields = crate::json::object(
            &json!({"budget": budget, "rpm": self.rpm, "combos": self.combos, "conductor": self.conductor}),
        );
        fields.retain(|_, value| !value.is_null());
        fields.into()
    }
}

fn show(client: &Client, answer: &Value, keys: Vec<KeyView>) -> Result<(), Failure> {
    let rows = keys.into_iter().map(|key| {
        let budget = key.budget.map(|budget| format!("${} {}", budget.usd, budget.period.phrase()));
        let limits = [budget, key.rpm.map(|rpm| rpm.to_string()), key.combos.map(|combos| combos.join(", "))];
        let [budget, rpm, combos] = limits.map(|limit| limit.unwrap_or_else(|| "-".into()));
        [key.id, key.name, format!("${}", key.spent_usd), budget, rpm, combos]
    });
    client.show(answer, || table(["ID", "NAME", "SPENT", "BUDGET", "RPM", "COMBOS"], rows))
}

/// The secret alone goes to standard output, so that `$(…)` takes it.
fn show_secret(client: &Client, answer: &Value) -> Result<(), Failure> {
    client.show(answer, || {
        print::note(&format!("The secret of key {} is shown only now:", cell(&answer["id"])));
        cell(&answer["key"])
    })
}
