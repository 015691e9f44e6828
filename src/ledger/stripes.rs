//! Spreads a busy account over many items, since an item is written whole and takes 1,000 KB of writes a second.
//!
//! An account starts as its root alone. Once an item is crowded with holds, the root lends part of what is free to
//! stripes, and calls hold there. A loan counts as used in the root and as negative use in its stripe. So a stripe has a
//! limit of zero, and the root's limit still bounds them all. When money gets short, loans are called back.

use super::account::{Account, AccountKey};
use super::balance::{AccountItem, AccountItems};
use super::entry::USED;
use super::{Ledger, picos};
use crate::money::Usd;
use crate::store::{Condition, StoreError, Write};

/// In the root, the sum of its loans. In a stripe, its own loan as a negative amount.
pub(super) const LENT: &str = "lent";
pub(super) const STRIPES: &str = "stripes";
/// In the root, as it was at the last loan.
pub(super) const SPENT_IN_STRIPES: &str = "in_stripes";
/// In a stripe, the budget under which it got its loan. A lower budget may not use that loan.
pub(super) const LENT_UNDER: &str = "under";

/// So many holds fill about a kilobyte, which is one write unit.
const CROWDED: usize = 10;
/// Lapsed holds stay for an hour, and are no sign of a busy account. Only so many make an item too large.
const CROWDED_WITH_LAPSED: usize = 200;
const MIN_STRIPES: u16 = 4;
const MAX_STRIPES: u16 = 256;
/// If every stripe takes a loan, this part of what is free is lent.
const LENT_PART: i128 = 4;
/// A loan for fewer holds is not worth its round trips.
const MIN_HOLDS_A_LOAN: i128 = 2;

/// Where in an account a hold is taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Root,
    Stripe { number: u16, among: u16 },
}

impl Ledger {
    pub(super) fn place_for(&self, account: &Account, amount: Usd) -> Place {
        let known = self.known.of(&account.key);
        let free = picos(account.limit) - known.root_used;
        let worthwhile = free / picos(amount).max(1).saturating_mul(LENT_PART * MIN_HOLDS_A_LOAN);
        let among = worthwhile.clamp(0, known.stripes.into()) as u16;
        if among < 2 {
            return Place::Root;
        }
        let number = fastrand::u16(..among);
        Place::Stripe { number, among }
    }

    /// Spreads later holds more widely if `item`, which is at `place`, has many.
    pub(super) fn spread_if_crowded(&self, key: &AccountKey, place: Place, item: &AccountItem) {
        let open = item
            .entries
            .iter()
            .filter(|entry| entry.held > Usd::ZERO && !self.is_overdue(entry));
        if open.count() <= CROWDED && item.entries.len() <= CROWDED_WITH_LAPSED {
            return;
        }
        let wanted = match place {
            Place::Root => MIN_STRIPES,
            Place::Stripe { among, .. } => (2 * among).min(MAX_STRIPES),
        };
        self.known
            .update(key, |known| known.stripes = known.stripes.max(wanted));
    }

    /// Moves free money to where a hold was refused, or else to the root. Returns where to try again.
    /// In the root the hold needs `room`.
    pub(super) async fn make_room(
        &self,
        account: &Account,
        items: &AccountItems,
        refused_at: Place,
        amount: Usd,
        room: Usd,
    ) -> Result<Place, StoreError> {
        let free = picos(account.limit) - items.root.used();
        if let Place::Stripe { number, among } = refused_at {
            let stripe = items.stripes.get(usize::from(number));
            let is_usable = |stripe: &AccountItem| {
                stripe.used() <= -picos(amount) && stripe.item.number(LENT_UNDER) <= picos(account.limit)
            };
            if stripe.is_some_and(is_usable) {
                return Ok(refused_at);
            }
            let loan = free / (LENT_PART * i128::from(among));
            if loan >= picos(amount) {
                self.store.transact(loan_writes(account, items, number, loan)).await?;
                return Ok(refused_at);
            }
        }
        self.recall(items, picos(room) - free).await?;
        Ok(Place::Root)
    }

    /// Calls back the unused loans, the largest first, until the root has `wanted` more.
    pub(super) async fn recall(&self, items: &AccountItems, mut wanted: i128) -> Result<(), StoreError> {
        let mut stripes: Vec<_> = items.stripes.iter().filter(|stripe| stripe.used() < 0).collect();
        stripes.sort_by_key(|stripe| stripe.used());
        for stripe in stripes {
            if wanted <= 0 {
                break;
            }
            let unused = -stripe.used();
            let from_stripe = Write::update(stripe.item.key.clone()).only_if(Condition::AtMost(USED.into(), -unused));
            let to_root = Write::update(items.root.item.key.clone()).set(SPENT_IN_STRIPES, spent_in_stripes(items));
            let writes = vec![moved(from_stripe, unused), moved(to_root, -unused)];
            if self.store.transact(writes).await? {
                wanted -= unused;
            }
        }
        Ok(())
    }
}

/// They apply only if the root has the money, and no other call has lent to this stripe meanwhile.
fn loan_writes(account: &Account, items: &AccountItems, number: u16, loan: i128) -> Vec<Write> {
    let limit = picos(account.limit);
    let mut root = account
        .update(account.key.root())
        .set(SPENT_IN_STRIPES, spent_in_stripes(items))
        .only_if(Condition::AtMost(USED.into(), limit - loan));
    if number >= items.root.stripe_count() {
        let count = i128::from((number + 1).next_power_of_two());
        root = root
            .set(STRIPES, count)
            .only_if(Condition::AtMost(STRIPES.into(), count));
    }
    let seen = items.stripes.get(usize::from(number));
    let is_unchanged = match seen.and_then(|stripe| stripe.item.attrs.get(LENT)) {
        Some(lent) => Condition::Equals(LENT.into(), lent.clone()),
        None => Condition::Absent(LENT.into()),
    };
    let stripe = account.update(account.key.stripe(number));
    let stripe = stripe.set(LENT_UNDER, limit).only_if(is_unchanged);
    vec![moved(root, loan), moved(stripe, -loan)]
}

fn moved(write: Write, amount: i128) -> Write {
    write.add(USED, amount).add(LENT, amount)
}

fn spent_in_stripes(items: &AccountItems) -> i128 {
    picos(items.stripes.iter().map(|stripe| stripe.own_balance().spent).sum())
}
