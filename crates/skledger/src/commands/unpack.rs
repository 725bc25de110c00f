//! `gc --unpack`.

use ledger_core::Error as CoreError;
use ledger_fs::{Packer, Store, Unpacked};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;

/// What an unpacking did, or would do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnpackBlobsReport {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// How many blobs become plain files.
    pub blobs: usize,
    /// What those take as plain files.
    pub bytes: u64,
    /// The store's format afterwards. Release 0.1.0 opens only format 1.
    pub format: u64,
    /// If that is not 1, what the store has that needs it.
    pub format_needed_for: Option<String>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if some blobs stay in a damaged pack.
    #[serde(skip)]
    pub failure: Option<Error>,
}

impl Skledger {
    /// What [`unpack_blobs`](Self::unpack_blobs) would do now.
    pub async fn plan_unpack_blobs(&self) -> Result<UnpackBlobsReport> {
        let work = |this: Skledger| async move {
            let (store, _) = this.open_ledger(Offloaded::Ignore).await?;
            let unpacked = packer_of(&store)?.plan_unpacking()?;
            Ok(UnpackBlobsReport { dry_run: true, ..report(&this, &store, &unpacked)? })
        };
        self.run_with_warnings("plan_unpack_blobs", work, |report| &mut report.warnings).await
    }

    /// Turns the setting `pack` off, makes every blob a plain file, and takes the store back to format 1 if nothing else
    /// needs format 2.
    pub async fn unpack_blobs(&self) -> Result<UnpackBlobsReport> {
        let work = |this: Skledger| async move {
            let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
            if !store.config().is_on("enabled") {
                return Err(CoreError::Disabled.into());
            }
            let unpacked = packer_of(&store)?.unpack(&mut store).await?;
            report(&this, &store, &unpacked)
        };
        self.run_with_warnings("unpack_blobs", work, |report| &mut report.warnings).await
    }
}

fn packer_of(store: &Store) -> Result<Packer> {
    store.packer().ok_or_else(|| Error::invalid("blobs in a program's own backend are never packed"))
}

fn report(this: &Skledger, store: &Store, unpacked: &Unpacked) -> Result<UnpackBlobsReport> {
    let mut need = store.config().need_of_format_2()?;
    let mut failure = None;
    if unpacked.has_packs_left {
        need = Some("a damaged pack");
        failure = Some(this.partial_failure(
            ErrorKind::Damaged,
            "not every blob could be unpacked, since a pack is damaged".into(),
            "`skledger verify --repair` names the damage, and mends what can be mended",
        ));
    }
    Ok(UnpackBlobsReport {
        dry_run: false,
        blobs: unpacked.blobs,
        bytes: unpacked.plain_bytes,
        format: if need.is_some() { 2 } else { 1 },
        format_needed_for: need.map(String::from),
        warnings: Vec::new(),
        failure,
    })
}
