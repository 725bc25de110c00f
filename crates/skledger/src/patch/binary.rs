//! Git's form for a binary change, so that `git apply` reproduces it.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

const BASE_85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A row starts with the letter for the number of bytes in it.
const ROW_LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// The lines that follow a file's header. `None` is a side on which the file is absent.
pub(super) fn binary_patch(old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let forward = literal(new.unwrap_or_default());
    let reverse = literal(old.unwrap_or_default());
    format!("index {}..{}\nGIT binary patch\n{forward}{reverse}", object_id(old), object_id(new))
}

fn object_id(content: Option<&[u8]>) -> String {
    let Some(content) = content else { return "0".repeat(40) };
    let header = format!("blob {}\0", content.len());
    const_hex::encode(Sha1::new().chain_update(header).chain_update(content).finalize())
}

/// A whole content, deflated and in base 85.
fn literal(content: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    // Writing to memory cannot fail.
    let deflated = encoder.write_all(content).and_then(|()| encoder.finish()).unwrap_or_default();
    let mut text = format!("literal {}\n", content.len());
    for row in deflated.chunks(ROW_LENGTHS.len()) {
        text.push(ROW_LENGTHS[row.len() - 1].into());
        for group in row.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            for place in (0..5).rev() {
                text.push(BASE_85[(number / 85u32.pow(place) % 85) as usize].into());
            }
        }
        text.push('\n');
    }
    text + "\n"
}
