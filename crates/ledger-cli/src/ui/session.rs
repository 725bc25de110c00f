//! A session in few words: its id, as short as it can be typed back, and its skills.

use skledger::Session;

const NAMED_SKILLS: usize = 5;
/// An undo with `-y` takes no shorter start of an id.
const SHORTEST: usize = 8;
/// `01a2c5df-ca56`: the milliseconds at the start of a UUID of version 7, which Codex uses.
const TIME_OF_A_UUID: usize = 13;
/// `20261230_073515`: the date and the time at the start of Hermes' ids.
const DATE_AND_TIME: usize = 15;

/// The start of `id` that tells it from `others`, and most likely from those that are not at hand.
pub(crate) fn short_id<'a, 'b>(id: &'a str, others: impl IntoIterator<Item = &'b str>) -> &'a str {
    let bytes = id.as_bytes();
    let Some(start) = bytes.get(..SHORTEST).filter(|start| start.iter().all(u8::is_ascii_hexdigit)) else { return id };
    let mut length = if start.iter().all(u8::is_ascii_digit) && bytes.get(SHORTEST) == Some(&b'_') {
        DATE_AND_TIME
    } else if bytes.get(TIME_OF_A_UUID..TIME_OF_A_UUID + 2) == Some(b"-7") {
        TIME_OF_A_UUID
    } else {
        SHORTEST
    };
    for other in others.into_iter().filter(|other| *other != id) {
        let shared = id.bytes().zip(other.bytes()).take_while(|(own, theirs)| own == theirs).count();
        length = length.max(shared + 1);
    }
    id.get(..length).unwrap_or(id)
}

pub(crate) fn skills_of(session: &Session) -> String {
    let named = session.skills[..session.skills.len().min(NAMED_SKILLS)].join(", ");
    match session.skills.len().saturating_sub(NAMED_SKILLS) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
