//! Reads what an outside scanner writes, which is SARIF 2.1.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::check::files::items;

/// One result of the scanner. All of it is outside data.
pub(super) struct Reported {
    /// As the scanner gives it, from whichever folder.
    pub(super) path: String,
    /// From 1, or 0 for the file as a whole.
    pub(super) line: usize,
    pub(super) rule: String,
    pub(super) message: String,
}

/// The error says why `output` is not the log of a whole scan.
pub(super) fn results_in(output: &[u8]) -> Result<Vec<Reported>, String> {
    let text = ledger_fs::decode_text(output, "its output").map_err(|cause| cause.to_string())?;
    let log: Value = serde_json::from_str(&text).map_err(|cause| format!("its output is not JSON: {cause}"))?;
    let runs =
        log["runs"].as_array().filter(|runs| !runs.is_empty()).ok_or("its output has no `runs`, as SARIF has")?;
    let mut reported = Vec::new();
    for run in runs {
        let has_failed = items(&run["invocations"]).iter().any(|invocation| invocation["executionSuccessful"] == false);
        // A run that found nothing has an empty list, and only one that did not work has none.
        let Some(results) = run["results"].as_array().filter(|_| !has_failed) else {
            return Err("its output says that the scan did not succeed".into());
        };
        reported.extend(results.iter().filter(|result| is_a_finding(result)).map(|result| read_result(run, result)));
    }
    Ok(reported)
}

/// A suppression is not honoured, since the skill's own author may have written it.
fn is_a_finding(result: &Value) -> bool {
    !matches!(result["kind"].as_str(), Some("pass" | "notApplicable"))
}

fn read_result(run: &Value, result: &Value) -> Reported {
    let at = |list: &Value, index: &Value| {
        index.as_u64().and_then(|index| list.get(index as usize).cloned()).unwrap_or_default()
    };
    let place = &result["locations"][0]["physicalLocation"];
    let artifact = &place["artifactLocation"];
    let listed = at(&run["artifacts"], &artifact["index"]);
    let uri = artifact["uri"].as_str().or(listed["location"]["uri"].as_str()).unwrap_or_default();
    let base = artifact["uriBaseId"].as_str().and_then(|id| run["originalUriBaseIds"][id]["uri"].as_str());
    let rule = at(&run["tool"]["driver"]["rules"], &result["ruleIndex"]);
    let rule_ids = [&result["ruleId"], &result["rule"]["id"], &rule["id"]];
    Reported {
        path: percent_decode_str(&format!("{}/{uri}", base.unwrap_or_default())).decode_utf8_lossy().into(),
        line: place["region"]["startLine"].as_u64().unwrap_or_default() as usize,
        rule: rule_ids.into_iter().find_map(Value::as_str).unwrap_or("outside").into(),
        message: result["message"]["text"].as_str().unwrap_or_default().into(),
    }
}
