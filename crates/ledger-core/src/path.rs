//! Paths below a root, checked once.

use std::borrow::{Borrow, Cow};
use std::fmt::{self, Write};
use std::sync::Arc;

use crate::{Error, Result};

/// A `/`-separated path that cannot leave its root: it is relative and has no empty, `.` or `..`
/// segment. It need not be UTF-8, and sorts by its bytes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Arc<[u8]>);

impl RelPath {
    /// Checks `path`. The error is [`Error::Outside`].
    pub fn new(path: impl AsRef<[u8]>) -> Result<Self> {
        let path = path.as_ref();
        match why_it_is_unsafe(path) {
            None => Ok(Self(path.into())),
            Some(why) => Err(Error::Outside { path: printable(path).into_owned(), why: why.into() }),
        }
    }

    /// The root itself, shown as `.`. It is never a key of a [`Tree`](crate::Tree).
    pub fn root() -> Self {
        Self(Arc::default())
    }

    /// Whether this is [`RelPath::root`].
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path as entries name it, with U+FFFD for bytes that are not UTF-8.
    pub fn to_lossy(&self) -> Cow<'_, str> {
        if self.is_root() { ".".into() } else { String::from_utf8_lossy(&self.0) }
    }

    /// The last segment.
    pub fn name(&self) -> &[u8] {
        self.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// The segments, outermost first.
    pub fn segments(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty())
    }

    /// The folder that holds this path.
    pub fn parent(&self) -> Self {
        Self(self.0[..memchr::memrchr(b'/', &self.0).unwrap_or(0)].into())
    }

    /// The folders above this path, outermost first, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + '_ {
        memchr::memchr_iter(b'/', &self.0).map(|end| Self(self.0[..end].into()))
    }

    /// The folders above this path, outermost first, and then the path itself.
    #[doc(hidden)]
    pub fn ancestors_and_self(&self) -> impl Iterator<Item = Self> + '_ {
        self.ancestors().chain([self.clone()])
    }

    /// This path followed by `rest`, which is checked.
    pub fn join(&self, rest: impl AsRef<[u8]>) -> Result<Self> {
        let rest = rest.as_ref();
        if self.is_root() || why_it_is_unsafe(rest).is_some() {
            return Self::new(rest);
        }
        Ok(Self([&self.0, &b"/"[..], rest].concat().into()))
    }

    /// This path followed by `rest`.
    pub fn append(&self, rest: &Self) -> Self {
        match (self.is_root(), rest.is_root()) {
            (true, _) => rest.clone(),
            (_, true) => self.clone(),
            _ => Self([&self.0, &b"/"[..], &rest.0].concat().into()),
        }
    }

    /// Whether this path is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        folder.is_root() || (self.0.starts_with(&folder.0) && matches!(self.0.get(folder.0.len()), None | Some(b'/')))
    }

    /// What follows `folder`, if this path is within it.
    pub fn relative_to(&self, folder: &Self) -> Option<Self> {
        if !self.is_within(folder) {
            return None;
        }
        let folder_and_slash = if folder.is_root() { 0 } else { folder.0.len() + 1 };
        Some(Self(self.0.get(folder_and_slash..).unwrap_or_default().into()))
    }
}

fn why_it_is_unsafe(path: &[u8]) -> Option<&'static str> {
    if path.starts_with(b"/") {
        return Some("it is absolute");
    }
    if memchr::memchr(0, path).is_some() {
        return Some("it holds a NUL byte");
    }
    let mut start = 0;
    for end in memchr::memchr_iter(b'/', path).chain([path.len()]) {
        match &path[start..end] {
            b".." => return Some("it holds `..`"),
            b"" | b"." => return Some("it has an empty or `.` segment"),
            _ => start = end + 1,
        }
    }
    None
}

impl Borrow<[u8]> for RelPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

/// Safe for a terminal: see [`printable`].
impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { f.pad(".") } else { f.pad(&printable(&self.0)) }
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Writes control characters, direction overrides and bytes that are not UTF-8 as `\xNN`, so that
/// untrusted text cannot steer a terminal or disguise itself.
pub fn printable(text: &(impl AsRef<[u8]> + ?Sized)) -> Cow<'_, str> {
    let text = text.as_ref();
    let is_hazardous = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if let Ok(clean) = str::from_utf8(text)
        && !clean.contains(is_hazardous)
    {
        return clean.into();
    }
    let mut shown = String::new();

    for chunk in text.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_hazardous(c) {
                push_escaped(&mut shown, c.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                shown.push(c);
            }
        }
        push_escaped(&mut shown, chunk.invalid());
    }
    shown.into()
}

fn push_escaped(shown: &mut String, bytes: &[u8]) {
    for byte in bytes {
        // Writing to a string cannot fail.
        let _ = write!(shown, "\\x{byte:02x}");
    }
}
