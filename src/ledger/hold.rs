//! Takes one amount from every account above a call, all at once.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::account::Account;
use super::balance::{AccountItem, AccountItems};
use super::call_id::LiveCall;
use super::entry::{Entry, USED};
use super::events::tell_what_is_left;
use super::settlement::Settlement;
use super::stripes::{LENT_UNDER, Place};
use super::{Balance, Ledger, picos};
use crate::clock;
use crate::money::Usd;
use crate::scope::Scope;
use crate::store::{Condition, Key, StoreError, Written};

/// A call that finds the holds of a dead process lapses only a few, as its caller is waiting.
pub(super) const LAPSES_PER_CALL: usize = 8;
/// Time to settle after a call's deadline.
const SETTLE_GRACE: Duration = Duration::from_secs(15);
/// Other calls may take the money that was moved for this one. It then waits like any call that finds no room.
const MAX_TRIES: usize = 4;

/// Money that is set aside from every budget above a caller, until a cost takes its place.
#[derive(Debug)]
pub struct Hold {
    /// How much is held.
    pub amount: Usd,
    pub(super) call: Arc<LiveCall>,
    pub(super) parts: Vec<Part>,
}

/// A hold in one account.
#[derive(Debug)]
pub(super) struct Part {
    /// `None` for a budget that was set during the call.
    pub account: Option<Arc<Account>>,
    pub item: Key,
    pub entry: Entry,
    /// Whether it is the first of its period. Settling it also lapses the overdue holds of the period before.
    pub is_first: bool,
}

/// A hold that is yet to be taken.
pub(super) struct HoldRequest<'a> {
    pub scope: &'a Scope,
    pub call: &'a Arc<LiveCall>,
    pub accounts: &'a [Arc<Account>],
    pub entry: Entry,
    /// What each account must have free. It may be more than is held.
    pub room: Usd,
}

pub(super) enum Held {
    Yes(Hold),
    /// The accounts that had no room, each by its place in the request.
    No(Vec<(usize, Balance)>),
}

/// A hold on its way into one account.
struct Taking<'a> {
    ledger: &'a Ledger,
    account: &'a Arc<Account>,
    entry: Entry,
    room: Usd,
    /// Set once the entry is in the store, or may be.
    part: Option<Part>,
}

/// When a hold that is taken in `scope` lapses.
pub(super) fn due_in(scope: &Scope) -> Timestamp {
    clock::after(scope.stop_at, SETTLE_GRACE)
}

impl Hold {
    pub(super) fn is_in(&self, accounts: &[Arc<Account>]) -> bool {
        let own = self.parts.iter().flat_map(|part| &part.account);
        own.map(|account| &account.key)
            .eq(accounts.iter().map(|account| &account.key))
    }
}

impl Ledger {
    /// Holds in all of the accounts, or in none.
    pub(super) async fn take_hold(&self, request: HoldRequest<'_>) -> Result<Held, StoreError> {
        if self.daily_cap.is_some() && self.last_known_today().is_none() {
            Box::pin(self.today(Duration::ZERO)).await?;
        }
        let mut takings = Vec::new();
        for account in request.accounts {
            let mut entry = request.entry.clone();
            // The account at the top is read most often, so a lapsed hold reaches usage soonest from there.
            if !takings.is_empty() {
                entry.payer = None;
            }
            takings.push(Taking {
                ledger: self,
                account,
                entry,
                room: request.room,
                part: None,
            });
        }
        let mut short = Vec::new();
        let mut failure = None;
        let results = join_all(takings.iter_mut().map(Taking::run)).await;
        for (place, result) in results.into_iter().enumerate() {
            match result {
                Ok(None) => {}
                Ok(Some(balance)) => short.push((place, balance)),
                Err(error) => failure = Some(error),
            }
        }
        for account in request.accounts {
            tell_what_is_left(request.scope, account, self.known.of(&account.key).balance.spent);
        }
        let hold = Hold {
            amount: request.entry.held,
            call: request.call.clone(),
            parts: takings.into_iter().filter_map(|taking| taking.part).collect(),
        };
        if short.is_empty() && failure.is_none() {
            return Ok(Held::Yes(hold));
        }
        // Calls that each waited with a part of what they need could block each other for good.
        self.give_back(request.scope, Some(hold)).await;
        failure.map_or(Ok(Held::No(short)), Err)
    }

