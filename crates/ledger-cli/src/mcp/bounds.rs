//! A result goes into a model's context, so every list and every text in it has a limit.

use schemars::JsonSchema;
use serde::Serialize;
use skledger::{Result, printable};

use super::usage;

/// For a list that is paged.
pub(super) const MOST_ITEMS: usize = 50;
const USUAL_ITEMS: usize = 20;
/// For a list inside an item.
pub(super) const MOST_TEXTS: usize = 10;
const LONGEST_TEXT: usize = 400;
const PAGE_BYTES: usize = 16 << 10;

/// `text` on one line, and cut short.
pub(super) fn clipped(text: &str) -> String {
    let line = printable(text);
    match line.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// The first few of `texts`, and then one that counts the rest.
pub(super) fn first_texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut texts = texts.into_iter();
    let mut first: Vec<_> = texts.by_ref().take(MOST_TEXTS).map(|text| clipped(text.as_ref())).collect();
    let more = texts.count();
    if more > 0 {
        first.push(format!("(and {more} more)"));
    }
    first
}

pub(super) fn page_size(limit: Option<usize>) -> Result<usize> {
    match limit {
        Some(0) => Err(usage("`limit` must be at least 1")),
        limit => Ok(limit.unwrap_or(USUAL_ITEMS).min(MOST_ITEMS)),
    }
}

/// The offset of the page after one of `size` items at `offset`, if there are more than that in `all`.
pub(super) fn next_offset(offset: usize, size: usize, all: usize) -> Option<usize> {
    Some(offset.saturating_add(size)).filter(|next| *next < all)
}

/// Part of a long text.
#[derive(Serialize, JsonSchema)]
pub(super) struct TextPage {
    text: String,
    /// If there is more, give this as `offset` to go on.
    next_offset: Option<usize>,
}

impl TextPage {
    /// Whether a text of which `start` is known is long enough for the page at `offset`.
    pub(super) fn is_full(start: &str, offset: usize) -> bool {
        start.len() > offset.saturating_add(PAGE_BYTES)
    }

    /// `offset` is in bytes.
    pub(super) fn of(text: &str, offset: usize) -> Self {
        let start = text.floor_char_boundary(offset);
        let end = text.floor_char_boundary(offset.saturating_add(PAGE_BYTES));
        Self { text: text[start..end].into(), next_offset: Some(end).filter(|end| *end < text.len()) }
    }
}
