//! Streams the members of a tar or a zip, whatever it is compressed with, within limits.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use flate2::bufread::GzDecoder;

use super::limits::ArchiveLimits;

/// Between two contents come headers, long names and padding. The tar parser holds names in memory.
const OVERHEAD_BYTES: u64 = 1 << 20;
const LONGEST_LINK_BYTES: u64 = 4096;
const XZ_MEMORY_KIB: u32 = 128 << 10;

// The bits of a Unix mode that tell the type of a file.
const TYPE_MASK: u32 = 0o170000;
const TYPE_UNSTATED: u32 = 0;
const TYPE_FILE: u32 = 0o100000;
const TYPE_FOLDER: u32 = 0o040000;
const TYPE_LINK: u32 = 0o120000;

pub(crate) enum MemberKind {
    File,
    Dir,
    Link(Vec<u8>),
    /// Continues "is …".
    Other(&'static str),
}

/// One file, folder or link of an archive. Nothing about it is checked, except that it keeps the archive within its limits.
pub(crate) struct Member<'a> {
    /// Without a leading `./` or a trailing `/`.
    pub(crate) name: Vec<u8>,
    pub(crate) kind: MemberKind,
    pub(crate) mode: Option<u32>,
    pub(crate) size: u64,
    pub(crate) content: &'a mut dyn Read,
}

type Visitor<'a> = &'a mut dyn FnMut(Member) -> io::Result<()>;

/// Calls `visit` for each member. Success also means that the archive is whole.
pub(crate) fn read(file: &File, limits: ArchiveLimits, visit: Visitor) -> io::Result<()> {
    let mut members = 0;
    let mut bytes = 0_u64;
    let visit_within_limits: Visitor = &mut |member| {
        // The member `./` stands for the archive itself.
        if !member.name.is_empty() {
            members += 1;
        }
        bytes = bytes.saturating_add(member.size);
        limits.check(members, bytes)?;
        visit(member)
    };
    let mut file = BufReader::new(file);
    // Each format starts with bytes of its own.
    let result = match file.fill_buf()? {
        [] => Err(io::Error::other("it is empty")),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => read_zip(file, limits, visit_within_limits),
        [0x1f, 0x8b, ..] => read_tar(GzipStreams { current: Some(GzDecoder::new(file)) }, visit_within_limits),
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31, ..] => {
            read_tar(bzip2::bufread::MultiBzDecoder::new(file), visit_within_limits)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            let allow_multiple_streams = true;
            read_tar(
                lzma_rust2::XzReader::new_mem_limit(file, allow_multiple_streams, XZ_MEMORY_KIB),
                visit_within_limits,
            )
        }
        _ => read_tar(file, visit_within_limits),
    };
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(io::Error::other("it is truncated")),
        other => other,
    }
}

/// `name` without empty and `.` segments. An absolute name stays absolute, to be refused later.
fn plain_name(name: &[u8]) -> Vec<u8> {
    let segments = name.split(|&byte| byte == b'/').filter(|segment| !matches!(*segment, b"" | b"."));
    let start = if name.starts_with(b"/") { &b"/"[..] } else { b"" };
    [start, &segments.collect::<Vec<_>>().join(&b'/')].concat()
}

/// Several gzip streams in a row, and then perhaps the zeros with which BSD tar fills a block.
struct GzipStreams<R> {
    /// `None` only while one decoder hands the input on to the next.
    current: Option<GzDecoder<R>>,
}

impl<R: BufRead> Read for GzipStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        while let Some(decoder) = &mut self.current {
            let length = decoder.read(buffer)?;
            let another_stream_follows = length == 0 && decoder.get_mut().fill_buf()?.starts_with(&[0x1f]);
            if !another_stream_follows {
                return Ok(length);
            }
            self.current = self.current.take().map(|finished| GzDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}

/// Fails once more is read than is allowed, and at an early end, which the tar parser would take for a proper one.
struct LimitedReader<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(length as u64) else {
            return Err(io::Error::other("it has a header of over 1 MiB"));
        };
        self.allowance.set(left);
        if length == 0 && !buffer.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(length) }
    }
}

/// A tar starts with a header that says `ustar`, or, if it is empty, with zeros.
fn starts_a_tar(first_block: &[u8]) -> bool {
    const MAGIC_OFFSET: usize = 257;
    let has_magic = first_block.get(MAGIC_OFFSET..).is_some_and(|rest| rest.starts_with(b"ustar"));
    has_magic || first_block.iter().all(|&byte| byte == 0)
}

fn read_tar(mut stream: impl Read, visit: Visitor) -> io::Result<()> {
    use tar::EntryType;
    let mut first_block = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut first_block)?;
    if !starts_a_tar(&first_block) {
        return Err(io::Error::other("it is not a tar or zip archive, or is truncated"));
    }
    let allowance = Cell::new(OVERHEAD_BYTES);
    let reader = LimitedReader { inner: first_block.chain(&mut stream), allowance: &allowance };
    for entry in tar::Archive::new(reader).entries()? {
        let mut entry = entry?;
        let kind = match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => MemberKind::File,
            EntryType::Directory => MemberKind::Dir,
            EntryType::Symlink => MemberKind::Link(entry.link_name_bytes().unwrap_or_default().into()),
            EntryType::Link => MemberKind::Other("a hard link"),
            _ => MemberKind::Other("a device or a FIFO"),
        };
        let name = plain_name(&entry.path_bytes());
        let mode = entry.header().mode().ok();
        let size = entry.size();
        allowance.set(size.saturating_add(OVERHEAD_BYTES));
        visit(Member { name, kind, mode, size, content: &mut entry })?;
        // What the visitor left unread must not count as the next header.
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(OVERHEAD_BYTES);
    }
    // A compressed stream's checksum comes last.
    io::copy(&mut stream.take(16 * OVERHEAD_BYTES), &mut io::sink())?;
    Ok(())
}

fn read_zip(mut file: impl Read + Seek, limits: ArchiveLimits, visit: Visitor) -> io::Result<()> {
    file.rewind()?;
    let broken = |cause| io::Error::other(format!("it is a truncated or damaged zip: {cause}"));
    let mut zip = zip::ZipArchive::new(file).map_err(broken)?;
    let stated_bytes = zip.decompressed_size().map_or(0, |size| size.try_into().unwrap_or(u64::MAX));
    limits.check(zip.len() as u64, stated_bytes)?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).map_err(io::Error::other)?;
        let mode = entry.unix_mode();
        let size = entry.size();
        // PowerShell separates with backslashes.
        let name: Vec<_> = entry.name_raw().iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect();
        let file_type = if name.ends_with(b"/") { TYPE_FOLDER } else { mode.unwrap_or(0) & TYPE_MASK };
        let kind = match file_type {
            TYPE_UNSTATED | TYPE_FILE => MemberKind::File,
            TYPE_FOLDER => MemberKind::Dir,
            TYPE_LINK => {
                let mut target = Vec::new();
                entry.by_ref().take(LONGEST_LINK_BYTES).read_to_end(&mut target)?;
                MemberKind::Link(target)
            }
            _ => MemberKind::Other("a device or a FIFO"),
        };
        visit(Member { name: plain_name(&name), kind, mode, size, content: &mut entry.by_ref().take(size) })?;
        if entry.read(&mut [0])? > 0 {
            return Err(io::Error::other("a member is larger than it says"));
        }
    }
    Ok(())
}
