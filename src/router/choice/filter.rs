//! Whether a target can take a request. It is left out only for lacking something that the answer depends on.

use std::time::Duration;

use super::{Candidate, Ceiling, Obstacle, Sizing, Snapshot};
use crate::catalog::{Model, Quirks, SchemaSupport};
use crate::clock;
use crate::config::Target;
use crate::llm::{File, FileSource};
use crate::router::health::{Block, Trouble};

/// A probe is given minutes, but most often shows within a second whether its target is back.
const PROBE_WAIT: Duration = Duration::from_secs(1);

pub(super) fn admit(sizing: Sizing, ceiling: Option<&Ceiling>, snapshot: &Snapshot) -> Result<Candidate, Obstacle> {
    check_abilities(sizing)?;
    let needs_probe = availability(sizing.target, snapshot)?;
    Ok(Candidate { needs_probe, ..sizing.candidate(usize::MAX, ceiling)? })
}

/// Whether the target can be called now, whatever the request. `Ok(true)` means that the call would be a probe.
pub(crate) fn availability(target: &Target, snapshot: &Snapshot) -> Result<bool, Obstacle> {
    if let Some(date) = target.spec.retires.filter(|_| target.spec.is_retired(clock::day(snapshot.now))) {
        return Err(Obstacle::Retired(date));
    }
    if let Some(vars) = snapshot.vars {
        target.provider.check(vars).map_err(Obstacle::NotSetUp)?;
    }
    check_health(target, snapshot)
}

fn check_abilities(sizing: Sizing) -> Result<(), Obstacle> {
    let Sizing { target, quirks, requirements } = sizing;
    let spec = &target.spec;
    let demand = &requirements.demand;
    let abilities = [
        ("tools", demand.needs.tools, spec.tools),
        ("vision", demand.needs.vision, spec.vision),
        ("json_mode", demand.needs.json_mode, spec.json_mode),
        ("answers to a schema", requirements.has_schema, quirks.schema != SchemaSupport::None),
    ];
    if let Some((name, ..)) = abilities.into_iter().find(|(_, needed, present)| *needed && !present) {
        return Err(Obstacle::Lacks(name));
    }
    requirements.files.iter().try_for_each(|file| check_file(file, spec, quirks))?;
    match spec.context.filter(|context| *context <= demand.size.tokens) {
        Some(context) => Err(Obstacle::ContextTooSmall { context, tokens: demand.size.tokens }),
        None => Ok(()),
    }
}

pub(super) fn check_file(file: &File, spec: &Model, quirks: &Quirks) -> Result<(), Obstacle> {
    let is_url = matches!(file.source, FileSource::Url(_));
    let what = match file.is_pdf() {
        true if quirks.pdf != Some(true) => "a PDF",
        true if is_url && !quirks.pdf_urls => "a PDF by URL; send its bytes",
        false if !spec.vision => "an image",
        false if is_url && !quirks.image_urls => "an image by URL; send its bytes",
        _ if quirks.refused_media.iter().any(|refused| **refused == *file.media_type) => &file.media_type,
        _ => return Ok(()),
    };
    Err(Obstacle::CannotRead(what.into()))
}

fn check_health(target: &Target, snapshot: &Snapshot) -> Result<bool, Obstacle> {
    let Some(health) = snapshot.health.get(&target.provider.id) else {
        return Ok(false);
    };
    let now = snapshot.now;
    let key_print = || snapshot.vars.map(|vars| target.provider.key_print(vars)).unwrap_or_default();
    let model = health.models.get(target.model());
    let own_cause = model.and_then(|model| model.last_failure.as_ref()).map(|failure| &failure.cause);
    let blocks = [
        (health.block(key_print, now), health.last_failure.as_ref()),
        (model.and_then(|model| model.block(now)), own_cause.or(health.last_failure.as_ref())),
    ];
    let blocks = blocks.into_iter().filter_map(|(block, cause)| Some((block?, cause)));
    match blocks.max_by_key(|(block, _)| block.until) {
        Some((Block { trouble, until }, cause)) if until > now => Err(Obstacle::Resting {
            trouble,
            wait: match trouble {
                Trouble::HalfOpen => clock::between(now, until).min(PROBE_WAIT),
                Trouble::Open | Trouble::Cooldown | Trouble::Locked => clock::between(now, until),
            },
            cause: cause.cloned(),
            provider: target.provider.id.clone(),
        }),
        half_open => Ok(half_open.is_some()),
    }
}
