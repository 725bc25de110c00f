//! Words on a host, for the terminal and the page alike.

use skledger::HostReport;
use skledger::front_end::first_few;

/// Such as `team@3, tools@1`.
pub(crate) fn releases_of(host: &HostReport) -> String {
    Vec::from_iter(host.releases.iter().map(|(name, version)| format!("{name}@{version}"))).join(", ")
}

/// What sets a host apart, in a word or two each.
pub(crate) fn tags_of(host: &HostReport, own_host: &str) -> Vec<&'static str> {
    let tags = [("this machine", host.host == own_host), ("unsigned", !host.signed), ("retired", host.retired)];
    tags.into_iter().filter(|(_, applies)| *applies).map(|(tag, _)| tag).collect()
}

/// What needs a person: each with a word or two for its kind, and the rest of a sentence.
pub(crate) fn concerns_of(host: &HostReport) -> Vec<(&'static str, String)> {
    let mut concerns = Vec::from_iter(host.problem.clone().map(|problem| ("damaged", problem)));
    concerns.extend(host.withdrawn.iter().map(|release| ("withdrawn", format!("it still runs {release}"))));
    concerns.extend(host.refused.iter().map(|(bundle, why)| ("pull refused", format!("{bundle}: {why}"))));
    for digest in &host.waiting_redactions {
        let next_step = format!("an operator erases the blob with `skledger redact {}`", digest.short());
        concerns.push(("redaction waits", next_step));
    }
    if !host.unreviewed.is_empty() {
        concerns.push(("unreviewed", first_few(host.unreviewed.iter().cloned().collect())));
    }
    concerns
}
