//! Streams the members of a tar or a zip, whatever it is compressed with, within limits.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use flate2::bufread::GzDecoder;

use super::ArchiveLimits;

/// Between two contents come headers, long names and padding. The tar parser holds names in memory.
const OVERHEAD_BYTES: u64 = 1 << 20;
const LINK_BYTES: u64 = 4096;
const XZ_MEMORY_KIB: u32 = 128 << 10;

pub(crate) enum Kind {
    File,
    Dir,
    Link(Vec<u8>),
    /// Continues "is …".
    Other(&'static str),
}

/// Nothing about it is checked, except that it keeps the archive within its limits.
pub(crate) struct Member<'a> {
    /// Without a leading `./` or a trailing `/`.
    pub(crate) name: Vec<u8>,
    pub(crate) kind: Kind,
    pub(crate) mode: Option<u32>,
    pub(crate) size: u64,
    pub(crate) content: &'a mut dyn Read,
}

type Visit<'a> = &'a mut dyn FnMut(Member) -> io::Result<()>;

fn cut_off() -> io::Error {
    io::Error::other("it is truncated")
}

/// Calls `visit` for each member. Success also means that the archive is whole.
pub(crate) fn read(file: &File, limits: ArchiveLimits, visit: Visit) -> io::Result<()> {
    let (mut members, mut bytes) = (0, 0_u64);
    let visit: Visit = &mut |member| {
        (members, bytes) = (members + u64::from(!member.name.is_empty()), bytes.saturating_add(member.size));
        limits.check(members, bytes)?;
        visit(member)
    };
    let mut file = BufReader::new(file);
    let outcome = match file.fill_buf()? {
        [] => Err(io::Error::other("it is empty")),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => read_zip(file, limits, visit),
        [0x1f, 0x8b, ..] => read_tar(Gzip(Some(GzDecoder::new(file))), visit),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, ..] => read_tar(bzip2::bufread::MultiBzDecoder::new(file), visit),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            read_tar(lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB), visit)
        }
        _ => read_tar(file, visit),
    };
    outcome.map_err(|cause| if cause.kind() == io::ErrorKind::UnexpectedEof { cut_off() } else { cause })
}

fn plain_name(name: &[u8]) -> Vec<u8> {
    let segments = name.split(|&byte| byte == b'/').filter(|segment| !matches!(*segment, b"" | b"."));
    let start = if name.starts_with(b"/") { &b"/"[..] } else { b"" };
    [start, &segments.collect::<Vec<_>>().join(&b'/')].concat()
}

/// Several gzip members in a row, and then perhaps the zeros with which BSD tar fills a block.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            match decoder.read(buffer)? {
                0 if decoder.get_mut().fill_buf()?.starts_with(&[0x1f]) => {
                    self.0 = self.0.take().map(|done| GzDecoder::new(done.into_inner()));
                }
                length => return Ok(length),
            }
        }
        Ok(0)
    }
}

/// Gives out no more than it is allowed, and takes an early end for what it is: the tar parser does not.
struct Metered<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let left = self.1.get().checked_sub(length as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("it has a header of over 1 MiB"))?);
        if length == 0 && !buffer.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(length) }
    }
}

fn read_tar(mut stream: impl Read, visit: Visit) -> io::Result<()> {
    use tar::EntryType;
    let mut first = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut first)?;
    if !first.get(257..).is_some_and(|rest| rest.starts_with(b"ustar")) && first.iter().any(|&byte| byte != 0) {
        return Err(io::Error::other("it is not a tar or zip archive, or is truncated"));
    }
    let allowance = Cell::new(OVERHEAD_BYTES);
    for entry in tar::Archive::new(Metered(first.chain(&mut stream), &allowance)).entries()? {
        let mut entry = entry?;
        let kind = match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File,
            EntryType::Directory => Kind::Dir,
            EntryType::Symlink => Kind::Link(entry.link_name_bytes().unwrap_or_default().into()),
            EntryType::Link => Kind::Other("a hard link"),
            _ => Kind::Other("a device or a FIFO"),
        };
        let (name, mode, size) = (plain_name(&entry.path_bytes()), entry.header().mode().ok(), entry.size());
        allowance.set(size.saturating_add(OVERHEAD_BYTES));
        visit(Member { name, kind, mode, size, content: &mut entry })?;
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(OVERHEAD_BYTES);
    }
    // A compressed stream's checksum comes last.
    io::copy(&mut stream.take(16 * OVERHEAD_BYTES), &mut io::sink()).map(drop)
}

fn read_zip(mut file: impl Read + Seek, limits: ArchiveLimits, visit: Visit) -> io::Result<()> {
    file.rewind()?;
    let broken = |cause| io::Error::other(format!("it is a truncated or damaged zip: {cause}"));
    let mut zip = zip::ZipArchive::new(file).map_err(broken)?;
    limits.check(zip.len() as u64, zip.decompressed_size().map_or(0, |size| size.try_into().unwrap_or(u64::MAX)))?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).map_err(io::Error::other)?;
        let (mode, size) = (entry.unix_mode(), entry.size());
        // PowerShell separates with backslashes.
        let name: Vec<_> = entry.name_raw().iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect();
        let kind = match mode.unwrap_or(0) & 0o170000 {
            _ if name.ends_with(b"/") => Kind::Dir,
            0 | 0o100000 => Kind::File,
            0o040000 => Kind::Dir,
            0o120000 => {
                let mut target = Vec::new();
                entry.by_ref().take(LINK_BYTES).read_to_end(&mut target)?;
                Kind::Link(target)
            }
            _ => Kind::Other("a device or a FIFO"),
        };
        visit(Member { name: plain_name(&name), kind, mode, size, content: &mut entry.by_ref().take(size) })?;
        if entry.read(&mut [0])? > 0 {
            return Err(io::Error::other("a member is larger than it says"));
        }
    }
    Ok(())
}
