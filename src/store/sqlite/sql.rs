//! The statements behind each operation of the port.

use std::borrow::Cow;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::Type;
use rusqlite::{Connection, Error, ErrorCode, OptionalExtension, Result, Row, params};

use super::attrs::as_json;
use crate::clock;
use crate::store::item::{LIST_INFO, LIST_PARTITION, LIST_SORT, TTL};
use crate::store::write::{Action, Attrs};
use crate::store::{Item, Key, Page, Priority, Query, Write, Written};

pub(crate) const BUSY_LIMIT: Duration = Duration::from_secs(10);
/// As in DynamoDB.
const PAGE_BYTES: usize = 1 << 20;
/// The attributes that are also kept in a column each.
const OWN_COLUMNS: [&str; 4] = [TTL, LIST_PARTITION, LIST_SORT, LIST_INFO];

// With `synchronous = NORMAL` a commit survives the death of the process, though not always a power cut.
// An empty database has nothing to lose, so making one waits for no disk.
const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA journal_size_limit = 67108864;
    CREATE TABLE IF NOT EXISTS items (
        pk TEXT NOT NULL, sk TEXT NOT NULL, ttl INTEGER, lp TEXT, ls TEXT, li TEXT, attrs TEXT NOT NULL,
        PRIMARY KEY (pk, sk)
    );
    CREATE INDEX IF NOT EXISTS list ON items (lp, ls) WHERE lp IS NOT NULL;
    PRAGMA synchronous = NORMAL;
";

pub(crate) fn open(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_LIMIT)?;
    let began = Instant::now();
    // Switching to WAL ignores the busy timeout, and processes that start together all try it.
    while let Err(error) = connection.execute_batch(SCHEMA) {
        if !is_busy(&error) || began.elapsed() > BUSY_LIMIT {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
    }
    Ok(connection)
}

/// Takes the write lock, or returns false at once if another process has it.
pub(crate) fn try_begin(connection: &Connection) -> Result<bool> {
    connection.busy_timeout(Duration::ZERO)?;
    let began = run(connection, "BEGIN IMMEDIATE");
    connection.busy_timeout(BUSY_LIMIT)?;
    match began {
        Err(error) if is_busy(&error) => Ok(false),
        began => began.map(|()| true),
    }
}

fn is_busy(error: &Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

pub(crate) fn run(connection: &Connection, statement: &str) -> Result<()> {
    connection.prepare_cached(statement)?.execute([]).map(drop)
}

pub(crate) fn number(connection: &Connection, statement: &str) -> Result<u64> {
    connection
        .prepare_cached(statement)?
        .query_row([], |row| row.get(0))
        .map(i64::unsigned_abs)
}

pub(crate) fn get(connection: &Connection, key: &Key) -> Result<Option<Item>> {
    let mut select = connection.prepare_cached("SELECT pk, sk, attrs FROM items WHERE pk = ?1 AND sk = ?2")?;
    select.query_row([&key.partition, &key.sort], whole_item).optional()
}

pub(crate) fn write(connection: &Connection, write: &Write) -> Result<Written> {
    let needs_current = write.action == Action::Update || !write.conditions.is_empty();
    let current = if needs_current {
        get(connection, &write.key)?
    } else {
        None
    };
    if !write.admits(current.as_ref()) {
        return Ok(Written::Refused(current));
    }
    if write.action == Action::Delete {
        return delete(connection, &write.key).map(|()| Written::Applied(None));
    }
    let attrs = write.apply(current.as_ref());
    let is_unchanged = |item: &Item, name: &str| item.attrs.get(name) == attrs.get(name).map(Cow::as_ref);
    // SQLite rewrites the index of every column that a statement sets, changed or not.
    if current
        .as_ref()
        .is_some_and(|item| OWN_COLUMNS.iter().all(|name| is_unchanged(item, name)))
    {
        let mut update = connection.prepare_cached("UPDATE items SET attrs = ?3 WHERE pk = ?1 AND sk = ?2")?;
        update.execute([&write.key.partition, &write.key.sort, &as_json(&attrs)])?;
    } else {
        upsert(connection, &write.key, &attrs)?;
    }
    if write.action == Action::Put || write.priority != Priority::Normal {
        return Ok(Written::Applied(None));
    }
    let attrs = attrs
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.into_owned()));
    Ok(Written::Applied(Some(Item {
        key: write.key.clone(),
        attrs: attrs.collect(),
    })))
}

fn upsert(connection: &Connection, key: &Key, attrs: &Attrs) -> Result<()> {
    let mut upsert = connection.prepare_cached(
        "INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET ttl = ?3, lp = ?4, ls = ?5, li = ?6, attrs = ?7",
    )?;
    let ttl = attrs
        .get(TTL)
        .and_then(|ttl| i64::try_from(ttl.as_number()?).ok())
        .filter(|ttl| *ttl > 0);
    let text = |name| attrs.get(name).and_then(|value| value.as_text());
    let row = params![
        key.partition,
        key.sort,
        ttl,
        text(LIST_PARTITION),
        text(LIST_SORT),
        text(LIST_INFO),
        as_json(attrs)
    ];
    upsert.execute(row).map(drop)
}

