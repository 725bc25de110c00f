//! Characters that cannot be seen, and letters that pass for others.

/// Cyrillic and Greek letters, each followed by the Latin one that it looks like.
const LOOK_ALIKES: &str = "аaеeоoрpсcуyхxіiјjѕsԁdһhԛqԝwοoιiνvρpαaАAВBЕEКKМMНHОOРPСCТTХXІIЅSΑAΒBΕEΗHΙIΚKΜMΝNΟOΡPΤTΥYΧX";

fn latin(c: char) -> Option<char> {
    let is_near = ('\u{370}'..'\u{530}').contains(&c);
    is_near.then(|| LOOK_ALIKES.chars().skip_while(|&own| own != c).nth(1))?
}

pub(super) fn is_invisible(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{c}'))
        || matches!(
            c,
            '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' | '\u{feff}' | '\u{ffa0}'
        )
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0d}')
        || matches!(c, '\u{e0000}'..='\u{e007f}' | '\u{e0100}'..='\u{e01ef}')
}

/// `text` as a model reads it: in lower case, with plain letters, and with its lines where they were.
pub(super) fn plain(text: &str) -> String {
    let shifted = |c: char, by: u32| char::from_u32(u32::from(c) - by);
    let unmasked = text.chars().filter_map(|c| match c {
        // Tag characters spell ASCII that no editor shows.
        '\u{e0020}'..='\u{e007e}' => shifted(c, 0xe0000),
        '\u{ff01}'..='\u{ff5e}' => shifted(c, 0xfee0),
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\n' => Some(c),
        _ if c.is_whitespace() => Some(' '),
        _ if is_invisible(c) => None,
        _ => latin(c).or(Some(c)),
    });
    unmasked.map(|c| c.to_ascii_lowercase()).collect::<String>().replace("**", "")
}

/// Where `line` hides something, and how.
pub(super) fn disguise(line: &str) -> Option<(usize, &'static str)> {
    line.char_indices().find_map(|(at, c)| {
        let around = || [line[..at].chars().next_back(), line[at + c.len_utf8()..].chars().next()];
        let beside = |test: fn(char) -> bool| around().into_iter().flatten().any(test);
        let is_needed = || match c {
            // Emoji and many scripts need joiners and direction marks.
            '\u{200c}'..='\u{200f}' => beside(|other| !other.is_ascii() && !is_invisible(other)),
            // The flag of a region is spelt in a few tag characters.
            '\u{e0020}'..='\u{e007f}' => line[..at].chars().rev().take(7).any(|other| other == '\u{1f3f4}'),
            _ => false,
        };
        let in_latin_word = || {
            latin(c).is_some()
                && !"αρνι".contains(c)
                && beside(|other| other.is_ascii_lowercase())
                && !line[..at].ends_with("\\n")
        };
        // A carriage return lets what follows overwrite the line on a terminal.
        let overwrites = c == '\r' && at > 0 && !line[at..].trim().is_empty();
        (overwrites || (is_invisible(c) && !is_needed()))
            .then_some((at, "hidden-character"))
            .or_else(|| in_latin_word().then_some((at, "look-alike-letter")))
    })
}
