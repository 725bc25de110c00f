//! Times as people read them.

use skledger::front_end::in_local_zone;

pub(crate) const DAY: &str = "%Y-%m-%d";
pub(crate) const MINUTE: &str = "%Y-%m-%d %H:%M";
pub(crate) const EXACT: &str = "%Y-%m-%d %H:%M:%S %:z";

/// An entry's `ts` in local time. One that cannot be read is shown as it is.
pub(crate) fn shown(ts: &str, format: &str) -> String {
    match ts.parse() {
        Ok(time) => in_local_zone(time).strftime(format).to_string(),
        Err(_) => ts.into(),
    }
}
