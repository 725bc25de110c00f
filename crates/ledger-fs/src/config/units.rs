//! Sizes and spans of time as people write them.

use std::time::Duration;

use ledger_core::{Error, Result};

fn scaled(text: &str, factor: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().replace('_', "").to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let factor = factor(unit.trim())?;
    match number.parse::<u64>() {
        Ok(whole) => whole.checked_mul(factor),
        Err(_) => {
            number.parse::<f64>().ok().map(|part| part * factor as f64).filter(|all| *all < 1e18).map(|all| all as u64)
        }
    }
}

/// Reads `4096`, `512KiB`, `1.5 GB` and the like as bytes. `K`, `M` and `G` alone are powers of 1024.
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    let factor = |unit: &str| match unit {
        "" | "b" => Some(1),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        "kb" => Some(1_000),
        "mb" => Some(1_000_000),
        "gb" => Some(1_000_000_000),
        _ => None,
    };
    scaled(text, factor).ok_or_else(|| Error::Invalid(format!("{text:?} is not a size such as 4096, 512KiB or 1GB")))
}

/// Reads `90s`, `15m`, `1h`, `3d`, `2 weeks`, `6mo` or `1y`. Only `0` may go without a unit.
pub fn parse_duration(text: &str) -> Result<Duration> {
    const DAY: u64 = 86_400_000;
    let millis = |unit: &str| match unit {
        "ms" => Some(1),
        "s" | "sec" | "second" | "seconds" => Some(1000),
        "m" | "min" | "minute" | "minutes" => Some(60_000),
        "h" | "hour" | "hours" => Some(3_600_000),
        "d" | "day" | "days" => Some(DAY),
        "w" | "week" | "weeks" => Some(7 * DAY),
        "mo" | "month" | "months" => Some(30 * DAY),
        "y" | "year" | "years" => Some(365 * DAY),
        _ => (text.trim() == "0").then_some(0),
    };
    let invalid = || Error::Invalid(format!("{text:?} is not a span of time such as 90s, 1h, 3d or 1y"));
    scaled(text, millis).map(Duration::from_millis).ok_or_else(invalid)
}
