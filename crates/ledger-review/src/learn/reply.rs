//! Takes a model's reply apart, and mends it where models often slip.

use ledger_core::{Error, LooseManifest, Manifest, Result};

use super::front_matter;

const SEPARATOR: &str = "---SKILL---";
const MOST_BODY_BYTES: usize = 20_000;
const MOST_SECTIONS: usize = 3;

/// The documents in a reply. `NONE` is none.
pub(super) fn documents(reply: &str) -> Vec<String> {
    let reply = without_reasoning(reply.trim_start_matches('\u{feff}')).replace("\r\n", "\n");
    let reply = without_preamble(&reply);
    // A model may put a code fence around each document, or one around them all.
    let is_each_fenced = reply.split(SEPARATOR).all(|block| inside_fence(block).is_some());
    let blocks = if is_each_fenced { reply } else { without_fence(reply) };
    let mut documents = Vec::new();
    for block in blocks.split(SEPARATOR).map(without_fence) {
        let says_none = block.trim_matches(['.', '*', '`']).eq_ignore_ascii_case("none");
        if !block.is_empty() && !says_none {
            documents.push(with_front_matter_mended(block));
        }
    }
    documents
}

/// A model's template may open the tag itself, so that the reply has only the closing one. A skill may speak of it too.
pub(super) fn without_reasoning(reply: &str) -> &str {
    let has_a_skill = |text: &str| text.lines().any(|line| line.starts_with("description:"));
    let is_opened = reply.trim_start().starts_with("<think>");
    match reply.split_once("</think>") {
        Some((_, answer)) if is_opened => answer,
        Some((before, _)) if has_a_skill(before) && starts_a_document(without_preamble(reply)) => reply,
        Some((_, answer)) => answer,
        // The reasoning never ended.
        None if is_opened => "",
        None => reply,
    }
}

fn starts_a_document(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    ["---", "```", "name:"].iter().any(|start| text.starts_with(start))
}

/// `reply` without a first line such as "Here are the skills:".
fn without_preamble(reply: &str) -> &str {
    match reply.trim_start().split_once('\n') {
        Some((_, rest)) if !starts_a_document(reply) && starts_a_document(rest) => rest,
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
    let manifest = parse(text)?;
    let sections = manifest.body.lines().filter(|line| line.starts_with("## ")).count();
    if manifest.body.trim().is_empty() || manifest.body.len() > MOST_BODY_BYTES || sections > MOST_SECTIONS {
        return Err(Error::Invalid(format!(
            "its body must have 1 to {MOST_BODY_BYTES} bytes and at most {MOST_SECTIONS} sections"
        )));
    }
    Ok(manifest)
}

/// The document in the reply to a merge. Only its description and its body are the model's.
pub(super) fn merged_manifest(reply: &str, existing_body: &str) -> Result<Manifest> {
    let document = documents(reply).into_iter().next().unwrap_or_default();
    let manifest = parse(&document)?;
    if manifest.body.trim().is_empty() || manifest.body.len() > existing_body.len() + MOST_BODY_BYTES {
        return Err(Error::Invalid(format!("its body is empty, or grew by over {MOST_BODY_BYTES} bytes")));
    }
    Ok(manifest)
}

/// Models often leave a colon in a description unquoted, which is mended.
fn parse(document: &str) -> Result<Manifest> {
    Manifest::parse(document.as_bytes()).or_else(|cause| {
        let Ok(loose) = LooseManifest::read(document.as_bytes()) else { return Err(cause) };
        Manifest::parse(front_matter::document(&loose.fields, &loose.body).as_bytes()).map_err(|_| cause)
    })
}
