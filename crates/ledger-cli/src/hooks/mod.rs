//! Hooks add who made a change. Finding it stays the scan's job.

pub(crate) mod agent;
pub(crate) mod calls;
mod event;
mod json_settings;
pub(crate) mod run;
pub(crate) mod settings;
pub(crate) mod trouble;
mod yaml_settings;
