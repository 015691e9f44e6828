//! The built-in list of providers, models and prices.
