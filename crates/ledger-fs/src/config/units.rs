//! Sizes and spans of time as people write them.

use std::time::Duration;

use ledger_core::{Error, Result};

/// Reads a number and a unit, and multiplies the number by the `factor_of` the unit, which is in lower case.
fn parse_with_unit(text: &str, factor_of: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().replace('_', "").to_lowercase();
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    let factor = factor_of(unit.trim())?;
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(factor);
    }
    let product = number.parse::<f64>().ok()? * factor as f64;
    if product < 1e18 { Some(product as u64) } else { None }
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
    parse_with_unit(text, factor)
        .ok_or_else(|| Error::Invalid(format!("{text:?} is not a size such as 4096, 512KiB or 1GB")))
}

/// Reads `90s`, `15m`, `1h`, `3d`, `2 weeks`, `6mo` or `1y`. Only `0` may go without a unit.
pub fn parse_duration(text: &str) -> Result<Duration> {
    const DAY: u64 = 86_400_000;
    if text.trim() == "0" {
        return Ok(Duration::ZERO);
    }
    let millis = |unit: &str| match unit {
        "ms" => Some(1),
        "s" | "sec" | "second" | "seconds" => Some(1000),
        "m" | "min" | "minute" | "minutes" => Some(60_000),
        "h" | "hour" | "hours" => Some(3_600_000),
        "d" | "day" | "days" => Some(DAY),
        "w" | "week" | "weeks" => Some(7 * DAY),
        "mo" | "month" | "months" => Some(30 * DAY),
        "y" | "year" | "years" => Some(365 * DAY),
        _ => None,
    };
    let invalid = || Error::Invalid(format!("{text:?} is not a span of time such as 90s, 1h, 3d or 1y"));
    parse_with_unit(text, millis).map(Duration::from_millis).ok_or_else(invalid)
}
