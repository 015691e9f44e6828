//! Budgets, rates and usage.

mod budgets;
mod load;
