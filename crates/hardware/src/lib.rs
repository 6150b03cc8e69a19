//! What is known of GPUs without a profile: specifications, counters, formulas and occupancy.

pub mod architecture;
pub mod formulas;
pub mod glossary;
pub mod gpu;
pub mod metrics;
pub mod occupancy;
pub mod passes;

/// The data files are embedded, and a test reads each, so a failure cannot reach a user.
fn embedded<T: serde::de::DeserializeOwned>(yaml: &str) -> T {
    serde_yaml::from_str(yaml).unwrap_or_else(|error| unreachable!("embedded data: {error}"))
}
