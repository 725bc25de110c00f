//! Edits Hermes' `config.yaml` line by line, which keeps its comments. The result is parsed again,
//! and refused unless it differs in our hooks alone.

use std::ops::Range;

use serde_json::{Value, json};

use super::ours::{Edit, hook_item, is_our_command, our_commands_in};
use crate::table::Hooks;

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

pub(super) fn edit(text: &str, spec: &Hooks, edit: &Edit) -> Result<String, String> {
    let Edit { takes_out_ours, command, events } = *edit;
    // No key can follow `{}`, which is how an empty file is saved.
    let lines = text.lines().filter(|line| line.trim_end() != "{}").map(String::from).collect();
    let mut document = Document { lines };
    if takes_out_ours {
        document.take_out_ours();
    }
    if let Some(command) = command {
        for event in events {
            document.add_hook(event, &hook_item(spec, event, command));
        }
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let edited: String = document.lines.iter().flat_map(|line| [line, newline]).collect();
    if !is_just_that_edit(text, &edited, spec, command) {
        return Err("its `hooks` must be written one key or item to a line before it can be edited safely".into());
    }
    Ok(edited)
}

fn is_just_that_edit(before: &str, after: &str, spec: &Hooks, command: Option<&str>) -> bool {
    let (Ok(before), Ok(after)) = (parse(before), parse(after)) else { return false };
    let has_command = spec.events.iter().all(|event| our_commands_in(&after["hooks"][event]) == command.as_slice());
    has_command && without_ours(before) == without_ours(after)
}

/// Without our hooks, and without the lists and the key `hooks` that are empty then.
fn without_ours(mut settings: Value) -> Value {
    let mut hooks = settings["hooks"].take();
    if let Some(events) = hooks.as_object_mut() {
        for list in events.values_mut().filter_map(Value::as_array_mut) {
            list.retain(|hook| our_commands_in(hook).is_empty());
        }
        events.retain(|_, list| !list.is_null() && *list != json!([]));
    }
    settings["hooks"] = if hooks == json!({}) { Value::Null } else { hooks };
    settings
}

/// YAML in block style. A key or an item is known by the index of its line.
struct Document {
    lines: Vec<String>,
}

impl Document {
    fn whole(&self) -> Range<usize> {
        0..self.lines.len()
    }

    /// The lines that belong to the key or item at `parent`, itself not included.
    fn body(&self, parent: usize) -> Range<usize> {
        let own = &self.lines[parent];
        let mut end = parent + 1;
        for (index, line) in self.lines.iter().enumerate().skip(parent + 1) {
            if !is_content(line) {
                continue;
            }
            // The items of a key's list may stand at the key's own depth.
            let is_own_item = indent(line) == indent(own) && is_item(line) && !is_item(own);
            if indent(line) <= indent(own) && !is_own_item {
                break;
            }
            end = index + 1;
        }
        parent + 1..end
    }

    /// The outermost keys or items in `range`.
    fn children(&self, range: Range<usize>) -> Vec<usize> {
        let mut content: Vec<usize> =
            range.filter(|&index| is_content(&self.lines[index]) && self.lines[index].trim() != "---").collect();
        if let Some(&first) = content.first() {
            let shape = |index: usize| (indent(&self.lines[index]), is_item(&self.lines[index]));
            content.retain(|&index| shape(index) == shape(first));
        }
        content
    }

    /// How deep the children in `range` stand, if there are any.
    fn depth_of_children(&self, range: Range<usize>) -> Option<usize> {
        self.children(range).first().map(|&child| indent(&self.lines[child]))
    }

    fn find_key(&self, range: Range<usize>, key: &str) -> Option<usize> {
        let is_key =
            |line: &str| line.split_once(':').is_some_and(|(name, _)| name.trim().trim_matches(['"', '\'']) == key);
        self.children(range).into_iter().find(|&index| is_key(&self.lines[index]))
    }

    /// The line of `key` in `range`, added if need be, and rid of an inline `{}`, `[]` or `null`.
    fn key_ready_for_children(&mut self, range: Range<usize>, key: &str, default_depth: usize) -> usize {
        let Some(index) = self.find_key(range.clone(), key) else {
            let depth = self.depth_of_children(range.clone()).unwrap_or(default_depth);
            self.lines.insert(range.end, format!("{}{key}:", " ".repeat(depth)));
            return range.end;
        };
        if let Some((name, value)) = self.lines[index].split_once(':')
            && let Some(comment) =
                ["{}", "[]", "null", "~"].iter().find_map(|empty| value.trim_start().strip_prefix(empty))
        {
            self.lines[index] = format!("{name}:{comment}");
        }
        index
    }

    /// It goes from the end to the start, so that no removal moves a line that is still to be looked at.
    fn take_out_ours(&mut self) {
        let Some(hooks) = self.find_key(self.whole(), "hooks") else { return };
        let mut has_removed_an_event = false;
        for event in self.children(self.body(hooks)).into_iter().rev() {
            let items = self.children(self.body(event));
            for &item in items.iter().rev() {
                let span = item..self.body(item).end;
                let words: Vec<&str> = self.lines[span.clone()].iter().map(|line| line.trim()).collect();
                if is_our_command(&words.join(" ")) {
                    self.lines.drain(span);
                }
            }
            if !items.is_empty() && self.body(event).is_empty() {
                self.lines.remove(event);
                has_removed_an_event = true;
            }
        }
        if has_removed_an_event && self.body(hooks).is_empty() {
            self.lines.remove(hooks);
        }
    }

    fn add_hook(&mut self, event: &str, hook: &Value) {
        let Some(fields) = hook.as_object() else { return };
        let hooks = self.key_ready_for_children(self.whole(), "hooks", 0);
        let list = self.key_ready_for_children(self.body(hooks), event, 2);
        let depth = self.depth_of_children(self.body(list)).unwrap_or(indent(&self.lines[list]) + 2);
        let end_of_list = self.body(list).end;
        for (index, (name, value)) in fields.iter().enumerate() {
            let marker = if index == 0 { '-' } else { ' ' };
            self.lines.insert(end_of_list + index, format!("{}{marker} {name}: {}", " ".repeat(depth), scalar(value)));
        }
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
