//! What is known about GPUs: specifications and the formulas over their counters.

pub mod formulas;
