//! The findings of a scan as SARIF 2.1.0, which editors and code hosts read.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Map, Value, json};

use crate::commands::{ScanReport, SkillFinding};

const ESCAPED_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

impl ScanReport {
    /// A log with one run. Each path is relative to its root, whose name is the `uriBaseId`.
    pub fn to_sarif(&self) -> Value {
        let rules = BTreeSet::from_iter(self.findings.iter().map(|found| found.finding.rule_name()));
        let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id})).collect();
        let mut bases = Map::new();
        for (root, folder) in &self.folders {
            let path = percent_encode(folder.as_os_str().as_encoded_bytes(), ESCAPED_IN_A_PATH);
            bases.insert(root.clone(), json!({"uri": format!("file://{path}/")}));
        }
        let failures =
            self.failure.iter().map(|error| json!({"level": "error", "message": {"text": error.to_string()}}));
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "skledger", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
                "invocations": [{
                    "executionSuccessful": self.failure.is_none(),
                    "toolExecutionNotifications": failures.collect::<Vec<_>>(),
                }],
                "originalUriBaseIds": bases,
                "results": self.findings.iter().map(result_of).collect::<Vec<_>>(),
            }],
        })
    }
}

fn result_of(SkillFinding { finding, root, skill, .. }: &SkillFinding) -> Value {
    let uri = percent_encode(finding.file.as_bytes(), ESCAPED_IN_A_PATH).to_string();
    let mut place = json!({"artifactLocation": {"uri": uri, "uriBaseId": root}});
    if finding.line > 0 {
        place["region"] = json!({"startLine": finding.line});
    }
    // A viewer would show `[text](address)` in a message as a link.
    let excerpt = finding.excerpt.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({
        "ruleId": finding.rule_name(),
        "level": if finding.rule == "token" { "error" } else { "warning" },
        "message": {"text": format!("{}: {excerpt}", finding.rule)},
        "locations": [{"physicalLocation": place}],
        "properties": {"root": root, "skill": skill},
    })
}
