//! Git's form for a binary change, so that `git apply` reproduces it.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// The lines that follow a file's header. `None` is a side on which the file is absent.
pub(super) fn write(old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let literals = [new, old].map(|side| literal(side.unwrap_or_default())).concat();
    format!("index {}..{}\nGIT binary patch\n{literals}", object_id(old), object_id(new))
}

fn object_id(content: Option<&[u8]>) -> String {
    let Some(content) = content else { return "0".repeat(40) };
    let hash = Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content).finalize();
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn literal(content: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    let packed = encoder.write_all(content).and_then(|()| encoder.finish()).unwrap_or_default();
    let mut text = format!("literal {}\n", content.len());
    for row in packed.chunks(52) {
        // A row starts with its length: A to Z, then a to z.
        text.push(DIGITS[9 + row.len()].into());
        for group in row.chunks(4) {
            let number = (0..4).fold(0, |all, index| all << 8 | u32::from(group.get(index).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| char::from(DIGITS[(number / 85u32.pow(place) % 85) as usize])));
        }
        text.push('\n');
    }
    text + "\n"
}
