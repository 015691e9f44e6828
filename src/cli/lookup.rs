//! The id of a key or a team that was given by its name. The API takes only ids, since names need not be unique.

use http::Method;
use serde_json::Value;

use super::client::{Client, typed};
use super::failure::Failure;
use super::print;
use crate::access::{Owner, Team};
use crate::http::{KeyStatus, KeyView, TeamStatus, TeamView};

/// A key or a team that has the name which was looked for.
struct Namesake {
    id: String,
    /// Revoked or deleted.
    is_gone: bool,
}

/// `text` is an id, a key's or a subject's name, or `PARENT/NAME` for a subkey.
pub(super) async fn key_id(client: &Client, text: &str) -> Result<String, Failure> {
    if Owner::parse_key(text).is_some() {
        return Ok(text.into());
    }
    // A name may itself have a slash, so the whole text is tried first.
    let mut found = keys_called(client, None, text).await?;
    if found.is_empty()
        && let Ok(subject) = subject_id(client, text).await
    {
        return Ok(subject);
    }
    if found.is_empty()
        && let Some((parent, name)) = text.rsplit_once('/')
    {
        let parent = Box::pin(key_id(client, parent)).await?;
        found = keys_called(client, Some(&parent), name).await?;
    }
    choose("key", text, found)
}

/// For a filter, which also takes the callers that have no issued key, such as `default`.
pub(super) async fn caller_id(client: &Client, text: Option<String>) -> Result<Option<String>, Failure> {
    match text {
        Some(name) if Owner::parse(&name).is_none() => key_id(client, &name).await.map(Some),
        id => Ok(id),
    }
}

/// `text` is an id, or the whole of a name.
pub(super) async fn subject_id(client: &Client, text: &str) -> Result<String, Failure> {
    if Owner::parse_key(text).is_some() {
        return Ok(text.into());
    }
    let request = client.request(Method::GET, &["api", "subjects"]);
    let page = client.json(request.query(&[("search", text)])).await?;
    let subjects: Vec<KeyView> = typed(&page["subjects"])?;
    let found = subjects
        .into_iter()
        .filter(|subject| subject.name == text)
        .map(|subject| Namesake {
            id: subject.id,
            is_gone: false,
        });
    choose("subject", text, found.collect())
}

pub(super) async fn team_id(client: &Client, text: &str) -> Result<String, Failure> {
    if Team::is_id(text) {
        return Ok(text.into());
    }
    let request = client.request(Method::GET, &["api", "teams"]);
    let list = client.json(request.query(&[("deleted", true)])).await;
    let teams: Vec<TeamView> = typed(&list.map_err(|failure| needs_id(failure, "team"))?["teams"])?;
    let found = teams.into_iter().filter(|team| team.name == text).map(|team| Namesake {
        id: team.id,
        is_gone: matches!(team.status, TeamStatus::Deleted),
    });
    choose("team", text, found.collect())
}

pub(super) async fn optional_team_id(client: &Client, text: Option<String>) -> Result<Option<String>, Failure> {
    match text {
        Some(text) => team_id(client, &text).await.map(Some),
        None => Ok(None),
    }
}

/// `key` is the answer of the call that gave it `name`. That stands even if the other keys cannot be read.
pub(super) async fn warn_of_namesake(client: &Client, key: &Value, name: &str) {
    let namesakes = keys_called(client, key["parent"].as_str(), name.trim()).await;
    let mut namesakes = namesakes.into_iter().flatten();
    if let Some(other) = namesakes.find(|other| !other.is_gone && key["id"] != other.id) {
        print::note(&format!(
            "Key {} has the same name, so commands need the id of either.",
            other.id
        ));
    }
}

/// Every page of a list of keys.
pub(super) async fn all_keys(client: &Client, filters: &[(&str, Option<&str>)]) -> Result<Vec<Value>, Failure> {
    let mut keys = Vec::new();
    let mut cursor: Option<String> = None;
    loop {
        let request = client.request(Method::GET, &["api", "keys"]).query(filters);
        let page = client.json(request.query(&[("cursor", cursor)])).await?;
        keys.extend(typed::<Vec<Value>>(&page["keys"])?);
        cursor = typed(&page["next"])?;
        if cursor.is_none() {
            return Ok(keys);
        }
    }
}

/// Among the keys that `parent` issued, or else those that the caller did.
async fn keys_called(client: &Client, parent: Option<&str>, name: &str) -> Result<Vec<Namesake>, Failure> {
    let list = all_keys(client, &[("revoked", Some("true")), ("parent", parent)]).await;
    let keys: Vec<KeyView> = typed(&list.map_err(|failure| needs_id(failure, "key"))?.into())?;
    let found = keys.into_iter().filter(|key| key.name == name).map(|key| Namesake {
        id: key.id,
        is_gone: matches!(key.status, KeyStatus::Revoked),
    });
    Ok(found.collect())
}

fn needs_id(failure: Failure, kind: &str) -> Failure {
    if failure.is_key_refused() {
        failure.advise(format!(
            "Only a caller that may list {kind}s can name one; give its id."
        ))
    } else {
        failure
    }
}

/// The only one that is left, or else the only one that there was. It never guesses between two.
fn choose(kind: &str, name: &str, found: Vec<Namesake>) -> Result<String, Failure> {
    let (gone, live): (Vec<_>, Vec<_>) = found.into_iter().partition(|namesake| namesake.is_gone);
    let ids = |namesakes: &[Namesake]| Vec::from_iter(namesakes.iter().map(|namesake| namesake.id.as_str())).join(", ");
    if live.len() == 1 && !gone.is_empty() {
        print::note(&format!(
            "`{name}` is taken as {kind} {}, not the former {}.",
            ids(&live),
            ids(&gone)
        ));
    }
    let candidates = if live.is_empty() { gone } else { live };
    match candidates.as_slice() {
        [] => Err(Failure::other(format!(
            "No such {kind}: `{name}` is neither the id nor the name of one; see `waypost {kind}s`"
        ))),
        [only] => Ok(only.id.clone()),
        several => Err(Failure::other(format!(
            "{} {kind}s are called `{name}`; give the id of one: {}",
            several.len(),
            ids(several)
        ))),
    }
}
