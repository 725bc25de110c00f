//! Everything that people read. Text from skills reaches a terminal only through `printable`.

pub(crate) mod blame;
pub(crate) mod entry;
pub(crate) mod fleet;
pub(crate) mod gaps;
pub(crate) mod locks;
pub(crate) mod log;
mod notices;
mod out;
mod pager;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod review;
pub(crate) mod roots;
pub(crate) mod session;
pub(crate) mod style;
pub(crate) mod summary;
mod table;
pub(crate) mod time;

pub(crate) use notices::Notices;
pub(crate) use out::Out;
pub(crate) use table::Table;
