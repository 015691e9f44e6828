//! What the operator may change at run time: the switch, the config, provider keys and the catalog's prices.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::catalog_store::StoredCatalog;
use super::{Secrets, Settings};
use crate::audit::{Difference, Event, Party};
use crate::cache::Cached;
use crate::catalog::Catalog;
use crate::config::{Config, ConfigError, Connections, Deployed, catalog_ids};
use crate::store::{Shared, Store, StoreError, Write};
use crate::vars::Vars;

const NAME: &str = "settings";
const MAX_AGE: Duration = Duration::from_secs(5);

/// The stored overrides of what was deployed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stored {
    pub enabled: Option<bool>,
    pub config: Option<String>,
    /// Counts the changes of `config`.
    pub config_version: u64,
    /// When a provider's key was last stored, so that every instance rereads its secrets.
    pub secrets_changed: Option<Timestamp>,
    /// How the ids of stopped sessions start, and until when each such hint is needed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stop_hints: BTreeMap<String, Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    catalog: Option<StoredCatalog>,
}

impl Stored {
    fn catalog_version(&self) -> Option<&str> {
        self.catalog.as_ref().map(|catalog| catalog.version.as_str())
    }
}

/// The settings as they were at one moment.
pub(crate) struct Snapshot {
    pub enabled: bool,
    pub config: Arc<Config>,
    /// Why the stored config is not in use: a later deployment may have made it wrong.
    pub config_fault: Option<ConfigError>,
    pub vars: Arc<Vars>,
    pub connections: Connections,
    pub stored: Stored,
}

pub(crate) struct Live {
    pub secrets: Secrets,
    store: Store,
    shared: Shared,
    enabled: bool,
    deployed: Deployed,
    /// As it was at the start, so its prices may be old.
    deployed_config: Arc<Config>,
    current: Cached<Snapshot>,
}

impl Live {
    pub(crate) async fn new(store: Store, mut secrets: Secrets, settings: &Settings) -> Result<Self, ConfigError> {
        let deployed_config = Arc::new(config_at_start(&store, &settings.deployed, secrets.last_read()).await?);
        Ok(Self {
            secrets,
            shared: Shared::new(store.clone()),
            store,
            enabled: settings.enabled,
            deployed: settings.deployed.clone(),
            deployed_config,
            current: Cached::new(MAX_AGE),
        })
    }

    pub(crate) async fn current(&self) -> Result<Arc<Snapshot>, StoreError> {
        self.current.get(|| self.load()).await
    }

    /// Whether the deployed config has an issuer, which is known without reading the store.
    pub(crate) fn deploys_issuers(&self) -> bool {
        !self.deployed_config.issuers.is_empty()
    }

    /// As stored now, for an operator whose last change may have gone to another instance.
    pub(crate) async fn latest(&self) -> Result<Arc<Snapshot>, StoreError> {
        self.current.clear();
        self.current().await
    }

    /// What `text` would give as the stored config.
    pub(crate) async fn check(&self, text: &str) -> Result<Result<Config, ConfigError>, StoreError> {
        let catalog = self.catalog_of(&catalog_ids(text, &self.deployed.named)).await?;
        Ok(Config::stored(&catalog, text, &self.deployed, &self.deployed_config))
    }

    /// The catalog as it is stored now, with the updates of these providers only.
    pub(crate) async fn catalog_of(&self, ids: &[String]) -> Result<Catalog, StoreError> {
        match &self.latest().await?.stored.catalog {
            Some(catalog) => catalog.read(&self.store, ids).await,
            None => Ok(Catalog::default()),
        }
    }

    pub(crate) async fn whole_catalog(&self, current: &Snapshot) -> Result<Catalog, StoreError> {
        match &current.stored.catalog {
            Some(catalog) => catalog.read_all(&self.store).await,
            None => Ok(Catalog::default()),
        }
    }

    /// Fails if the deployed config, or the stored one in use, names a model that `catalog` lacks.
    pub(crate) fn check_catalog(&self, current: &Snapshot, catalog: &Catalog) -> Result<(), ConfigError> {
        Config::deployed_over(catalog, &self.deployed, &current.vars)?;
        if let (Some(text), None) = (&current.stored.config, &current.config_fault) {
            Config::stored(catalog, text, &self.deployed, &self.deployed_config)?;
        }
        Ok(())
    }

