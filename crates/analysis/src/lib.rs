//! Pure functions of a profile. Nothing here reads a file or knows a format.

pub mod compare;
pub mod grouping;
pub mod kernels;
pub mod labels;
pub mod rules;
pub mod stats;
