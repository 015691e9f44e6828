//! The TOML config: which providers, models and combos the router may use.
