//! Replaces `${NAME}` and `$NAME` in the few places where a spec may hold credentials.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ledger_core::Result;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{McpServer, Spec, invalid_spec};

/// JSON pointers into an agent's config.
const EXPANDED_IN_CONFIG: [&str; 4] =
    ["/llm/connection", "/executor/connection", "/executor/auth/api_key", "/executor/auth/base_url"];
const EXPANDED_IN_SERVER: [&str; 3] = ["url", "headers", "env"];

/// Any other `$` stands for itself. Unlike in a shell, there is no escape and no default value, and that
/// is why no crate for shell expansion is used: it would change a password that holds `$$`.
#[allow(clippy::expect_used, reason = "the pattern is a constant, and a test runs it")]
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([A-Za-z_][^}$]*)\}|\$([A-Za-z_][A-Za-z0-9_]*)").expect("a valid pattern"));

impl Spec {
    /// A copy in which references are replaced from `variables`, in connections, API keys, the
    /// settings of built-in tools, and MCP servers' `url`, `headers` and `env`. An unset one is an error.
    pub fn expanded(&self, variables: &BTreeMap<String, String>) -> Result<Self> {
        let mut spec = self.clone();
        let mut expander = Expander { variables, errors: Vec::new() };
        expander.expand_agent(&mut spec, "");
        if expander.errors.is_empty() { Ok(spec) } else { Err(invalid_spec(&expander.errors)) }
    }
}

/// In each method, `prefix` or `path` says where in the spec it is, for errors.
struct Expander<'a> {
    variables: &'a BTreeMap<String, String>,
    /// They quote the spec, and never a variable's value.
    errors: Vec<String>,
}

impl Expander<'_> {
    fn expand_agent(&mut self, spec: &mut Spec, prefix: &str) {
        for pointer in EXPANDED_IN_CONFIG {
            if let Some(value) = spec.config.pointer_mut(pointer) {
                let dotted = pointer.trim_start_matches('/').replace('/', ".");
                self.expand_value(value, &format!("{prefix}{dotted}"));
            }
        }
        if let Some(Value::Array(builtins)) = spec.config.pointer_mut("/tools/builtins") {
            for settings in builtins.iter_mut().filter_map(Value::as_object_mut) {
                for (key, value) in settings.iter_mut().filter(|(key, _)| *key != "name") {
                    self.expand_value(value, &format!("{prefix}tools.builtins.{key}"));
                }
            }
        }
        for server in &mut spec.mcp_servers {
            self.expand_server(server, &mut spec.config, prefix);
        }
        for agent in &mut spec.sub_agents {
            let prefix = format!("{prefix}sub_agents['{}'].", agent.name.as_deref().unwrap_or_default());
            self.expand_agent(agent, &prefix);
        }
    }

    fn expand_server(&mut self, server: &mut McpServer, config: &mut Value, prefix: &str) {
        for key in EXPANDED_IN_SERVER {
            let Some(value) = server.settings.get_mut(key) else { continue };
            self.expand_value(value, &format!("{prefix}mcp_servers['{}'].{key}", server.name));
            // A server that is declared in the config has a second copy of its settings there.
            if let Some(copy) = config.get_mut("tools").and_then(|tools| tools.get_mut(&server.name)?.get_mut(key)) {
                copy.clone_from(value);
            }
        }
    }

    fn expand_value(&mut self, value: &mut Value, path: &str) {
        match value {
            Value::String(text) => *text = self.expand_text(text, path),
            Value::Array(items) => {
                for item in items {
                    self.expand_value(item, path);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.expand_value(field, &format!("{path}.{key}"));
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// One pass, so that a `$` in a variable's value is never taken for a reference.
    fn expand_text(&mut self, text: &str, path: &str) -> String {
        let look_up = |reference: &Captures| {
            let (_, [name]) = reference.extract();
            let Some(value) = self.variables.get(name) else {
                self.errors.push(format!("{path}: the variable {name} is not set"));
                return "";
            };
            value.as_str()
        };
        REFERENCE.replace_all(text, look_up).into_owned()
    }
}
