//! Takes a model's reply apart, and mends it where models often slip.

use ledger_core::{Error, Manifest, Result};

const SEPARATOR: &str = "---SKILL---";
const MOST_BODY_BYTES: usize = 20_000;
const MOST_SECTIONS: usize = 3;

/// The documents in a reply. `NONE` is none.
pub(super) fn documents(reply: &str) -> Vec<String> {
    let reply = without_reasoning(reply).replace("\r\n", "\n");
    // A model may put a code fence around each document, or one around them all.
    let is_each_fenced = reply.split(SEPARATOR).all(|block| inside_fence(block).is_some());
    let blocks = if is_each_fenced { &reply } else { without_fence(&reply) };
    let mut documents = Vec::new();
    for block in blocks.split(SEPARATOR).map(without_fence) {
        let says_none = block.trim_end_matches('.').eq_ignore_ascii_case("none");
        if !block.is_empty() && !says_none {
            documents.push(with_front_matter_mended(block));
        }
    }
    documents
}

fn without_reasoning(reply: &str) -> &str {
    match reply.rsplit_once("</think>") {
        Some((_, answer)) if reply.trim_start().starts_with("<think>") => answer,
        _ => reply,
    }
}

/// What is between the fences, if all of `text` is one fenced block of Markdown.
fn inside_fence(text: &str) -> Option<&str> {
    let (_language, rest) = text.trim().strip_prefix("```")?.split_once('\n')?;
    rest.strip_suffix("```")
}

fn without_fence(text: &str) -> &str {
    inside_fence(text).unwrap_or(text).trim()
}

/// Adds the `---` before or after the front matter, if the model has left it out.
fn with_front_matter_mended(block: &str) -> String {
    let block = if block.starts_with("name:") { format!("---\n{block}") } else { block.into() };
    let is_closed = block.lines().skip(1).any(|line| line.trim_end() == "---");
    if is_closed || !block.starts_with("---") {
        return format!("{block}\n");
    }
    match block.split_once("\n\n") {
        Some((fields, body)) => format!("{fields}\n---\n\n{body}\n"),
        None => format!("{block}\n---\n"),
    }
}

/// Fails unless `text` is a valid skill of the size that was asked for.
pub(super) fn parse_candidate(text: &str) -> Result<Manifest> {
    let manifest = Manifest::parse(text.as_bytes())?;
    let sections = manifest.body.lines().filter(|line| line.starts_with("## ")).count();
    if manifest.body.trim().is_empty() || manifest.body.len() > MOST_BODY_BYTES || sections > MOST_SECTIONS {
        return Err(Error::Invalid(format!(
            "its body must have 1 to {MOST_BODY_BYTES} bytes and at most {MOST_SECTIONS} sections"
        )));
    }
    Ok(manifest)
}

/// The document in the reply to a merge, with the name of `existing` and its next version, whatever the model wrote.
pub(super) fn merged_document(reply: &str, existing: &Manifest) -> Result<String> {
    let document = documents(reply).into_iter().next().unwrap_or_default();
    let body = Manifest::parse(document.as_bytes())?.body;
    if body.trim().is_empty() || body.len() > existing.body.len() + MOST_BODY_BYTES {
        return Err(Error::Invalid(format!("its body is empty, or grew by over {MOST_BODY_BYTES} bytes")));
    }
    let mut text = format!("---\nname: {}\n", existing.name);
    let front_matter = document.lines().skip(1).take_while(|line| line.trim_end() != "---");
    for line in front_matter {
        if !line.starts_with("name:") && !line.starts_with("version:") {
            text += &format!("{line}\n");
        }
    }
    text += &format!("version: {}\n---\n{body}\n", next_version(existing));
    Manifest::parse(text.as_bytes())?;
    Ok(text)
}

/// A version that is not a whole number stays as it is.
fn next_version(existing: &Manifest) -> String {
    let version = &existing.fields["version"];
    match version.as_u64() {
        Some(number) => number.saturating_add(1).to_string(),
        None if version.is_null() => "1".into(),
        None => version.to_string(),
    }
}
