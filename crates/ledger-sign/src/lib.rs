//! SSH signatures, as `ssh-keygen -Y` makes and checks them. This crate serves skledger's other crates, and
//! may change in any release.
//!
//! | To | Use |
//! |---|---|
//! | sign | [`SigningKey`] |
//! | learn whose key made a signature | [`PublicKey::that_signed`] |
//! | learn whether that key counts | [`AllowedSigners`] |
#![doc(hidden)]

mod allowed_signers;
mod keys;

pub use allowed_signers::AllowedSigners;
pub use keys::{PublicKey, SigningKey};
