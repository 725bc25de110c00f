//! `bundle pack`, `publish`, `list`, `load` and `evict`.

use std::path::{Path, PathBuf};

use ledger_bundle::{Bundle, BundleCache, BundleKind, Location, Release, Spec};
use ledger_core::{Digest, Ledger, RelPath, State, gitignores_in};
use ledger_fs::sys::path_in;
use ledger_fs::{Patterns, Root, Store};
use serde::Serialize;

use crate::bucket::{Catalogue, ReleaseKey, Remember, for_operators};
use crate::copies;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::output_file::{FileKind, FilePlan};
use crate::review::HOW_TO_CHECK;
use crate::roots::locate;
use crate::who::Who;
use crate::wording::{first_few, lossy};

/// A bundle that was written as a tar.gz.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PackReport {
    /// The file, as it was given.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// The file's digest.
    pub sha256: Digest,
    /// Whether it is a skill, several, or an agent.
    pub kind: BundleKind,
    /// Its own name, if it has one.
    pub name: Option<String>,
    /// What it holds.
    #[serde(skip)]
    pub spec: Spec,
    /// The files that were left out or seem to hold a credential, and departures from the specification.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// What goes into a bundle, and what is asked of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// Leave out what matches these patterns, which are in the syntax of `.gitignore` and start at the bundle's top.
    pub exclude: Vec<String>,
    /// Refuse what departs from the Agent Skills specification or from what Omnigent loads, instead of warning of it.
    pub strict: bool,
}

/// A bundle to store as the next version of a name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PublishRequest {
    source: PathBuf,
    name: String,
    /// Refuse unless each skill in it has passed a check, exactly as it is.
    pub require_check: bool,
    /// What goes into it, and what is asked of it.
    pub packing: PackOptions,
    /// The channel that gets it. Without one, the default channel.
    pub channel: Option<String>,
    /// Signs it.
    pub key: Option<ReleaseKey>,
    /// Who publishes it.
    pub who: Who,
}

impl PublishRequest {
    /// `source` is a skill, a folder of skills, an agent, or an archive of one. Hosts pull it by `name`.
    pub fn new(source: impl Into<PathBuf>, name: &str) -> Self {
        Self {
            source: source.into(),
            name: name.into(),
            require_check: false,
            packing: PackOptions::default(),
            channel: None,
            key: None,
            who: Who::default(),
        }
    }
}

/// What was published. Its JSON is that of the `release`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct PublishReport {
    /// The current release.
    pub release: Release,
    /// False if the current release had these very files already.
    #[serde(skip)]
    pub is_new: bool,
    /// What it holds.
    #[serde(skip)]
    pub spec: Spec,
    /// The files that were left out or seem to hold a credential, and departures from the specification.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A release, and where this host has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListedRelease {
    /// The release.
    #[serde(flatten)]
    pub release: Release,
    /// The roots that it was pulled into.
    pub installed_in: Vec<String>,
}

/// A release that is unpacked in the store's cache.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoadedRelease {
    /// The release.
    pub release: Release,
    /// Where its files are.
    #[serde(serialize_with = "lossy")]
    pub folder: PathBuf,
    /// What it holds.
    pub spec: Spec,
}

/// A bundle that is no longer in the store's cache.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EvictReport {
    /// Its name.
    pub name: String,
}

/// # Bundles
///
/// A file that is named like a secret, such as `.env`, never goes into a bundle, and with the setting `gitignore`
/// nor does one that its skill's `.gitignore` excludes. A release is given as
/// `NAME` for the current one, or as `NAME@VERSION`.
impl Skledger {
    /// Checks a skill, a folder of skills or an agent, and prepares it as the tar.gz `output`. It needs
    /// no store, but follows the settings of one that exists.
    pub async fn plan_pack(&self, source: &Path, output: &Path, options: PackOptions) -> Result<FilePlan<PackReport>> {
        let source = source.to_owned();
        let output = output.to_owned();
        let work = |this| pack(this, source, output, options);
        self.run_with_warnings("plan_pack", work, |plan| &mut plan.report.warnings).await
    }

    /// Stores a bundle as a release, on the remote if there is one.
    pub async fn publish(&self, request: PublishRequest) -> Result<PublishReport> {
        self.run_with_warnings("publish", |this| publish(this, request), |report| &mut report.warnings).await
    }

