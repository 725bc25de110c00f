//! What becomes of a candidate, as the model's reply or the thresholds say.

use super::reply::without_reasoning;

/// A skill is given by its place on the shortlist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Add,
    Merge(usize),
    Discard(usize),
}

/// The similarities from which a candidate is merged with its nearest skill, or discarded.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    pub(super) merge: f64,
    pub(super) discard: f64,
}

impl Thresholds {
    /// `score` is the similarity to the first skill on the shortlist.
    pub(super) fn choose(self, score: f64) -> Choice {
        if score >= self.discard {
            Choice::Discard(0)
        } else if score >= self.merge {
            Choice::Merge(0)
        } else {
            Choice::Add
        }
    }
}

impl Choice {
    /// `None` unless the reply plainly names one choice. `names` has, for each skill on the shortlist, what it may be called.
    pub(super) fn in_reply(reply: &str, names: &[Vec<String>]) -> Option<Self> {
        let reply = without_reasoning(reply).trim();
        if let Some(fields) = json_object_in(reply) {
            let texts = fields.iter().filter(|(key, _)| !key.starts_with("reason") && *key != "why");
            let words: Vec<_> = texts.flat_map(|(_, value)| words_of(&value.to_string())).collect();
            let verb = words.iter().position(|word| is_a_verb(word))?;
            let others = words.iter().enumerate().filter(|(index, word)| *index != verb && *word != "null");
            return Self::of(&words[verb], &others.map(|(_, word)| word.clone()).collect::<Vec<_>>(), names);
        }
        // A model that explains itself puts its choice first or last.
        let mut lines =
            reply.lines().filter(|line| !line.starts_with("```")).map(words_of).filter(|words| !words.is_empty());
        let mut choices =
            [lines.next(), lines.next_back()].into_iter().flatten().filter_map(|words| Self::in_line(&words, names));
        let first = choices.next().filter(|_| !reply.lines().any(|line| line.starts_with("description:")))?;
        choices.all(|other| other == first).then_some(first)
    }

    fn in_line(words: &[String], names: &[Vec<String>]) -> Option<Self> {
        let is_a_label =
            |word: &&String| ["choice", "decision", "answer", "action", "verdict"].contains(&word.as_str());
        let (verb, rest) = words[words.iter().take_while(is_a_label).count()..].split_first()?;
        Self::of(verb, rest, names)
    }

    /// A verb by itself is about the first skill on the shortlist.
    fn of(verb: &str, rest: &[String], names: &[Vec<String>]) -> Option<Self> {
        let place_of = |word: &String| match word.parse::<usize>() {
            Ok(number) => number.checked_sub(1).filter(|place| *place < names.len()),
            Err(_) => names.iter().position(|own| own.iter().any(|name| name.eq_ignore_ascii_case(word))),
        };
        let place = if rest.is_empty() { Some(0) } else { rest.iter().find_map(place_of) };
        match verb {
            // "Add this to skill 1" may well mean a merge.
            "add" if rest.is_empty() || place.is_none() => Some(Self::Add),
            "merge" => place.map(Self::Merge),
            "discard" => place.map(Self::Discard),
            _ => None,
        }
    }
}

fn is_a_verb(word: &str) -> bool {
    ["add", "merge", "discard"].contains(&word)
}

fn json_object_in(reply: &str) -> Option<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_str(reply.trim_matches('`').trim_start_matches("json")).ok()
}

/// In lower case. A skill's name, with its root and its category, is one word.
fn words_of(line: &str) -> Vec<String> {
    let pieces = line.split(|c: char| !c.is_alphanumeric() && !"-_./:".contains(c));
    let words = pieces.map(|piece| piece.trim_matches(|c: char| !c.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
