//! The models and combos that cost nothing.

use crate::config::Target;
use crate::router::HealthOverview;
use crate::skills::asked::Asked;

pub(crate) struct Free<'a> {
    /// Those whose every target is free.
    pub combos: Vec<&'a str>,
    pub targets: Vec<&'a str>,
    /// Those of both that the router would call for this caller now.
    pub ready: Vec<&'a str>,
}

impl<'a> Free<'a> {
    pub(crate) fn of(asked: &'a Asked, standings: &HealthOverview) -> Self {
        let config = &asked.current.config;
        let is_free = |target: &Target| target.spec.is_free() && asked.covers(&target.name);
        let combos = config.combos.iter().filter(|(_, combo)| combo.targets.iter().all(is_free));
        let targets = config.pool.iter().filter(|target| is_free(target));
        let mut free = Self { combos: Vec::new(), targets: Vec::new(), ready: Vec::new() };
        let is_callable = |target: &Target| standings.of(target).is_callable();
        for (name, combo) in combos {
            free.combos.push(name);
            free.ready.extend((combo.targets.iter().any(is_callable) && asked.may_use(name)).then_some(name.as_str()));
        }
        for target in targets {
            free.targets.push(&target.name);
            free.ready.extend((is_callable(target) && asked.may_use(&target.name)).then_some(&*target.name));
        }
        free
    }

    pub(crate) fn sentences(&self) -> String {
        if self.combos.is_empty() && self.targets.is_empty() {
            return "No configured model is known to be free. Mark one with `free = true` in the config.".into();
        }
        let mut others = [&self.combos[..], &self.targets].concat();
        others.retain(|name| !self.ready.contains(name));
        let lists =
            [("Free to use, as `metadata.model`", &self.ready), ("Free, but you cannot call these now", &others)];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.map(|(lead, names)| format!("{lead}: {}.", names.join(", "))).collect::<Vec<_>>().join(" ")
    }
}
