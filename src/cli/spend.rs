//! `waypost spend`.

use std::collections::BTreeMap;

use http::Method;
use serde::Serialize;
use serde_json::json;

use super::client::{Client, typed};
use super::failure::Failure;
use super::print::table;
use crate::http::{KeyView, UsageRow};
use crate::money::Usd;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "model")]
    by: Group,
    /// Days of UTC, up to and including today
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=400))]
    days: u16,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    Key,
    Model,
    Day,
}

#[derive(Default, Serialize)]
struct Sum {
    requests: u64,
    tokens: u64,
    cost_usd: Usd,
}

pub async fn run(client: &Client, args: Args) -> Result<(), Failure> {
    let usage = client.json(client.request(Method::GET, &["api", "usage"]).query(&[("days", args.days)])).await?;
    let mut sums = BTreeMap::<String, Sum>::new();
    let mut unpriced = 0;
    for row in typed::<Vec<UsageRow>>(&usage["rows"])? {
        let group = match args.by {
            Group::Key => row.key,
            Group::Model => row.target,
            Group::Day => row.day,
        };
        let sum = sums.entry(group).or_default();
        *sum = Sum {
            requests: sum.requests + row.requests,
            tokens: sum.tokens + row.tokens,
            cost_usd: sum.cost_usd + row.cost_usd,
        };
        unpriced += row.unpriced;
    }
    // Only the operator can read the keys' names.
    let listed = if args.by == Group::Key { client.get(&["api", "keys"]).await.ok() } else { None };
    let keys: Vec<KeyView> = listed.and_then(|listed| typed(&listed["keys"]).ok()).unwrap_or_default();
    let total: Usd = sums.values().map(|sum| sum.cost_usd).sum();
    client.show(
        &json!({"since": usage["since"], "total_usd": total, "unpriced_requests": unpriced, "groups": sums}),
        || {
            let label = |id: &String| {
                keys.iter().find(|key| key.id == *id).map_or(id.clone(), |key| format!("{id} ({})", key.name))
            };
            let rows = sums.iter().map(|(id, sum)| {
                [label(id), sum.requests.to_string(), sum.tokens.to_string(), sum.cost_usd.to_string()]
            });
            let caveat = if unpriced > 0 {
                format!(", leaving out {unpriced} requests with no known price")
            } else {
                String::new()
            };
            let head = ["KEY", "MODEL", "DAY"][args.by as usize];
            format!("{}\n${total} in {} days{caveat}", table([head, "REQUESTS", "TOKENS", "USD"], rows), args.days)
        },
    )
}
