//! What servers and models really answer.

use serde_json::{Value, json};

use super::server::{Response, saying};
use super::{Server, session, skill};
use crate::world::{World, column};

fn ready() -> (World, Server) {
    let world = World::with(&["foo"]);
    session(&world, "hello");
    let server = Server::start(&world);
    (world, server)
}

fn failing(status: u16, retry_after: &str) -> Response {
    (status, format!("retry-after: {retry_after}\r\n"), json!({"error": {"message": "Not now."}}))
}

#[test]
fn a_failure_that_may_pass_is_tried_again_and_no_other() {
    let (world, server) = ready();
    for (status, retry_after) in [(408, "0"), (409, "Sun, 06 Nov 1994 08:49:37 GMT"), (429, "0.01"), (503, "soon")] {
        server.respond(failing(status, retry_after));
        server.reply(&["NONE".into()]);
        world.ok("learn t.json --again");
    }
    assert_eq!(server.prompts().len(), 8);

    (0..4).for_each(|_| server.respond(failing(500, "0")));
    world.refuses("learn t.json --again", 1, "500 Internal Server Error at the last of 4 tries");
    server.respond(failing(401, "0"));
    world.refuses("learn t.json --again", 1, "Not now.");
    for long_wait in ["3600", "Fri, 31 Dec 9999 23:59:59 GMT"] {
        server.respond(failing(429, long_wait));
        world.refuses("learn t.json --again", 1, "which is over the timeout");
    }
    assert_eq!(server.prompts().len(), 15);
}

#[test]
fn the_pause_is_as_long_as_the_server_asks() {
    let (world, server) = ready();
    server.respond(failing(429, "1"));
    server.reply(&["NONE".into()]);
    world.shell("SKLEDGER_LOG=debug skledger learn t.json").exits(0).warns("pause=1s");
}

#[test]
fn a_reply_that_is_none_is_named_and_leaves_the_session_unmarked() {
    let (world, server) = ready();
    let text = skill("tea", "Brew tea", "Boil.");
    let choice = |choice: Value| json!({"choices": [choice]});
    let bodies = [
        (choice(json!({"message": {"content": " \n"}})), "it is empty"),
        (choice(json!({"message": {"content": null}})), "it is empty"),
        (choice(json!({"message": {"content": "```\n```"}})), "it is empty"),
        (choice(json!({"message": {"content": "<think>None of it, or"}})), "it is empty"),
        (choice(json!({"message": {"content": "None, I think.</think>\n"}})), "it is empty"),
        (choice(json!({"message": {"content": "NONE"}, "finish_reason": "content_filter"})), "content filter"),
        (choice(json!({"message": {"content": null, "refusal": "I will not."}})), "the model refused: I will not."),
        (choice(json!({"message": {"content": [{"type": "refusal", "refusal": "No."}]}})), "the model refused: No."),
        (choice(json!({"message": {"content": text}, "finish_reason": "length"})), "cut off"),
        (choice(json!({"message": {"content": null}, "finish_reason": "length"})), "cut off"),
        (choice(json!({"message": {"content": text}, "error": {"message": "Broke."}})), "with an error: Broke."),
        (json!({"error": {"message": "No credit."}}), "answered 200, but with an error: No credit."),
        (json!({"error": "No model."}), "No model."),
        (json!({"choices": []}), "not in the OpenAI format"),
    ];
    for (body, cause) in bodies {
        server.respond((200, String::new(), body));
        world.refuses("learn t.json", 1, cause);
    }
    world.ok("config unset learn.url");
    world.ok("config set learn.command true");
    world.refuses("learn t.json", 1, "it is empty");
}

#[test]
fn a_reply_may_come_in_parts_or_after_reasoning() {
    let text = skill("tea", "Brew tea", "Boil, and never write </think>.");
    let (start, end) = text.split_at(10);
    let thinking = json!({"type": "thinking", "text": "Hm."});
    for content in [
        json!([thinking, {"type": "text", "text": start}, {"type": "text", "text": end}]),
        json!(format!("They want tea.\n</think>\n\n{text}")),
        json!(format!("<think>They want tea.</think>{text}")),
        json!(format!("Here it is:\n\n```markdown\n{text}```")),
        json!(format!("\u{feff}{text}")),
        json!(text),
    ] {
        let (world, server) = ready();
        server.respond(saying(content));
        assert_eq!(column(&world.json("learn t.json")["candidates"], "verdict"), ["added"]);
        world.ok("trust approve drafts:tea -y");
        assert_eq!(world.read("tea/SKILL.md"), text);
    }
}
