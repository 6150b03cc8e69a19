//! Answers and their views. An answer's JSON is the wire contract; text and Markdown are drawn
//! from the same struct, so they cannot disagree with it.

pub mod comparison;
pub mod diagnosis;
pub mod document;
pub mod finding;
pub mod kernel;
pub mod kernels;
pub mod markdown;
mod note;
mod page;
pub mod ranks;
pub mod terminal;
pub mod timeline;
pub mod units;
pub mod what_if;

pub use note::{Note, notes_of};
pub use page::{Budget, Omitted, Page};