    /// The releases of the bundle `name`, or of all.
    pub async fn releases(&self, name: Option<&str>) -> Result<Vec<ListedRelease>> {
        let name = name.map(String::from);
        self.run("releases", |this| async move {
            let catalogue = open_catalogue(&this).await?;
            let mut releases = catalogue.releases(None)?.list().await?;
            if let Some(name) = name {
                releases.retain(|release| release.name == name);
            }
            let state = catalogue.local.state().await?;
            let listed = |release: Release| ListedRelease { installed_in: release.installed_in(&state), release };
            Ok(releases.into_iter().map(listed).collect())
        })
        .await
    }

    /// Unpacks a release into the store's cache, for serving.
    pub async fn load_release(&self, release: &str) -> Result<LoadedRelease> {
        let release = release.to_owned();
        self.run("load_release", |this| async move {
            let catalogue = open_catalogue(&this).await?;
            let (release, wanted) = catalogue.releases_for_this_host(&release, None).await?.find(&release).await?;
            catalogue.vet(&release, &wanted, Remember::Yes).await?;
            let loaded = cache_of(&catalogue).load(&release.name, &Location::Digest(release.sha256)).await?;
            Ok(LoadedRelease { release, folder: loaded.folder.clone(), spec: loaded.spec.clone() })
        })
        .await
    }

    /// Drops what [`load_release`](Self::load_release) unpacked of the bundle `name`.
    pub async fn evict_bundle(&self, name: &str) -> Result<EvictReport> {
        let name = name.to_owned();
        self.run("evict_bundle", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            BundleCache::on_blobs(&copies::loaded_bundles(&store), ledger.blobs().clone()).evict(&name).await?;
            Ok(EvictReport { name })
        })
        .await
    }
}

pub(super) async fn open_catalogue(this: &Skledger) -> Result<Catalogue> {
    let (store, local) = this.open_ledger(Offloaded::FetchBack).await?;
    Catalogue::open(this, store, local).await
}

fn cache_of(catalogue: &Catalogue) -> BundleCache {
    BundleCache::on_blobs(&copies::loaded_bundles(&catalogue.store), catalogue.shared.blobs().clone())
}

/// A sentence for each file that seems to hold a credential. `remedy` says what to do about it.
async fn token_warnings(bundle: &Bundle, remedy: &str) -> Result<Vec<String>> {
    let found = bundle.files_with_tokens().await?;
    Ok(found.iter().map(|(path, kind)| format!("{path} seems to hold {kind}; {remedy}")).collect())
}

/// Also returns a warning for each file that is left out.
async fn without_secrets(
    bundle: Bundle,
    source: &Path,
    store: &Store,
    ledger: &Ledger,
) -> Result<(Bundle, Vec<String>)> {
    let (bundle, mut warnings) = without_gitignored(bundle, store, ledger).await?;
    let is_secret = |path: &RelPath| {
        // A pattern such as `deploy/prod.json` starts at a root, and a bundle may start above or below that.
        let in_root = locate(store, &path_in(source, path));
        ledger.is_local_only(path) || in_root.is_some_and(|(_, path)| ledger.is_local_only(&path))
    };
    let (bundle, secrets) = bundle.without_files(is_secret)?;
    warnings.extend(secrets.iter().map(|path| format!("{path} is left out: it is named like a secret")));
    Ok((bundle, warnings))
}

/// Where the setting `gitignore` is off, the files stay in and are only warned of.
async fn without_gitignored(bundle: Bundle, store: &Store, ledger: &Ledger) -> Result<(Bundle, Vec<String>)> {
    let rules = ledger.exclusions(gitignores_in(bundle.tree()), bundle.contents()).await;
    let files = bundle.tree().iter().filter(|(path, node)| node.digest().is_some() && rules.excludes(path));
    let excluded: Vec<_> = files.map(|(path, _)| path.to_string()).collect();
    if excluded.is_empty() {
        return Ok((bundle, Vec::new()));
    }
    let named = first_few(excluded);
    if !store.config().is_on("gitignore") {
        return Ok((
            bundle,
            vec![format!(
                "a skill's .gitignore excludes {named}, which the bundle has; the setting `gitignore` leaves that out"
            )],
        ));
    }
    let (bundle, _) = bundle.without_files(|path| rules.excludes(path))?;
    Ok((bundle, vec![format!("left out, since a skill's .gitignore excludes it: {named}")]))
}

