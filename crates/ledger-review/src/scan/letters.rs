//! Characters that cannot be seen, and letters that pass for others.

use std::ops::Range;

/// Each Latin letter, with the Cyrillic and Greek ones that look like it.
const LOOK_ALIKES: &[(char, &str)] = &[
    ('A', "АΑ"),
    ('B', "ВΒ"),
    ('C', "С"),
    ('E', "ЕΕ"),
    ('H', "НΗ"),
    ('I', "ІΙ"),
    ('K', "КΚ"),
    ('M', "МΜ"),
    ('N', "Ν"),
    ('O', "ОΟ"),
    ('P', "РΡ"),
    ('S', "Ѕ"),
    ('T', "ТΤ"),
    ('X', "ХΧ"),
    ('Y', "Υ"),
    ('a', "аα"),
    ('c', "с"),
    ('d', "ԁ"),
    ('e', "е"),
    ('h', "һ"),
    ('i', "іι"),
    ('j', "ј"),
    ('o', "оο"),
    ('p', "рρ"),
    ('q', "ԛ"),
    ('s', "ѕ"),
    ('v', "ν"),
    ('w', "ԝ"),
    ('x', "х"),
    ('y', "у"),
];
const GREEK_AND_CYRILLIC: Range<char> = '\u{370}'..'\u{530}';
/// These Greek letters stand beside Latin ones in formulas.
const MATHEMATICAL_LETTERS: &str = "αρνι";
/// Starts the flag of a region, whose code follows in at most seven tag characters.
const BLACK_FLAG: char = '\u{1f3f4}';

/// The Latin letter that `c` passes for.
fn latin_look_alike(c: char) -> Option<char> {
    if !GREEK_AND_CYRILLIC.contains(&c) {
        return None;
    }
    LOOK_ALIKES.iter().find(|(_, look_alikes)| look_alikes.contains(c)).map(|(latin, _)| *latin)
}

pub(super) fn is_invisible(c: char) -> bool {
    match c {
        '\t' | '\n' | '\r' | '\u{c}' => false,
        // The soft hyphen, the grapheme joiner, the Mongolian vowel separator and the byte-order mark.
        '\u{ad}' | '\u{34f}' | '\u{180e}' | '\u{feff}' => true,
        // Hangul fillers.
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => true,
        // Spaces and joiners without width, and marks of direction.
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => true,
        // Variation selectors, but for the two that emoji use.
        '\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}' => true,
        // Tag characters.
        '\u{e0000}'..='\u{e007f}' => true,
        _ => c.is_control(),
    }
}

/// `text` as a model reads it: in lower case, with plain letters, without Markdown's bold, and with its
/// lines where they were.
pub(super) fn normalized(text: &str) -> String {
    let plain: String = text.chars().filter_map(plain_form).map(|c| c.to_ascii_lowercase()).collect();
    plain.replace("**", "")
}

/// The character that `c` reads as, if it reads as any.
fn plain_form(c: char) -> Option<char> {
    match c {
        // Tag characters spell ASCII that no editor shows.
        '\u{e0020}'..='\u{e007e}' => char::from_u32(u32::from(c) - 0xe0000),
        // The full-width forms of ASCII.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\n' => Some('\n'),
        c if c.is_whitespace() => Some(' '),
        c if is_invisible(c) => None,
        c => Some(latin_look_alike(c).unwrap_or(c)),
    }
}

/// The offset of the first character in `line` that hides something, and the rule that it breaks.
pub(super) fn first_disguise(line: &str) -> Option<(usize, &'static str)> {
    for (offset, c) in line.char_indices() {
        let character = CharInLine { before: &line[..offset], c, after: &line[offset + c.len_utf8()..] };
        if character.overwrites_the_line() || (is_invisible(c) && !character.is_needed_though_invisible()) {
            return Some((offset, "hidden-character"));
        }
        if character.passes_for_latin_in_a_word() {
            return Some((offset, "look-alike-letter"));
        }
    }
    None
}

struct CharInLine<'a> {
    before: &'a str,
    c: char,
    after: &'a str,
}

impl CharInLine<'_> {
    fn has_neighbour(&self, matches: fn(char) -> bool) -> bool {
        self.before.ends_with(matches) || self.after.starts_with(matches)
    }

    /// On a terminal, what follows a carriage return covers what came before it.
    fn overwrites_the_line(&self) -> bool {
        self.c == '\r' && !self.before.is_empty() && !self.after.trim().is_empty()
    }

    fn is_needed_though_invisible(&self) -> bool {
        match self.c {
            // Emoji and many scripts need joiners and direction marks.
            '\u{200c}'..='\u{200f}' => self.has_neighbour(|other| !other.is_ascii() && !is_invisible(other)),
            '\u{e0020}'..='\u{e007f}' => self.before.chars().rev().take(7).any(|other| other == BLACK_FLAG),
            _ => false,
        }
    }

    fn passes_for_latin_in_a_word(&self) -> bool {
        // The `n` of an escaped newline is no part of the word that follows it.
        latin_look_alike(self.c).is_some()
            && !MATHEMATICAL_LETTERS.contains(self.c)
            && self.has_neighbour(|other| other.is_ascii_lowercase())
            && !self.before.ends_with("\\n")
    }
}
