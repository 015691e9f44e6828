//! The limits that keys and teams have in common, as flags and as cells of a table.

use std::error::Error;

use serde_json::{Value, json};

use super::client::without_nulls;
use super::failure::Failure;
use super::print;
use crate::http::{BalanceView, LimitsView};
use crate::money::{Budget, Period, Usd};

#[derive(clap::Args)]
pub(crate) struct Limits {
    /// USD for each period
    #[arg(long, value_parser = dollars)]
    budget: Option<f64>,
    /// A first budget is for a month unless given
    #[arg(long, value_enum)]
    period: Option<Period>,
    /// The most that any one session may cost
    #[arg(long, value_name = "USD", value_parser = dollars)]
    session_budget: Option<f64>,
    /// Requests a minute
    #[arg(long)]
    rpm: Option<u32>,
    /// Tokens a minute
    #[arg(long)]
    tpm: Option<u64>,
    /// A combo or target that it may use; may be repeated
    #[arg(long = "combo")]
    combos: Option<Vec<String>>,
}

impl Limits {
    /// Only those that were given, since a field that is null would lift its limit.
    pub(super) fn fields(self) -> Value {
        let budget = without_nulls(json!({"usd": self.budget, "period": self.period}));
        without_nulls(json!({
            "budget": (budget != json!({})).then_some(budget),
            "session_budget_usd": self.session_budget,
            "rpm": self.rpm,
            "tpm": self.tpm,
            "combos": self.combos,
        }))
    }
}

/// Sets the field of each of the `lifted` limits to null.
pub(super) fn lift(body: &mut Value, lifted: &[String]) -> Result<(), Failure> {
    for limit in lifted {
        let field = match limit.as_str() {
            "expires" => "expires_at",
            "session-budget" => "session_budget_usd",
            same => same,
        };
        if !body[field].is_null() {
            return Err(Failure::usage(format!("`{limit}` cannot be both set and lifted")));
        }
        body[field] = Value::Null;
    }
    Ok(())
}

/// Refuses `nan` and `inf`, which JSON would turn into no budget at all.
pub(super) fn dollars(text: &str) -> Result<f64, Box<dyn Error + Send + Sync>> {
    let amount = text.parse().map_err(|_| "expected a number of dollars")?;
    Usd::from_dollars(amount)?;
    Ok(amount)
}

/// Why all calls under these limits are refused, if they are.
pub(super) fn why_refused(limits: &LimitsView, balance: &BalanceView) -> Option<&'static str> {
    if limits.combos.as_ref() == Some(&limits.missing_combos) {
        return Some("no model left");
    }
    let is_spent = balance.spent_usd.is_nearly_all_of(limits.budget?.usd);
    is_spent.then_some("budget spent")
}

/// The columns SPENT, BUDGET, SESSION, RPM, TPM, COMBOS and HELD.
pub(super) fn cells(limits: LimitsView, balance: &BalanceView) -> [String; 7] {
    [
        format!("${}", balance.spent_usd),
        budget_cell(limits.budget),
        usd_cell(limits.session_budget_usd),
        print::count(limits.rpm.map(u64::from)),
        print::count(limits.tpm),
        combos_cell(limits.combos),
        usd_cell(limits.budget.map(|_| balance.held_usd)),
    ]
}

fn budget_cell(budget: Option<Budget>) -> String {
    budget.map_or("-".into(), |budget| {
        format!("${} {}", budget.usd, budget.period.phrase())
    })
}

fn usd_cell(amount: Option<Usd>) -> String {
    amount.map_or("-".into(), |amount| format!("${amount}"))
}

fn combos_cell(combos: Option<Vec<String>>) -> String {
    combos.map_or("-".into(), |combos| combos.join(", "))
}
