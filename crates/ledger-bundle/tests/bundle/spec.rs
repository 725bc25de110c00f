use ledger_bundle::Spec;

use crate::open;

fn errors(files: &[(&str, &str)]) -> Vec<String> {
    let message = open(files).0.err().unwrap().to_string();
    let errors = message.strip_prefix("invalid agent spec: ").unwrap().split("; ");
    errors.map(|error| error.split(": ").next().unwrap().into()).collect()
}

#[test]
fn each_rule_of_the_config_names_its_key() {
    for (yaml, path) in [
        ("executor: {type: other}", "executor.type"),
        ("executor: fast", "executor"),
        ("compaction: {}", "compaction"),
        ("executor: {type: claude_sdk, connection: {a: b}}", "executor.connection"),
        ("executor: {auth: {type: api_key}}", "executor.auth.api_key"),
        ("executor: {auth: {type: magic}}", "executor.auth.type"),
        ("llm: {model: ''}", "llm.model"),
        ("interaction: {modalities: {output: [video]}}", "interaction.modalities.output"),
        ("tools: {agents: [nobody]}", "tools.agents"),
        ("tools: {a: {type: mcp, command: x, headers: {a: b}}}", "mcp_servers['a'].headers"),
        ("name: ui", "name"),
        ("name: two words", "name"),
        ("os_env: {start_in_scratch: true, fork: true}", "os_env.start_in_scratch"),
        ("os_env: {sandbox: {type: none, egress_rules: [a]}}", "os_env.sandbox.egress_rules"),
        ("a: [", "config.yaml"),
    ] {
        assert_eq!(errors(&[("config.yaml", &format!("spec_version: 1\n{yaml}"))]), [path], "{yaml}");
    }
}

#[test]
fn all_errors_come_at_once() {
    let files = [
        ("config.yaml", "spec_version: 2\ncompaction: {trigger_threshold: 2, recent_window: -1}"),
        ("skills/a/SKILL.md", "---\nname: unclosed\ndescription: x"),
        ("tools/mcp/a.yaml", "name: twice\ntransport: http"),
        ("tools/python/twice.py", ""),
        ("agents/x/config.yaml", "name: same"),
        ("agents/y/config.yaml", "name: same\nspec_version: 1"),
    ];
    let expected = [
        "spec_version",
        "compaction",
        "compaction.trigger_threshold",
        "compaction.recent_window",
        "skills/a/SKILL.md",
        "tools",
        "mcp_servers['twice'].url",
        "sub_agents['same'].spec_version",
        "sub_agents",
    ];
    assert_eq!(errors(&files), expected);
    assert_eq!(errors(&[("README.md", "")]), ["config.yaml"]);
}

const CONFIG: &str = "# 代理\nspec_version: 1\nname: on\n\ninstructions: read me.md\nexecutor: {config: {harness: unheard-of}}\ntools:\n  web_search: {type: mcp, command: $KEEP, env: {A: 'x${A}y$B $5'}}\n";

fn spec(config: &[u8]) -> ledger_core::Result<Spec> {
    Ok(open(&[("config.yaml", config), ("read me.md", b"Be kind.")]).0?.spec().clone())
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let clean = spec(CONFIG.as_bytes()).unwrap();
    assert_eq!([clean.name.as_deref(), clean.instructions.as_deref()], [Some("on"), Some("Be kind.")]);
    let windows = format!("\u{feff}{}\r\n", CONFIG.replace('\n', "\r\n"));
    assert_eq!(spec(windows.as_bytes()).unwrap(), clean);
    assert_eq!(spec(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), clean);
}

#[test]
fn a_mangled_config_is_read_or_refused_by_name() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let mut bytes = CONFIG.as_bytes().to_vec();
        for _ in 0..rng.u8(1..4) {
            bytes[rng.usize(..CONFIG.len())] = *rng.choice(b"\n:[]{}&*!|>'\"- \t\0\xff$").unwrap();
        }
        match spec(&bytes).and_then(|spec| spec.expanded(&Default::default())) {
            Ok(spec) => assert_eq!(spec.config["spec_version"].as_f64(), Some(1.0)),
            Err(error) => assert!(error.to_string().starts_with("invalid agent spec: "), "{error}"),
        }
    }
}

#[test]
fn expansion_is_one_pass_in_few_places_and_never_quotes_a_value() {
    let (spec, mut variables) =
        (spec(CONFIG.as_bytes()).unwrap(), std::collections::BTreeMap::from([("A".into(), "se$cret".into())]));
    let error = spec.expanded(&variables).unwrap_err().to_string();
    assert!(error.ends_with("env.A: the variable B is not set") && !error.contains("cret"), "{error}");
    variables.insert("B".into(), String::new());
    let settings = spec.expanded(&variables).unwrap().mcp_servers.remove(0).settings;
    assert_eq!([&settings["env"]["A"], &settings["command"]], ["xse$crety $5", "$KEEP"]);
}

#[test]
fn a_dollar_sign_has_no_escape_and_a_reference_has_no_default() {
    let variables = std::collections::BTreeMap::from([("A".into(), "$1".into()), ("a.b".into(), "dotted".into())]);
    let expand = |text: &str| {
        let config = format!("spec_version: 1\nllm: {{model: m, connection: '{text}'}}");
        spec(config.as_bytes()).unwrap().expanded(&variables).map(|spec| spec.config["llm"]["connection"].clone())
    };
    for (text, expanded) in [
        ("pa$$ $ ${} ${5} ${A $", "pa$$ $ ${} ${5} ${A $"),
        ("$$A \\$A $Aé $A.b ${a.b}", "$$1 \\$1 $1é $1.b dotted"),
        ("${x$A}", "${x$1}"),
    ] {
        assert_eq!(expand(text).unwrap(), expanded);
    }
    assert!(expand("${B:-default}").unwrap_err().to_string().ends_with("the variable B:-default is not set"));
    assert!(!format!("{:?}", ledger_bundle::LoadOptions::expand(variables.clone())).contains("dotted"));
}

#[test]
fn a_header_of_an_mcp_server_is_expanded_in_a_file_and_in_the_config() {
    let server = "url: 'https://example.org'\nheaders: {Authorization: 'Bearer ${TOKEN}', $TOKEN: plain}";
    let config = format!("spec_version: 1\ntools:\n  inline:\n    type: mcp\n    {}", server.replace('\n', "\n    "));
    let file = format!("name: filed\ntransport: http\n{server}");
    let (bundle, _folder) = open(&[("config.yaml", config), ("tools/mcp/filed.yaml", file)]);
    let spec = bundle.unwrap().spec().clone();
    let expanded = spec.expanded(&[("TOKEN".into(), "abc".into())].into()).unwrap();
    let headers = serde_json::json!({"Authorization": "Bearer abc", "$TOKEN": "plain"});
    let of_servers: Vec<_> = expanded.mcp_servers.iter().map(|server| &server.settings["headers"]).collect();
    assert_eq!(of_servers, [&headers, &headers]);
    assert_eq!(expanded.config["tools"]["inline"]["headers"], headers);
    assert_eq!(spec.mcp_servers[0].settings["headers"]["Authorization"], "Bearer ${TOKEN}");
}
