//! Tells the operator of budgets that run low and providers that go down.
//!
//! An alert is recorded beside the call that finds its cause, and a job then posts it to the webhook.

mod alert;
mod delivery;
mod record;
mod webhook;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;

use self::alert::{Alert, Event};
pub(crate) use self::alert::{BudgetLevel, BudgetState, ProviderChange};
pub(crate) use self::record::{AlertRecord, Delivery};
use self::webhook::Webhook;
use crate::aws::AwsError;
use crate::cache::lock;
use crate::clock;
use crate::money::{Period, Usd};
use crate::scope::Scope;
use crate::settings::{BadSetting, Live};
use crate::store::{Condition, Key, Store, StoreError, Write};
use crate::vars::Vars;

/// On the item that says an alert was raised: the least limit, in picodollars, for which it is raised again.
const NEXT_LIMIT: &str = "next_limit";
const PERIOD_KEPT: Duration = Duration::from_secs(62 * 86_400);
const TOTAL_KEPT: Duration = Duration::from_secs(400 * 86_400);
const MAX_REMEMBERED: usize = 10_000;

/// Runs [`Alerts::deliver`] after the request has ended.
#[async_trait]
pub(crate) trait AlertQueue: Send + Sync {
    async fn send_alert(&self, id: String) -> Result<(), AwsError>;
}

#[derive(Clone)]
pub(crate) struct Alerts {
    store: Store,
    live: Arc<Live>,
    http: reqwest::Client,
    queue: Arc<dyn AlertQueue>,
    had_webhook_at_start: bool,
    /// The limit at which this instance last raised each budget's alert. It spares every later call a write.
    raised: Arc<Mutex<HashMap<String, Usd>>>,
}

impl Alerts {
    pub(crate) fn new(
        store: Store,
        live: Arc<Live>,
        http: reqwest::Client,
        queue: Arc<dyn AlertQueue>,
        vars: &Vars,
    ) -> Result<Self, BadSetting> {
        Ok(Self {
            store,
            live,
            http,
            queue,
            had_webhook_at_start: Webhook::read(vars)?.is_some(),
            raised: Arc::default(),
        })
    }

    pub(crate) async fn has_webhook(&self) -> Result<bool, StoreError> {
        Ok(self.webhook().await?.is_some())
    }

    /// The last alerts, newest first.
    pub(crate) async fn latest(&self) -> Result<Vec<AlertRecord>, StoreError> {
        AlertRecord::latest(&self.store).await
    }

    /// For a budget of which 80% is spent.
    pub(crate) fn budget_runs_low(&self, scope: &Scope, budget: &BudgetState) {
        self.raise_once(scope, Event::BudgetWarning, budget);
    }

    pub(crate) fn budget_refused(&self, scope: &Scope, budget: &BudgetState) {
        self.raise_once(scope, Event::BudgetExhausted, budget);
    }

    /// Only the instance that stored the change calls this, so it needs no check against a second alert.
    pub(crate) fn provider_changed(&self, scope: &Scope, account: &str, model: Option<&str>, change: ProviderChange) {
        let alert = Alert::of_provider(account, model, change);
        let alerts = self.clone();
        scope.spawn_last(async move {
            if let Err(error) = alerts.raise(alert, None).await {
                tracing::error!(%error, "an alert was not recorded");
            }
        });
    }

    /// Once for a budget and period in the whole deployment, and again for a higher limit.
    fn raise_once(&self, scope: &Scope, event: Event, budget: &BudgetState) {
        let BudgetState { level, period, .. } = *budget;
        let id = budget.id.as_deref().unwrap_or_default();
        let subject = format!("{event:?}#{level:?}#{id}#{period:?}#{}", budget.start);
        if !self.remember(&subject, budget.limit) {
            return;
        }
        let limit = i128::try_from(budget.limit.picos()).unwrap_or(i128::MAX);
        let outlasts_periods = period == Period::Total && level != BudgetLevel::Session;
        let kept = if outlasts_periods { TOTAL_KEPT } else { PERIOD_KEPT };
        let only_once = Write::put(Key::new("alerted", &subject))
            .set(NEXT_LIMIT, limit.saturating_add(1))
            .only_if(Condition::AtMost(NEXT_LIMIT.into(), limit))
            .expires(clock::after(clock::now(), kept));

        let alert = Alert::of_budget(event, budget);
        let alerts = self.clone();
        scope.spawn_last(async move {
            if let Err(error) = alerts.raise(alert, Some(only_once)).await {
                tracing::error!(%error, "an alert was not recorded; the budget's next call tries again");
                lock(&alerts.raised).remove(&subject);
            }
        });
    }

    /// Returns whether this instance has yet to raise the alert at this limit.
    fn remember(&self, subject: &str, limit: Usd) -> bool {
        let mut raised = lock(&self.raised);
        if raised.get(subject).is_some_and(|raised_at| *raised_at >= limit) {
            return false;
        }
        if raised.len() >= MAX_REMEMBERED {
            raised.clear();
        }
        raised.insert(subject.to_owned(), limit);
        true
    }

    /// Records the alert and queues its delivery, unless the condition of `only_once` fails.
    async fn raise(&self, alert: Alert, only_once: Option<Write>) -> Result<(), StoreError> {
        let delivery = if self.has_webhook().await? {
            Delivery::Pending
        } else {
            Delivery::NoWebhook
        };
        let record = AlertRecord::new(alert, delivery);
        let mut writes = vec![record.write()];
        writes.extend(only_once);
        let stored = self.store.transact(writes).await;
        match stored {
            Ok(false) => return Ok(()),
            Ok(true) => tracing::warn!(alert_id = record.alert.id, text = record.alert.text, "alert raised"),
            // If only the reply was lost, nobody raises it again. A job for an alert that is not stored does nothing.
            Err(_) => {}
        }
        if delivery == Delivery::Pending {
            self.queue_delivery(record).await?;
        }
        stored.map(drop)
    }
}
