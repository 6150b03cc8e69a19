//! Why a call failed, in a form that a model can act on.

use import::ImportError;
use model::kernel_name::printable;

const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct ToolError {
    /// Stable, and listed in docs/errors.md.
    pub code: &'static str,
    /// What was wrong and what to try.
    pub message: String,
}

impl ToolError {
    pub fn new(code: &'static str, message: impl AsRef<str>) -> Self {
        Self { code, message: printable(message.as_ref(), MAX_MESSAGE_CHARS) }
    }

    pub fn invalid_argument(message: impl AsRef<str>) -> Self {
        Self::new("invalid_argument", message)
    }

    pub fn internal(what: impl std::fmt::Display) -> Self {
        Self::new(
            "internal_error",
            format!("{what}. This is a bug in Ridgeline; please report it."),
        )
    }

    pub(crate) fn unknown_name<'a>(
        kind: &str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        let known = known.collect::<Vec<_>>().join(", ");
        Self::new(
            "unknown_name",
            format!("There is no {kind} `{}`. Use one of: {known}.", printable(name, 80)),
        )
    }

    /// Says which of several paths the error is about.
    pub(crate) fn in_argument(self, argument: &str) -> Self {
        Self::new(self.code, format!("{argument}: {}", self.message))
    }
}

impl From<ImportError> for ToolError {
    fn from(error: ImportError) -> Self {
        Self::new(error.code(), error.to_string())
    }
}
