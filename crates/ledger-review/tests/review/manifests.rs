use ledger_review::{Check, validate_manifest};
use serde_json::{Value, json};

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(object) => object.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, inner)| pointers(inner, format!("{at}/{index}"), all))
        }
        _ => {}
    }
    all.push(at);
}

/// `value` with something of another kind somewhere in it.
pub(crate) fn mangled(value: &Value, rng: &mut fastrand::Rng) -> Value {
    let (mut all, mut value) = (Vec::new(), value.clone());
    pointers(&value, String::new(), &mut all);
    let odd = [
        json!(null),
        json!(-1),
        json!(1),
        json!(1e300),
        json!(""),
        json!("../\0"),
        json!([]),
        json!([[]]),
        json!({}),
        json!(true),
    ];
    *value.pointer_mut(rng.choice(&all).unwrap()).unwrap() = rng.choice(odd).unwrap();
    value
}

#[test]
fn a_mangled_contract_runs_or_creates_nothing_and_a_mangled_manifest_gets_a_verdict() {
    let (folder, rng) = (tempfile::tempdir().unwrap(), &mut fastrand::Rng::with_seed(8));
    let (file, mut check) = (folder.path().join("file.json"), Check::new(vec!["true".into()]));
    let contract = json!({
        "claim_id": "c", "software": [{"name": "n", "version": "1"}], "execution_artifacts": ["file.json"],
        "mathematics": {"assertion_tested": "a", "coefficient_domain": "Z", "conventions": "c", "inputs": [1], "bounds": {"n": 1}, "non_claims": ["n"]},
    });
    (check.root, check.contract, check.inputs) =
        (Some(folder.path().into()), Some(file.clone()), vec!["file.json".into()]);
    let mut manifests = Vec::new();
    for round in 0..60 {
        std::fs::write(&file, mangled(&contract, rng).to_string()).unwrap();
        check.output = Some(round.to_string());
        let run = check.run();
        assert_eq!(run.is_ok(), folder.path().join(round.to_string()).exists());
        manifests.extend(run.map(|run| run.manifest));
    }
    let verdicts = (0..1000).map(|round| {
        std::fs::write(&file, mangled(&manifests[round % manifests.len()], rng).to_string()).unwrap();
        validate_manifest(&file, None, false)
            .inspect_err(|error| assert!(error.to_string().starts_with("invalid manifest: ")))
            .is_ok()
    });
    assert!((100..900).contains(&verdicts.filter(|valid| *valid).count()));
}
