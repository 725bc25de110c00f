//! Replaces `${NAME}` and `$NAME` in the few places where a spec may hold credentials.

use std::collections::BTreeMap;

use ledger_core::{Error, Result};
use serde_json::Value;

use super::Spec;

const IN_CONFIG: [&str; 4] =
    ["/llm/connection", "/executor/connection", "/executor/auth/api_key", "/executor/auth/base_url"];
const IN_SERVER: [&str; 3] = ["url", "headers", "env"];

struct Expansion<'a> {
    variables: &'a BTreeMap<String, String>,
    /// They quote the spec, never a value.
    unset: Vec<String>,
}

impl Spec {
    /// A copy in which references are replaced from `variables`, in connections, API keys, the
    /// settings of built-in tools, and MCP servers' `url`, `headers` and `env`. An unset one is an error.
    pub fn expanded(&self, variables: &BTreeMap<String, String>) -> Result<Self> {
        let (mut spec, mut expansion) = (self.clone(), Expansion { variables, unset: Vec::new() });
        expansion.agent(&mut spec, "");
        if expansion.unset.is_empty() {
            Ok(spec)
        } else {
            Err(Error::Invalid(format!("invalid agent spec: {}", expansion.unset.join("; "))))
        }
    }
}

impl Expansion<'_> {
    fn agent(&mut self, spec: &mut Spec, start: &str) {
        for pointer in IN_CONFIG {
            let path = format!("{start}{}", pointer[1..].replace('/', "."));
            spec.config.pointer_mut(pointer).into_iter().for_each(|value| self.value(value, &path));
        }
        let builtins = spec.config.pointer_mut("/tools/builtins").and_then(Value::as_array_mut).into_iter().flatten();
        for (key, value) in builtins.filter_map(Value::as_object_mut).flatten().filter(|(key, _)| *key != "name") {
            self.value(value, &format!("{start}tools.builtins.{key}"));
        }
        for (server, key) in (0..spec.mcp_servers.len()).flat_map(|server| IN_SERVER.map(|key| (server, key))) {
            let server = &mut spec.mcp_servers[server];
            let Some(value) = server.settings.get_mut(key) else { continue };
            self.value(value, &format!("{start}mcp_servers['{}'].{key}", server.name));
            let inline = spec.config.get_mut("tools").and_then(|tools| tools.get_mut(&server.name)?.get_mut(key));
            inline.into_iter().for_each(|inline| inline.clone_from(value));
        }
        for agent in &mut spec.sub_agents {
            self.agent(agent, &format!("{start}sub_agents['{}'].", agent.name.as_deref().unwrap_or_default()));
        }
    }

    fn value(&mut self, value: &mut Value, path: &str) {
        match value {
            Value::String(text) => *text = self.text(text, path),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item, path)),
            Value::Object(object) => {
                object.iter_mut().for_each(|(key, item)| self.value(item, &format!("{path}.{key}")))
            }
            _ => {}
        }
    }

    /// One pass, so that a `$` in a value is never taken for a reference.
    fn text(&mut self, text: &str, path: &str) -> String {
        let mut pieces = text.split('$');
        let mut done = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let bare =
                || piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
            let (name, rest) = piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or_else(bare);
            match self.variables.get(name) {
                _ if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => done.extend(["$", piece]),
                Some(value) => done.extend([value, rest]),
                None => self.unset.push(format!("{path}: the variable {name} is not set")),
            }
        }
        done
    }
}