/// It keeps each `.gitignore` for now, since the files that those exclude may be secrets.
fn open_bundle(source: &Path, options: &PackOptions) -> Result<Bundle> {
    let mut patterns = options.exclude.clone();
    if !patterns.is_empty() {
        patterns.push("!.gitignore".into());
    }
    let bundle = Bundle::open_excluding(source, &Patterns::new(&patterns)?)?;
    if options.strict {
        bundle.check_strictly()?;
    }
    Ok(bundle)
}

/// Takes out of an [opened](open_bundle) bundle what must not be packed. Also returns the warnings about it.
async fn trimmed(
    bundle: Bundle,
    (source, options): (&Path, &PackOptions),
    store: &Store,
    ledger: &Ledger,
) -> Result<(Bundle, Vec<String>)> {
    let (bundle, about_secrets) = without_secrets(bundle, source, store, ledger).await?;
    let excluded = Patterns::new(&options.exclude)?;
    let (bundle, gitignores) = bundle.without_files(|path| excluded.covers(&path.to_lossy(), false))?;
    let mut warnings = [bundle.departures(), &about_secrets].concat();
    for pattern in options.exclude.iter().filter(|pattern| !pattern.starts_with('!')) {
        let alone = Patterns::new(std::slice::from_ref(pattern))?;
        if !bundle.left_out().iter().chain(&gitignores).any(|path| alone.covers(&path.to_lossy(), true)) {
            warnings.push(format!("the pattern {pattern:?} excludes nothing; patterns start at the top of the bundle"));
        }
    }
    Ok((bundle, warnings))
}

async fn pack(this: Skledger, source: PathBuf, file: PathBuf, options: PackOptions) -> Result<FilePlan<PackReport>> {
    let store = this.store_or_new()?;
    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    let bundle = open_bundle(&source, &options)?;
    let (mut bundle, mut warnings) = trimmed(bundle, (&source, &options), &store, &ledger).await?;
    // An earlier bundle in the folder that is packed must not end up in the next.
    if let Ok(folder) = Root::new("source", &source)
        && let Some(earlier) = folder.locate(&file)
    {
        (bundle, _) = bundle.without_files(|path| *path == earlier)?;
    }
    warnings.extend(token_warnings(&bundle, "if so, take it out and pack again").await?);
    let output = this.output_file(&file, FileKind::Bundle)?;
    let sha256 = bundle.pack(output.file()).await?;
    let spec = bundle.spec().clone();
    output.into_plan(PackReport { file, sha256, kind: spec.kind, name: spec.name.clone(), spec, warnings })
}

async fn publish(this: Skledger, request: PublishRequest) -> Result<PublishReport> {
    let catalogue = open_catalogue(&this).await?;
    let bundle = open_bundle(&request.source, &request.packing)?;
    if request.require_check {
        require_checks(&bundle, &request.packing, &catalogue.local.state().await?)?;
    }
    let (bundle, mut warnings) =
        trimmed(bundle, (&request.source, &request.packing), &catalogue.store, &catalogue.local).await?;
    let origin = this.origin_of_change(&request.who)?;
    let releases =
        catalogue.releases_to_change(&request.name, request.channel.as_deref(), request.key.as_ref()).await?;
    let (release, is_new) = releases.publish(&request.name, &bundle, &origin).await.map_err(for_operators)?;
    if bundle.is_refused_by_first_release() {
        warnings.push(format!("hosts that run skledger 0.1.0 will refuse {release}; upgrade them first"));
    }
    if let Err(cause) = catalogue.pin(&release) {
        warnings.push(format!("this machine could not note the digest of {release}: {cause}"));
    }
    let remedy = format!(
        "if so, change it, then run `skledger bundle withdraw {release}` and `skledger redact {}`",
        release.sha256.short()
    );
    warnings.extend(token_warnings(&bundle, &this.command_prefix.add_store_flag(&remedy)).await?);
    Ok(PublishReport { release, is_new, spec: bundle.spec().clone(), warnings })
}

fn require_checks(bundle: &Bundle, options: &PackOptions, state: &State) -> Result<()> {
    let hint = if options.exclude.is_empty() {
        HOW_TO_CHECK.to_owned()
    } else {
        format!("a skill without some of its files is another version, so exclude only whole skills; {HOW_TO_CHECK}")
    };
    for (name, digest) in bundle.skill_digests_without(&Patterns::new(&options.exclude)?)? {
        ledger_review::require_check(state, &name, &digest)
            .map_err(|cause| Error::from(cause).with_kind(ErrorKind::CheckNeeded).with_hint(&hint))?;
    }
    Ok(())
}
