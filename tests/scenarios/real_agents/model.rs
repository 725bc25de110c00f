//! A model that follows scripts, over the three protocols that the agents speak.
//!
//! A conversation plays the script that its first `PLAY:name` names. The server goes by no state: each call's id has its
//! step, and the agent sends all earlier calls back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use regex::Regex;
use serde_json::{Value, json};

/// A tool and its input. Codex's `apply_patch` takes plain text, and its `spawn_agent` is named `NAMESPACE.NAME`.
pub(super) type ToolCall = (&'static str, Value);
/// Each step has the calls that are made in parallel.
pub(super) type Script = Vec<Vec<ToolCall>>;

/// Hermes starts these conversations itself. Each has words of its prompt, and the name of its script.
const PROMPTS_OF_HERMES: [(&str, &str); 2] =
    [("background skill CURATOR", "curator"), ("Review the conversation above and update", "review")];

pub(super) struct Model {
    pub(super) url: String,
    requests: Arc<Mutex<String>>,
    _runtime: tokio::runtime::Runtime,
}

struct Numbered {
    id: String,
    tool: &'static str,
    input: Value,
}

impl Model {
    pub(super) fn start(scripts: Vec<(&'static str, Script)>) -> Self {
        let scripts = Arc::new(BTreeMap::from_iter(scripts));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<String>>::default();
        let all = requests.clone();
        let router = Router::new().fallback(|uri: Uri, body: String| async move {
            all.lock().unwrap().push_str(&body);
            answer(&scripts, uri.path(), &body)
        });
        runtime.spawn(async { axum::serve(listener, router).await });
        Self { url, requests, _runtime: runtime }
    }

    pub(super) fn was_told(&self, text: &str) -> bool {
        self.requests.lock().unwrap().contains(text)
    }
}

fn answer(scripts: &BTreeMap<&str, Script>, path: &str, body: &str) -> Response {
    let request: Value = serde_json::from_str(body).unwrap_or_default();
    let calls = next_calls(scripts, &request);
    let is_streamed = request["stream"] == true;
    match path {
        "/v1/messages" if is_streamed => event_stream(anthropic_events(&calls)),
        "/v1/responses" => event_stream(responses_events(&calls)),
        "/v1/chat/completions" if is_streamed => event_stream(vec![chat_completion(&calls, "delta")]),
        "/v1/chat/completions" => {
            ([(CONTENT_TYPE, "application/json")], chat_completion(&calls, "message").to_string()).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

/// None once the script has ended, and for a request without tools, such as one for a title.
fn next_calls(scripts: &BTreeMap<&str, Script>, request: &Value) -> Vec<Numbered> {
    let conversation = format!("{}{}", request["messages"], request["input"]);
    let marker = Regex::new("PLAY:([a-z]+)").unwrap().captures(&conversation);
    let of_hermes = PROMPTS_OF_HERMES.iter().find(|(prompt, _)| conversation.contains(prompt)).map(|(_, name)| *name);
    let Some(name) = of_hermes.or(marker.as_ref().map(|marker| &marker[1])) else { return Vec::new() };
    let Some(script) = scripts.get(name) else { return Vec::new() };
    let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let step = (0..script.len()).find(|step| !conversation.contains(&format!("call_{name}_{step}_")));
    let Some(step) = step.filter(|_| has_tools) else { return Vec::new() };
    let number = |(index, (tool, input)): (usize, &ToolCall)| Numbered {
        id: format!("call_{name}_{step}_{index}"),
        tool,
        input: input.clone(),
    };
    script[step].iter().enumerate().map(number).collect()
}

fn event_stream(events: Vec<Value>) -> Response {
    let mut body = String::new();
    for event in &events {
        match event["type"].as_str() {
            Some(name) => body += &format!("event: {name}\ndata: {event}\n\n"),
            None => body += &format!("data: {event}\n\ndata: [DONE]\n\n"),
        }
    }
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}

fn anthropic_events(calls: &[Numbered]) -> Vec<Value> {
    let mut blocks = Vec::new();
    for Numbered { id, tool, input } in calls {
        let start = json!({"type": "tool_use", "id": id, "name": tool, "input": {}});
        blocks.push((start, json!({"type": "input_json_delta", "partial_json": input.to_string()})));
    }
    if calls.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "All played."})));
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    // Claude Code joins the messages that have one id.
    let id = format!("msg_{}", fastrand::u64(..));
    let message =
        json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (start, delta)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop_reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn responses_events(calls: &[Numbered]) -> Vec<Value> {
    let mut items = Vec::new();
    for Numbered { id, tool, input } in calls {
        let mut item = match input {
            Value::String(text) => json!({"type": "custom_tool_call", "call_id": id, "name": tool, "input": text}),
            _ => json!({"type": "function_call", "call_id": id, "name": tool, "arguments": input.to_string()}),
        };
        if let Some((namespace, name)) = tool.split_once('.') {
            item["namespace"] = namespace.into();
            item["name"] = name.into();
        }
        items.push(item);
    }
    if calls.is_empty() {
        items.push(json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "All played."}]}));
    }
    let mut events = vec![json!({"type": "response.created", "response": {"id": "scripted"}})];
    events.extend(items.into_iter().map(|item| json!({"type": "response.output_item.done", "item": item})));
    events.push(json!({"type": "response.completed", "response": {"id": "scripted"}}));
    events
}

/// `key` is `message` in a whole reply, and `delta` in a piece of a stream.
fn chat_completion(calls: &[Numbered], key: &str) -> Value {
    let tool_call = |(index, Numbered { id, tool, input }): (usize, &Numbered)| json!({"index": index, "id": id, "type": "function", "function": {"name": tool, "arguments": input.to_string()}});
    let choice = if calls.is_empty() {
        json!({"index": 0, key: {"role": "assistant", "content": "All played."}, "finish_reason": "stop"})
    } else {
        let tool_calls: Vec<_> = calls.iter().enumerate().map(tool_call).collect();
        json!({"index": 0, key: {"role": "assistant", "tool_calls": tool_calls}, "finish_reason": "tool_calls"})
    };
    json!({"id": "scripted", "object": "chat.completion", "created": 1, "model": "scripted", "choices": [choice]})
}