    /// Releases a hold from which nothing was spent.
    pub(crate) async fn give_back(&self, scope: &Scope, hold: Option<Hold>) {
        if let Some(hold) = hold {
            let settlement = Settlement::new(scope.clone(), hold.call, hold.parts, Usd::ZERO);
            // Boxed, because this future is large, and would make every caller's larger though few reach it.
            Box::pin(self.settle(settlement)).await.ok();
        }
    }
}

impl Taking<'_> {
    /// Returns the account's balance if it has no room.
    async fn run(&mut self) -> Result<Option<Balance>, StoreError> {
        let Self { ledger, account, .. } = *self;
        let key = &account.key;
        let amount = self.entry.held;
        let in_usage = ledger.usage_to_check(key);
        let mut place = ledger.place_for(account, amount);
        let mut balance = Balance::default();
        for _ in 0..MAX_TRIES {
            let item = self.write(place).await?;
            ledger.spread_if_crowded(key, place, &item);
            if place == Place::Root {
                ledger.known.see(key, &item, item.balance_as_root());
            }
            let is_whole_account = place == Place::Root && item.stripe_count() == 0;
            let misses_spend = is_whole_account && in_usage > item.own_balance().spent;
            let is_counted = !misses_spend && !item.is_due_for_recount();
            let has_overdue = ledger.has_overdue(&item);
            let alone = AccountItems {
                root: item,
                stripes: Vec::new(),
            };
            if self.part.is_some() && is_counted {
                // In this item alone. To read every stripe would slow all calls whenever a process has died.
                if has_overdue {
                    Box::pin(ledger.lapse_overdue(&alone, LAPSES_PER_CALL)).await;
                }
                return Ok(None);
            }
            let items = if is_whole_account && is_counted && !has_overdue {
                alone
            } else {
                Box::pin(ledger.read_and_tidy(key, LAPSES_PER_CALL)).await?
            };
            balance = items.balance();
            if self.part.is_some() {
                // A recount may have shown that the money for this hold was gone already.
                let is_over = balance.used() > account.limit;
                balance.held = balance.held.saturating_sub(amount);
                return Ok(is_over.then_some(balance));
            }
            if balance.used() + self.room > account.limit {
                break;
            }
            place = Box::pin(ledger.make_room(account, &items, place, amount, self.room)).await?;
        }
        Ok(Some(balance))
    }

    /// Adds the entry at `place` if there is room. Returns that item as it then is.
    async fn write(&mut self, place: Place) -> Result<AccountItem, StoreError> {
        let account = self.account;
        let limit = picos(account.limit);
        let (key, most_used) = match place {
            Place::Root => (account.key.root(), limit - picos(self.room)),
            Place::Stripe { number, .. } => (account.key.stripe(number), -picos(self.entry.held)),
        };
        let mut write = self.entry.add_to(account.update(key.clone()));
        write = write.only_if(Condition::AtMost(USED.into(), most_used));
        if place != Place::Root {
            write = write.only_if(Condition::AtMost(LENT_UNDER.into(), limit));
        }
        let mut part = Part {
            account: Some(account.clone()),
            item: key.clone(),
            entry: self.entry.clone(),
            is_first: false,
        };
        let item = match self.ledger.store.write(write).await {
            Ok(Written::Applied(item) | Written::Refused(item)) => AccountItem::new(key, item)?,
            // SQLite has not applied it, and a release would only keep the caller waiting.
            Err(error) if self.ledger.is_on_sqlite => return Err(error),
            Err(error) => {
                self.part = Some(part);
                return Err(error);
            }
        };
        if item.item.attrs.contains_key(&self.entry.name) {
            part.is_first = place == Place::Root && item.used() == picos(self.entry.held);
            self.part = Some(part);
        }
        Ok(item)
    }
}
