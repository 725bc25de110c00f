//! How a run ended.

use serde::{Deserialize, Serialize};

use crate::display::display_as_in_json;

/// How a run ended. The first that applies wins, in this order; `Failed` also comes after `ResourceLimit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The program could not be started.
    LaunchFailed,
    /// A log could not be written, or the runner was stopped; or, later, the exit status was not 0.
    Failed,
    /// It wrote more than the cap.
    OutputLimit,
    /// It, or a descendant that held its streams, outlasted the timeout.
    Timeout,
    /// It died of its CPU limit.
    ResourceLimit,
    /// An input has another hash afterwards.
    InputsChanged,
    /// A result is no regular file, lies behind a link, or is too large.
    ResultInvalid,
    /// A result is not there.
    ResultMissing,
    /// None of the above. That is evidence, not proof.
    Completed,
}

display_as_in_json!(Status);
