//! The part of a root that a scan is asked for.

use ledger_core::RelPath;

/// Which paths below some folder are wanted.
#[derive(Clone, Copy)]
pub(super) enum Selection<'a> {
    Everything,
    /// These paths, which are sorted, with whatever is below them and the folders that lead to them.
    Only(&'a [RelPath]),
}

impl<'a> Selection<'a> {
    pub(super) fn of_sorted(paths: &'a [RelPath]) -> Self {
        if paths.iter().any(RelPath::is_root) { Self::Everything } else { Self::Only(paths) }
    }

    /// What is wanted below `path`, or `None` if `path` need not be looked at.
    pub(super) fn narrowed_to(self, path: &RelPath) -> Option<Self> {
        let Self::Only(wanted) = self else { return Some(Self::Everything) };
        if wanted.binary_search(path).is_ok() {
            return Some(Self::Everything);
        }
        // In byte order, the paths below a folder stand together.
        let prefix = [path.as_bytes(), b"/"].concat();
        let from_prefix_on = &wanted[wanted.partition_point(|other| other.as_bytes() < &prefix[..])..];
        let below = &from_prefix_on[..from_prefix_on.partition_point(|other| other.as_bytes().starts_with(&prefix))];
        if below.is_empty() { None } else { Some(Self::Only(below)) }
    }
}
