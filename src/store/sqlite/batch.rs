//! The writes of one commit. An item that many of them update, such as a budget, is read once and written once.

use std::borrow::Cow;
use std::collections::HashSet;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rusqlite::{Connection, Result};

use super::sql::{self, OWN_COLUMNS};
use crate::store::write::{Action, Attrs};
use crate::store::{Item, Key, Priority, Write, Written};

/// Its connection must be in a transaction.
pub(super) struct Batch<'a> {
    connection: &'a Connection,
    items: IndexMap<&'a Key, Loaded>,
}

/// An item as the batch's writes have left it so far.
struct Loaded {
    item: Option<Item>,
    is_changed: bool,
    /// Whether it has a row, whose own columns still fit it.
    has_same_columns: bool,
}

impl<'a> Batch<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self {
            connection,
            items: IndexMap::new(),
        }
    }

    /// Makes all of `writes`, or none if a condition fails. As in DynamoDB, each must be for another item.
    /// After an error, the transaction must be rolled back.
    pub(super) fn write_all(&mut self, writes: &'a [Write]) -> Result<Written> {
        debug_assert!(HashSet::<_>::from_iter(writes.iter().map(|write| &write.key)).len() == writes.len());
        for write in writes.iter().filter(|write| !write.conditions.is_empty()) {
            let current = &self.load(&write.key)?.item;
            if !write.admits(current.as_ref()) {
                return Ok(Written::Refused(current.clone()));
            }
        }
        let mut updated = None;
        for write in writes {
            match write.action {
                Action::Put => self.put(write)?,
                Action::Delete => {
                    self.items.swap_remove(&write.key);
                    sql::delete(self.connection, &write.key)?;
                }
                Action::Update => {
                    let item = self.update(write)?;
                    if writes.len() == 1 && write.priority == Priority::Normal {
                        updated = Some(item.clone());
                    }
                }
            }
        }
        Ok(Written::Applied(updated))
    }

    /// Writes the items that were updated.
    pub(super) fn save(self) -> Result<()> {
        for loaded in self.items.values().filter(|loaded| loaded.is_changed) {
            let Some(item) = &loaded.item else {
                continue;
            };
            let attrs = item.attrs.iter().map(|(name, value)| (&**name, Cow::Borrowed(value)));
            self.write_row(&item.key, &attrs.collect(), loaded.has_same_columns)?;
        }
        Ok(())
    }

    fn load(&mut self, key: &'a Key) -> Result<&mut Loaded> {
        match self.items.entry(key) {
            Entry::Occupied(loaded) => Ok(loaded.into_mut()),
            Entry::Vacant(vacant) => {
                let item = sql::get(self.connection, key)?;
                Ok(vacant.insert(Loaded {
                    has_same_columns: item.is_some(),
                    is_changed: false,
                    item,
                }))
            }
        }
    }

    /// It goes to its row at once, since it may hold a whole conversation, which is not worth a copy.
    fn put(&mut self, write: &'a Write) -> Result<()> {
        let loaded = self.items.swap_remove(&write.key);
        let has_same_columns = loaded.is_some_and(|loaded| loaded.keeps_columns(write));
        self.write_row(&write.key, &write.attrs(), has_same_columns)
    }

    fn update(&mut self, write: &'a Write) -> Result<&Item> {
        let loaded = self.load(&write.key)?;
        loaded.has_same_columns = loaded.keeps_columns(write);
        loaded.is_changed = true;
        let item = loaded.item.get_or_insert_with(|| Item::empty(write.key.clone()));
        write.apply_to(item);
        Ok(item)
    }

    fn write_row(&self, key: &Key, attrs: &Attrs, has_same_columns: bool) -> Result<()> {
        if has_same_columns {
            sql::update_attrs(self.connection, key, attrs)
        } else {
            sql::upsert(self.connection, key, attrs)
        }
    }
}

impl Loaded {
    /// Whether the row's own columns would still fit after `write`.
    fn keeps_columns(&self, write: &Write) -> bool {
        let keeps_all = |item| OWN_COLUMNS.iter().all(|name| write.keeps(item, name));
        self.has_same_columns && self.item.as_ref().is_some_and(keeps_all)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use fastrand::Rng;

    use super::*;
    use crate::clock;
    use crate::store::Condition;

    fn any_write(random: &mut Rng, item: usize) -> Write {
        let key = Key::new("p", item.to_string());
        let write = match random.u8(..6) {
            0 => Write::put(key),
            1 => Write::delete(key),
            _ => Write::update(key),
        };
        let write = match random.u8(..6) {
            0 => write.expires(clock::from_millis(random.i64(1..3) * 1000)),
            1 => write.never_expires(),
            2 => write.listed("list".into(), random.u8(..2).to_string(), &random.u8(..2)),
            3 => write.only_if(Condition::AtMost("n".into(), 2)),
            _ => write,
        };
        write.add("n", 1)
    }

    /// Every column of every row.
    fn rows(connection: &Connection) -> Option<String> {
        let all = "SELECT group_concat(json_array(sk, ttl, lp, ls, li, attrs) ORDER BY sk) FROM items";
        connection.query_row(all, [], |row| row.get(0)).unwrap()
    }

    fn commit(connection: &Connection, edits: &[Vec<Write>]) -> Vec<Written> {
        let mut batch = Batch::new(connection);
        let outcomes = edits.iter().map(|writes| batch.write_all(writes).unwrap()).collect();
        batch.save().unwrap();
        outcomes
    }

    #[test]
    fn writes_in_one_batch_do_what_they_do_one_by_one() {
        let mut random = Rng::with_seed(1);
        let together = sql::open(Path::new(":memory:")).unwrap();
        let apart = sql::open(Path::new(":memory:")).unwrap();
        for _ in 0..300 {
            let mut any_edit = || {
                let first = random.usize(..3);
                let items = first..first + random.usize(1..3);
                Vec::from_iter(items.map(|item| any_write(&mut random, item)))
            };
            let edits: Vec<_> = (0..8).map(|_| any_edit()).collect();

            let one_by_one: Vec<_> = edits.chunks(1).flat_map(|edit| commit(&apart, edit)).collect();
            assert_eq!(commit(&together, &edits), one_by_one);
            assert_eq!(rows(&together), rows(&apart));

            let stale =
                "SELECT count(*) FROM items WHERE ttl IS NOT attrs ->> '$.ttl.N' OR li IS NOT attrs ->> '$.li.S'";
            assert_eq!(sql::number(&together, stale).unwrap(), 0);
        }
    }
}
