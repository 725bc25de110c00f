//! Edits Hermes' `config.yaml` line by line, which keeps its comments. The result is parsed again,
//! and refused unless it differs in our hooks alone.

use std::ops::Range;

use serde_json::{Value, json};

use super::agent::Agent;
use super::settings::{is_ours, ours_in};

pub(super) fn parse(text: &str) -> Result<Value, String> {
    if !text.lines().any(is_content) {
        return Ok(json!({}));
    }
    match serde_saphyr::from_str(text).map_err(|cause| format!("it is not YAML: {cause}"))? {
        Value::Null => Ok(json!({})),
        mapping @ Value::Object(_) => Ok(mapping),
        _ => Err("it is not a YAML mapping".into()),
    }
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim().starts_with('#')
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_item(line: &str) -> bool {
    line.trim_start().starts_with("- ") || line.trim() == "-"
}

struct Lines(Vec<String>);

impl Lines {
    /// The lines that belong to the key or item at `start`, itself not included.
    fn body(&self, start: usize) -> Range<usize> {
        let own = &self.0[start];
        let belongs = |line: &String| {
            indent(line) > indent(own) || (indent(line) == indent(own) && is_item(line) && !is_item(own))
        };
        let content = (start + 1..self.0.len()).filter(|&index| is_content(&self.0[index]));
        start + 1..content.take_while(|&index| belongs(&self.0[index])).last().unwrap_or(start) + 1
    }

    /// The outermost keys or items in `range`.
    fn children(&self, range: Range<usize>) -> Vec<usize> {
        let mut content = range.filter(|&index| is_content(&self.0[index]) && self.0[index].trim() != "---").peekable();
        let Some(first) = content.peek().map(|&index| &self.0[index]) else { return Vec::new() };
        content
            .filter(|&index| indent(&self.0[index]) == indent(first) && is_item(&self.0[index]) == is_item(first))
            .collect()
    }

    fn find(&self, range: Range<usize>, key: &str) -> Option<usize> {
        let is_key =
            |line: &str| line.split_once(':').is_some_and(|(own, _)| own.trim().trim_matches(['"', '\'']) == key);
        self.children(range).into_iter().find(|&index| is_key(&self.0[index]))
    }

    /// The line of `key` in `range`, made if need be, and without an inline `{}`, `[]` or `null`.
    fn open(&mut self, range: Range<usize>, key: &str, default_indent: usize) -> usize {
        let Some(index) = self.find(range.clone(), key) else {
            let depth = self.children(range.clone()).first().map_or(default_indent, |&index| indent(&self.0[index]));
            self.0.insert(range.end, format!("{}{key}:", " ".repeat(depth)));
            return range.end;
        };
        if let Some((name, rest)) = self.0[index].split_once(':')
            && let Some(after) =
                ["{}", "[]", "null", "~"].iter().find_map(|empty| rest.trim_start().strip_prefix(empty))
        {
            self.0[index] = format!("{name}:{after}");
        }
        index
    }

    fn take_out_ours(&mut self) {
        let Some(hooks) = self.find(0..self.0.len(), "hooks") else { return };
        let mut emptied = false;
        for event in self.children(self.body(hooks)).into_iter().rev() {
            let items = self.children(self.body(event));
            for &item in items.iter().rev() {
                let span = item..self.body(item).end;
                if is_ours(&self.0[span.clone()].iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")) {
                    self.0.drain(span);
                }
            }
            if !items.is_empty() && self.body(event).is_empty() {
                self.0.remove(event);
                emptied = true;
            }
        }
        if emptied && self.body(hooks).is_empty() {
            self.0.remove(hooks);
        }
    }

    fn add(&mut self, event: &str, hook: &Value) {
        let hooks = self.open(0..self.0.len(), "hooks", 0);
        let key = self.open(self.body(hooks), event, 2);
        let depth =
            self.children(self.body(key)).first().map_or(indent(&self.0[key]) + 2, |&item| indent(&self.0[item]));
        let fields = hook.as_object().into_iter().flatten().enumerate();
        let lines = fields.map(|(index, (name, value))| {
            format!("{}{} {name}: {}", " ".repeat(depth), if index == 0 { '-' } else { ' ' }, scalar(value))
        });
        let end = self.body(key).end;
        self.0.splice(end..end, lines);
    }
}

/// `value` as JSON, which YAML reads too once the characters that it forbids or breaks lines at are escaped.
fn scalar(value: &Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            text += &format!("\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}

pub(super) fn edit(text: &str, agent: Agent, command: Option<&str>) -> Result<String, String> {
    let mut lines = Lines(text.lines().filter(|line| line.trim_end() != "{}").map(String::from).collect());
    lines.take_out_ours();
    if let Some(command) = command {
        agent.events().iter().for_each(|event| lines.add(event, &agent.hook(command)));
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let edited: String = lines.0.iter().flat_map(|line| [line, newline]).collect();
    let is_right = |after: Value| {
        let has_ours = agent.events().iter().all(|event| ours_in(&after["hooks"][event]) == Vec::from_iter(command));
        has_ours && parse(text).is_ok_and(|before| without_ours(before) == without_ours(after))
    };
    let refusal = || "its `hooks` must be written one key or item to a line before it can be edited safely".into();
    parse(&edited).is_ok_and(is_right).then_some(edited).ok_or_else(refusal)
}

fn without_ours(mut settings: Value) -> Value {
    let mut hooks = settings["hooks"].take();
    if let Some(events) = hooks.as_object_mut() {
        events
            .values_mut()
            .filter_map(Value::as_array_mut)
            .for_each(|list| list.retain(|hook| ours_in(hook).is_empty()));
        events.retain(|_, list| !list.is_null() && *list != json!([]));
    }
    settings["hooks"] = if hooks == json!({}) { Value::Null } else { hooks };
    settings
}
