//! Which skill is which. A skill stays the same one when it is moved, renamed or archived, and a new
//! skill under a reused name is another one.
//!
//! When changes are recorded, [`Matcher`] decides which skills moved, and the entries say so.
//! [`Lineage`] reads that back, and answers where a skill is now and where it was then.

mod lineage;
mod matcher;
mod moves;
mod place;
mod resemblance;
mod wording;

pub(crate) use lineage::{Lineage, SkillId, Stage};
pub(crate) use matcher::{ManifestAt, Matcher};
pub(crate) use moves::{HeldElsewhere, Move, Moves, Return, Settled, Whereabouts};
pub(crate) use place::{Place, PlaceChange};
pub(crate) use resemblance::Resemblance;
pub(crate) use wording::Wording;