    /// Returns false, and changes nothing, if the catalog or the config is no longer that of `current`.
    pub(crate) async fn replace_catalog(
        &self,
        event: Event<'_>,
        current: &Snapshot,
        catalog: &Catalog,
    ) -> Result<bool, StoreError> {
        let old = &current.stored;
        let mut new = None;
        if !catalog.updates.is_empty() {
            new = Some(StoredCatalog::write(&self.store, catalog, &self.catalog_ids_in_use(old)).await?);
        }
        let new_version = new.as_ref().map(|new| new.version.as_str());
        let replace = |stored: &mut Stored| {
            // A write whose reply was lost is tried again, and then finds its own version.
            let is_done = stored.catalog_version() == new_version;
            let difference = Difference::of_field("version", stored.catalog_version(), new_version);
            let is_same =
                stored.catalog_version() == old.catalog_version() && stored.config_version == old.config_version;
            stored.catalog.clone_from(&new);
            (is_done || is_same).then_some(difference)
        };
        let is_replaced = self.change_audited(event, "catalog", replace).await?.is_some();
        let unused = if is_replaced { &old.catalog } else { &new };
        if let Some(unused) = unused {
            unused.delete(&self.store).await;
        }
        Ok(is_replaced)
    }

    /// Stores what `change` makes of the overrides, unless it returns false. Other instances follow within 5 s.
    pub(crate) async fn change(&self, change: impl Fn(&mut Stored) -> bool) -> Result<Option<Stored>, StoreError> {
        self.modify(|mut stored| change(&mut stored).then_some((stored, None)))
            .await
    }

    /// Stores a change with its entry in the audit trail. `change` says what it did, or gives `None` to store nothing.
    pub(crate) async fn change_audited(
        &self,
        event: Event<'_>,
        target: &str,
        change: impl Fn(&mut Stored) -> Option<Difference>,
    ) -> Result<Option<Stored>, StoreError> {
        let with_entry = |mut stored| {
            let entry = event.entry(Party::unnamed(target), change(&mut stored)?);
            Some((stored, Some(entry)))
        };
        self.modify(with_entry).await
    }

    async fn modify(
        &self,
        change: impl Fn(Stored) -> Option<(Stored, Option<Write>)>,
    ) -> Result<Option<Stored>, StoreError> {
        let changed = self
            .shared
            .modify_with(NAME, |stored| change(stored.unwrap_or_default()))
            .await;
        self.current.clear();
        changed
    }

    async fn load(&self) -> Result<Snapshot, StoreError> {
        let stored: Stored = self.shared.read(NAME).await?.unwrap_or_default();
        let vars = self.secrets.vars(stored.secrets_changed).await;
        let is_unchanged = |last: &Arc<Snapshot>| {
            last.stored.config == stored.config && last.stored.catalog_version() == stored.catalog_version()
        };
        let (config, config_fault) = match self.current.last().filter(is_unchanged) {
            Some(last) => (last.config.clone(), last.config_fault.clone()),
            // Boxed, because its future is large and rarely needed.
            None => Box::pin(self.config_of(&stored, &vars)).await?,
        };
        let connections = Connections::new(&config, &vars);
        let enabled = stored.enabled.unwrap_or(self.enabled);
        Ok(Snapshot {
            enabled,
            config,
            config_fault,
            vars,
            connections,
            stored,
        })
    }

    /// The config in force, and why the stored one is not, if that is so.
    async fn config_of(&self, stored: &Stored, vars: &Vars) -> Result<(Arc<Config>, Option<ConfigError>), StoreError> {
        let mut catalog = Catalog::default();
        if let Some(updates) = &stored.catalog {
            catalog = updates.read(&self.store, &self.catalog_ids_in_use(stored)).await?;
        }
        let mut fault = None;
        if let Some(text) = &stored.config {
            match Config::stored(&catalog, text, &self.deployed, &self.deployed_config) {
                Ok(config) => return Ok((Arc::new(config), None)),
                Err(error) => {
                    tracing::error!(%error, "the stored config is wrong for this deployment; the deployed one is in use");
                    fault = Some(error);
                }
            }
        }
        if catalog.updates.is_empty() {
            return Ok((self.deployed_config.clone(), fault));
        }
        let repriced = Config::deployed_over(&catalog, &self.deployed, vars);
        Ok((repriced.map_or_else(|_| self.deployed_config.clone(), Arc::new), fault))
    }

    fn catalog_ids_in_use(&self, stored: &Stored) -> Vec<String> {
        let providers = self.deployed_config.providers.values();
        let mut ids: Vec<_> = providers.filter_map(|provider| provider.catalog_id.clone()).collect();
        ids.extend(catalog_ids(
            stored.config.as_deref().unwrap_or_default(),
            &self.deployed.named,
        ));
        ids.sort();
        ids.dedup();
        ids
    }
}

/// Reads the store only if the built-in catalog will not do, as when the config names a model that an update added.
async fn config_at_start(store: &Store, deployed: &Deployed, vars: &Vars) -> Result<Config, ConfigError> {
    let fault = match Config::deployed(deployed, vars) {
        Ok(config) => return Ok(config),
        Err(fault) => fault,
    };
    let Ok(Some(Stored {
        catalog: Some(updates), ..
    })) = Shared::new(store.clone()).read(NAME).await
    else {
        return Err(fault);
    };
    let catalog = updates.read(store, &catalog_ids(&deployed.text, &deployed.named)).await;
    Config::deployed_over(&catalog.map_err(|_| fault)?, deployed, vars)
}
