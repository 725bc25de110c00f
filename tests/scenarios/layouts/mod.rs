//! skledger's idea of a skill is that of the agents: in any case, in the trash, inside another, behind links.

mod clutter;
mod links;
mod nested;
mod spelling;
mod trash;
