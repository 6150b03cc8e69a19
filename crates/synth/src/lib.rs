//! Writes generated profiles with known answers, in the real file formats.
//!
//! This crate depends on no other in the workspace, so a mistake in an importer or an analysis
//! cannot be mirrored here. A [`Run`] is built by hand for a small test, or simulated from a
//! [`Program`].

mod kernels;
mod program;
pub mod rocpd;
pub mod rrperf;
mod run;

pub use kernels::realistic_kernels;
pub use program::{Fault, Program};
pub use run::*;
