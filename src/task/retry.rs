//! Knows a retried send again, so that it does not pay twice.

use std::time::Duration;

use http::StatusCode;
use serde_json::Value;

use super::{Engine, Head, Remote, Submission, TaskError, TaskId};
use crate::access::Caller;
use crate::message::Part;
use crate::store::pieces::PIECE_BYTES;
use crate::store::{Claim, Key};
use crate::{hash, json};

/// Longer than a delegation can take.
const DELEGATING: Duration = Duration::from_secs(60);
const REMEMBERED: Duration = Duration::from_secs(86_400);

impl Submission {
    /// The id that every try of this send maps to, if it has a message id. The content is part of it because
    /// clients reuse message ids. Sorts the input's keys, which protobuf clients write in any order.
    pub(super) fn fingerprint(&mut self, caller: &Caller) -> Option<TaskId> {
        self.input.messages.iter().find(|message| message.id.is_some())?;
        let as_written = self.input.metadata.clone();
        let mut objects = vec![&mut self.input.metadata];
        for message in &mut self.input.messages {
            objects.push(&mut message.metadata);
            for part in &mut message.parts {
                if let Part::Data(data) = part {
                    data.sort_all_objects();
                }
            }
        }
        for object in objects {
            object.sort_keys();
            object.values_mut().for_each(Value::sort_all_objects);
        }
        let content = json::text(&(&caller.owner, &self.skill, &self.context, &self.input));
        // A model writes a schema's fields in their order, so that is kept. It cannot be for an input of several
        // pieces, as two tries may each store some of them.
        if content.len() < PIECE_BYTES {
            self.input.metadata = as_written;
        }
        let digest = hash::sha256(&content);
        let bytes = u128::from_str_radix(&digest[..32], 16).ok()?.to_be_bytes();
        Some(TaskId::from_uuid(uuid::Builder::from_custom_bytes(bytes).into_uuid()))
    }
}

impl Engine {
    /// The other service names its jobs, so a retry is known by a claim that notes the job's id.
    pub(super) async fn delegate_once(
        &self,
        remote: &dyn Remote,
        caller: &Caller,
        mut submission: Submission,
    ) -> Result<Head, TaskError> {
        let Some(fingerprint) = submission.fingerprint(caller) else {
            return Ok(remote.delegate(caller, submission).await?.head);
        };
        let store = &self.tasks.store;
        let key = Key::new(format!("delegation#{fingerprint}"), "claim");
        while let Claim::Taken(note) = store.claim(key.clone(), DELEGATING).await? {
            let Some(id) = note else {
                let message = "The same message is being delegated now; retry in a moment".into();
                return Err(TaskError::Remote {
                    status: StatusCode::CONFLICT,
                    message,
                });
            };
            match self.visible_head(caller, &TaskId(id.clone())).await {
                // As for any skill, a send is a retry only while its task is kept.
                Err(TaskError::NotFound) => store.end_claim(key.clone(), &id).await?,
                found => return Ok(found?.head),
            }
        }
        let delegated = remote.delegate(caller, submission).await;
        let noted = match &delegated {
            Ok(task) => store.keep_claim(key, REMEMBERED, task.id().as_str()).await,
            Err(_) => store.delete(key).await,
        };
        if let Err(error) = noted {
            tracing::warn!(%error, "a delegation was not noted for its retries");
        }
        Ok(delegated?.head)
    }
}