pub(crate) fn write_all(connection: &Connection, writes: &[Write]) -> Result<Written> {
    // A savepoint copies every page that is then changed, and one write is whole or not without it.
    if let [only] = writes {
        return write(connection, only);
    }
    run(connection, "SAVEPOINT together")?;
    let mut results = writes.iter().map(|one| write(connection, one));
    let stopped = results.find(|result| !matches!(result, Ok(Written::Applied(_))));
    // A full disk has rolled back the whole transaction already.
    if !connection.is_autocommit() {
        if stopped.is_some() {
            run(connection, "ROLLBACK TO together")?;
        }
        run(connection, "RELEASE together")?;
    }
    stopped.unwrap_or(Ok(Written::Applied(None)))
}

fn delete(connection: &Connection, key: &Key) -> Result<()> {
    let mut delete = connection.prepare_cached("DELETE FROM items WHERE pk = ?1 AND sk = ?2")?;
    delete.execute([&key.partition, &key.sort]).map(drop)
}

/// A rowid at random among those in use.
pub(crate) fn any_row(connection: &Connection) -> Result<i64> {
    let ends = "SELECT ifnull((SELECT min(rowid) FROM items), 0), ifnull((SELECT max(rowid) FROM items), 0)";
    connection.query_row(ends, [], |row| Ok(fastrand::i64(row.get::<_, i64>(0)?..=row.get(1)?)))
}

/// Drops the expired among the `rows` rows after the rowid `after`. Returns where to go on from.
///
/// An index on the expiry would cost every commit two more pages.
pub(crate) fn sweep(connection: &Connection, after: i64, rows: usize) -> Result<i64> {
    let mut select = connection.prepare_cached("SELECT rowid FROM items WHERE rowid > ?1 LIMIT 1 OFFSET ?2")?;
    let last = select.query_row([after, rows as i64], |row| row.get(0)).optional()?;
    let mut delete = connection.prepare_cached("DELETE FROM items WHERE rowid > ?1 AND rowid <= ?2 AND ttl < ?3")?;
    delete.execute([after, last.unwrap_or(i64::MAX), clock::now().as_second()])?;
    Ok(last.unwrap_or(0))
}

/// Drops the pieces of logs whose task has expired, among the rowids after `after` and up to `last`.
///
/// A piece is written with the latest expiry that its task could reach, which may be 20 minutes after the real one.
/// A full disk cannot wait for that.
pub(crate) fn sweep_orphans(connection: &Connection, after: i64, last: i64) -> Result<()> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM items WHERE rowid > ?1 AND rowid <= ?2 AND pk GLOB 'task#*' AND sk GLOB 'log#*' AND NOT EXISTS
         (SELECT 1 FROM items AS head WHERE head.pk = items.pk AND head.sk = 'head' AND head.ttl >= ?3)",
    )?;
    delete.execute([after, last, clock::now().as_second()]).map(drop)
}

pub(crate) fn query(connection: &Connection, query: &Query) -> Result<Page> {
    let (columns, partition, sort) = if query.in_list {
        ("li, ls", "lp", "ls")
    } else {
        ("attrs", "pk", "sk")
    };
    let mut first = query.range.start();
    let mut last = query.range.end();
    let after = query.after.as_ref().map(|after| &after.sort);
    match after {
        Some(after) if query.descending => last = after,
        Some(after) => first = after,
        None => {}
    }
    let order = if query.descending { "DESC" } else { "ASC" };
    let mut select = connection.prepare_cached(&format!(
        "SELECT pk, sk, {columns} FROM items
         WHERE {partition} = ?1 AND {sort} BETWEEN ?2 AND ?3 AND {sort} IS NOT ?4 ORDER BY {sort} {order}"
    ))?;
    let mut rows = select.query(params![query.partition, first, last, after])?;
    let mut items = Vec::new();
    let mut bytes = 0;
    while let Some(row) = rows.next()? {
        if items.len() == usize::from(query.limit) || bytes >= PAGE_BYTES {
            return Ok(Page { items, more: true });
        }
        bytes += row.get_ref(2)?.as_bytes()?.len();
        items.push(if query.in_list {
            listed_item(row)
        } else {
            whole_item(row)
        }?);
    }
    Ok(Page { items, more: false })
}

fn key(row: &Row) -> Result<Key> {
    Ok(Key {
        partition: row.get(0)?,
        sort: row.get(1)?,
    })
}

fn whole_item(row: &Row) -> Result<Item> {
    let attrs = serde_json::from_str(row.get_ref(2)?.as_str()?)
        .map_err(|error| Error::FromSqlConversionFailure(2, Type::Text, error.into()))?;
    Ok(Item { key: key(row)?, attrs })
}

fn listed_item(row: &Row) -> Result<Item> {
    let (info, sort): (String, String) = (row.get(2)?, row.get(3)?);
    let attrs = [(LIST_INFO.into(), info.into()), (LIST_SORT.into(), sort.into())];
    Ok(Item {
        key: key(row)?,
        attrs: attrs.into(),
    })
}
