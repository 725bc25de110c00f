use ledger_review::Transcript;
use serde_json::{Value, json};

fn lines(rows: &Value) -> String {
    rows.as_array().into_iter().flatten().map(|row| format!("{row}\n")).collect()
}

fn read(text: &str) -> Transcript {
    Transcript::parse(text.as_bytes(), "t").unwrap()
}

fn claude() -> Value {
    let user = |content: Value| json!({"role": "user", "content": content});
    json!([
        {"type": "summary", "summary": "NOT"},
        {"type": "user", "sessionId": "s", "message": user(json!("первый"))},
        {"type": "api-request-blob", "message": user(json!("NOT"))},
        {"type": "user", "isMeta": true, "message": user(json!("NOT"))},
        {"type": "user", "isSidechain": true, "message": user(json!("NOT"))},
        {"type": "user", "isCompactSummary": true, "message": user(json!("NOT"))},
        {"type": "user", "message": user(json!("<local-command-stdout>NOT</local-command-stdout>"))},
        {"type": "user", "message": user(json!([{"type": "tool_result", "content": [{"type": "text", "text": "NOT"}]}]))},
        {"type": "user", "message": user(json!([{"type": "text", "text": "<system-reminder>\nNOT</system-reminder>"}, {"type": "text", "text": "second"}]))},
    ])
}

#[test]
fn only_what_the_user_wrote_is_taken_in_each_format() {
    let item = |text: &str| json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}});
    let event = |text: &str| json!({"type": "event_msg", "payload": {"type": "user_message", "message": text}});
    let start = json!({"type": "session_meta", "payload": {"id": "s"}});
    let output = json!({"type": "response_item", "payload": {"type": "function_call_output", "output": "NOT"}});
    let codex = json!([
        start,
        item("# AGENTS.md instructions for /x\nNOT"),
        item("<environment_context>NOT</environment_context>"),
        item("первый"),
        output,
        item("second")
    ]);
    let with_events = json!([start, item("NOT"), item("первый"), event("первый"), event("second")]);
    let completed = |kind: &str, text: &str| json!({"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": kind, "content": [{"type": "text", "text": text}]}}});
    let with_items = json!([
        start,
        item("NOT"),
        item("первый"),
        completed("UserMessage", "первый"),
        event("первый"),
        completed("AgentMessage", "NOT"),
        completed("UserMessage", "second")
    ]);
    let queued = |mode: &str, prompt: &str| json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": mode, "prompt": prompt}});
    let during_a_turn = json!([
        {"sessionId": "s", "message": {"role": "user", "content": "первый"}},
        {"message": {"role": "user", "content": "<teammate-message teammate_id=\"a\" color=\"red\">NOT</teammate-message>"}},
        queued("task-notification", "NOT"),
        queued("prompt", "second")
    ]);
    for rows in [claude(), codex, with_events, with_items, during_a_turn] {
        let transcript = read(&lines(&rows));
        assert_eq!((&*transcript.session, transcript.messages), ("s", vec!["первый".into(), "second".to_owned()]));
    }
    let plain = json!([{"role": "system", "content": "NOT"}, {"role": "User ", "content": "a"}, {"role": "tool", "content": "NOT"}]);
    for text in [format!("{plain:#}"), lines(&plain), json!({"messages": plain}).to_string()] {
        assert_eq!((read(&text).messages, read(&text).session), (vec!["a".into()], read(&plain.to_string()).session));
    }
}

#[test]
fn a_transcript_reads_the_same_however_it_was_saved_and_a_mangled_one_gives_nothing_of_the_agents() {
    let (text, rng) = (lines(&claude()), &mut fastrand::Rng::with_seed(8));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    assert_eq!(read(&windows), read(&text));
    assert_eq!(
        Transcript::parse(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "t").unwrap(),
        read(&text)
    );
    for _ in 0..300 {
        let cut = &text.as_bytes()[..rng.usize(..text.len())];
        match Transcript::parse(cut, "t") {
            Ok(transcript) => assert!(read(&text).messages.starts_with(&transcript.messages)),
            Err(error) => assert!(error.to_string().contains("holds nothing"), "{error}"),
        }
        let mangled = Transcript::parse(lines(&crate::manifests::mangled(&claude(), rng)).as_bytes(), "t");
        assert!(mangled.is_err() || mangled.is_ok_and(|transcript| transcript.messages.len() <= 3));
    }
}

#[test]
fn secrets_are_removed_and_their_surroundings_stay() {
    let token = format!("ghp_{}", "S3CRET".repeat(6));
    for text in [
        &format!("use {token} there"),
        "use AWS_SECRET_ACCESS_KEY=S3CRET there",
        "use {\"api_key\": \"two S3CRET\"} there",
        "use postgres://me:S3CRET@db/x there",
        "use Authorization: Bearer S3CRETS3CRET there",
        "use it, the password is S3CRET there",
        "use -----BEGIN RSA PRIVATE KEY-----\nS3CRET\n-----END RSA PRIVATE KEY----- there",
        "use eyJS3CRETS3CRET.S3CRETS3CRET.S3CRET there",
    ] {
        let message = read(&json!([{"role": "user", "content": text}]).to_string()).messages.remove(0);
        assert!(!message.contains("S3CRET") && message.starts_with("use ") && message.ends_with(" there"), "{message}");
    }
}

#[test]
fn zero_bytes_spoil_one_line_and_utf16_without_a_mark_is_refused_by_name() {
    let text = lines(&claude());
    let after_a_crash = read(&format!("{text}\0\0\0\0"));
    assert_eq!(after_a_crash.messages, read(&text).messages);
    assert_eq!(after_a_crash.skipped_lines, 1);

    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let error = Transcript::parse(&utf16, "t").unwrap_err();
    assert!(error.to_string().contains("UTF-16 without a byte-order mark"), "{error}");
}

#[test]
fn the_debug_of_a_model_shows_no_credentials() {
    let timeout = std::time::Duration::from_secs(1);
    let endpoint = ledger_review::Endpoint::new("http://me:S3CRET@127.0.0.1:1", "m", timeout).with_key("S3CRET");
    let command = ledger_review::CommandModel::new("KEY=S3CRET ask", timeout);
    let shown = format!("{endpoint:?} {command:?} {:?}", ledger_review::Learner::new(&endpoint));
    assert!(!shown.contains("S3CRET"), "{shown}");
}

#[test]
fn a_compressed_transcript_reads_the_same_and_a_damaged_or_huge_one_is_refused() {
    let text = lines(&claude());
    let compressed = zstd::encode_all(text.as_bytes(), 0).unwrap();
    assert_eq!(Transcript::parse(&compressed, "t").unwrap(), read(&text));
    let refusal = |bytes: &[u8]| Transcript::parse(bytes, "t").unwrap_err().to_string();
    assert!(refusal(&compressed[..compressed.len() - 9]).starts_with("cannot uncompress t"));
    let huge = zstd::encode_all(&[b' '; 1 << 20][..], 0).unwrap().repeat(257);
    assert!(refusal(&huge).ends_with("over the limit of 256 MiB"));
}
