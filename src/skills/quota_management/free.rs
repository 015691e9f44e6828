//! The models and combos that cost nothing.

use crate::config::Target;
use crate::router::HealthOverview;
use crate::skills::report_request::ReportRequest;

pub(crate) struct FreeModels<'a> {
    /// Those whose every target is free.
    pub combos: Vec<&'a str>,
    pub targets: Vec<&'a str>,
    /// Those of both that the router would call for this caller now.
    pub ready: Vec<&'a str>,
}

impl<'a> FreeModels<'a> {
    pub(crate) fn of(request: &'a ReportRequest, overview: &HealthOverview) -> Self {
        let config = &request.settings.config;
        let is_free = |target: &Target| target.spec.is_free() && request.covers(&target.name);
        let combos = config
            .combos
            .iter()
            .filter(|(_, combo)| combo.targets.iter().all(is_free));
        let targets = config.pool.iter().filter(|target| is_free(target));
        let mut free = Self {
            combos: Vec::new(),
            targets: Vec::new(),
            ready: Vec::new(),
        };
        let is_callable = |target: &Target| overview.of(target).is_callable();
        for (name, combo) in combos {
            free.combos.push(name);
            if combo.targets.iter().any(is_callable) && request.may_use(name) {
                free.ready.push(name);
            }
        }
        for target in targets {
            free.targets.push(&target.name);
            if is_callable(target) && request.may_use(&target.name) {
                free.ready.push(&target.name);
            }
        }
        free
    }

    pub(crate) fn sentences(&self) -> String {
        if self.combos.is_empty() && self.targets.is_empty() {
            return "No configured model is known to be free. Mark one with `free = true` in the config.".into();
        }
        let mut others = [&self.combos[..], &self.targets].concat();
        others.retain(|name| !self.ready.contains(name));
        let lists = [
            ("Free to use, as `metadata.model`", &self.ready),
            ("Free, but you cannot call these now", &others),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists
            .map(|(lead, names)| format!("{lead}: {}.", names.join(", ")))
            .collect::<Vec<_>>()
            .join(" ")
    }
}
