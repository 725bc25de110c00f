use std::path::{Path, PathBuf};

use clap::Subcommand;
use ledger_bundle::{BundleCache, BundleKind, Location, Release, Releases};
use ledger_core::{Ledger, State};
use ledger_fs::Store;
use serde_json::json;

use crate::consent::Consent;
use crate::context::{Context, Who, chosen_root};
use crate::failure::Outcome;
use crate::ui::{BOLD, CYAN, GREEN, MAGENTA, PLAIN, Table, count, shown_path};
use crate::{output_file, remote, when};

/// In the store.
pub(super) const CACHE: &str = "cache/bundles";

/// Pack skills or an agent, and roll them out to a fleet
#[derive(Subcommand)]
pub(crate) enum Bundle {
    /// Check a skill, a folder of skills or an agent, and write it as a tar.gz
    #[command(after_help = "Example:\n  skledger bundle pack ./deploy -o deploy.tar.gz")]
    Pack {
        /// A skill, a folder of skills, an agent, or an archive of one
        #[arg(value_name = "DIR")]
        source: PathBuf,
        /// The file to write; the same files always give the same bytes
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Store a bundle as the next version of NAME, on the remote if there is one
    #[command(after_help = "Example:\n  skledger bundle publish ./team-skills --name team")]
    Publish {
        /// A skill, a folder of skills, an agent, or an archive of one
        #[arg(value_name = "DIR|FILE")]
        source: PathBuf,
        /// What hosts pull it by
        #[arg(long)]
        name: String,
        /// Refuse unless each skill in it has passed `check run --skill`, exactly as it is
        #[arg(long)]
        require_check: bool,
        #[command(flatten)]
        who: Who,
    },
    /// List the releases
    #[command(after_help = "Example:\n  skledger bundle list")]
    List {
        /// Only this bundle
        name: Option<String>,
    },
    /// Install a release, keeping local edits or refusing; it can be undone
    #[command(after_help = "Examples:\n  skledger bundle pull team\n  skledger bundle pull team@3 --root claude -y")]
    Pull {
        /// The bundle's name; without a version, its current release
        #[arg(value_name = "NAME[@VERSION]")]
        release: String,
        /// Where it goes [default: where it went before, or the only root]
        #[arg(long)]
        root: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Point the fleet back at the release before the current one
    #[command(after_help = "Example:\n  skledger bundle revert team")]
    Revert {
        /// The bundle's name; without a version, its current release
        #[arg(value_name = "NAME[@VERSION]")]
        release: String,
        #[command(flatten)]
        who: Who,
    },
    /// Unpack a release into the cache, for serving, and print its folder
    #[command(after_help = "Example:\n  cd \"$(skledger bundle load scribe)\"")]
    Load {
        /// The bundle's name; without a version, its current release
        #[arg(value_name = "NAME[@VERSION]")]
        release: String,
    },
    /// Drop what `bundle load` unpacked
    #[command(after_help = "Example:\n  skledger bundle evict scribe")]
    Evict {
        /// The bundle's name
        name: String,
    },
}

impl Bundle {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if let Self::Pack { source, output } = &self {
            return pack(context, source, output).await;
        }
        let (store, ledger) = match &self {
            Self::Pull { consent, .. } => consent.open(context).await?,
            _ => context.open_with_remote().await?,
        };
        let shared = match remote::bucket(&store) {
            Ok(bucket) => bucket.ledger(bucket.shared_log()).with_host(&store.config().host()),
            Err(_) => ledger.clone(),
        };
        let cache = BundleCache::on_blobs(&store.path().join(CACHE), shared.blobs().clone());
        let releases = Releases::new(shared);
        match self {
            Self::Pack { .. } => {}
            Self::Publish { source, name, require_check, who } => {
                let (bundle, state) = (ledger_bundle::Bundle::open(&source)?, ledger.state().await?);
                if require_check {
                    let mut skills = bundle.skill_digests()?.into_iter();
                    skills
                        .try_for_each(|(name, digest)| ledger_review::require_check(&state, &name, &digest))
                        .map_err(super::check::with_hint)?;
                }
                let bundle = without_secrets(context, &ledger, bundle)?;
                let (release, is_new) = releases.publish(&name, &bundle, &who.acting()?).await?;
                let pull = context.notices.command(&format!("bundle pull {}", crate::ui::last_word(&name)));
                context.out.line(match is_new {
                    true => format!("Published {release}: {}. `{pull}` installs it.", describe(&bundle)),
                    false => format!("Nothing new: {release} has these very files."),
                });
                context.out.json(&release);
            }
            Self::List { name } => {
                let mut all = releases.list().await?;
                all.retain(|release| name.as_ref().is_none_or(|name| *name == release.name));
                list(context, &all, &ledger.state().await?);
            }
            Self::Pull { release, root, consent } => {
                let (release, state) = (releases.get(&release).await?, ledger.state().await?);
                let versions = releases.list().await?.into_iter().filter(|other| other.name == release.name);
                let earlier: Vec<_> = versions.flat_map(|other| other.installed_in(&state)).collect();
                let root = chosen_root(&store, root.or(earlier.first().filter(|_| earlier.len() == 1).cloned()))?;
                let change = releases.pull(&release, &ledger, &root).await?;
                context.out.line(format!("Pulling {release} into {root}."));
                let pulled =
                    consent.carry_out(context, &ledger, change, "Nothing to do: it is installed already.").await;
                pulled.map_err(|failure| match failure.code {
                    3 => {
                        failure.hint("a pull never overwrites local edits: undo them or move them away, and pull again")
                    }
                    _ => failure,
                })?;
            }
            Self::Revert { release, who } => {
                let bad = releases.get(&release).await?;
                let good = releases.revert(&bad, &who.acting()?).await?;
                context
                    .out
                    .line(format!("{good} is current again, in place of {bad}. Each host gets it with its next pull."));
                context.out.json(&good);
            }
            Self::Load { release } => {
                let release = releases.get(&release).await?;
                let loaded = cache.load(&release.name, &Location::Digest(release.sha256)).await?;
                context.out.line(loaded.folder.to_string_lossy());
                context
                    .out
                    .json(&json!({"release": release, "folder": loaded.folder.to_string_lossy(), "spec": loaded.spec}));
            }
            Self::Evict { name } => {
                cache.evict(&name).await?;
                context.out.json(&json!({"name": name}));
            }
        }
        Ok(())
    }
}

fn without_secrets(
    context: &Context,
    ledger: &Ledger,
    bundle: ledger_bundle::Bundle,
) -> Outcome<ledger_bundle::Bundle> {
    let (bundle, secrets) = bundle.without_files(|path| ledger.is_local_only(path))?;
    secrets.iter().for_each(|path| context.notices.warn(&format!("{path} is left out: it is named like a secret")));
    Ok(bundle)
}

/// It needs no store, but follows the settings of one that exists.
async fn pack(context: &mut Context, source: &Path, output: &Path) -> Outcome {
    let bundle =
        without_secrets(context, &context.store(Store::open_or_new)?.ledger()?, ledger_bundle::Bundle::open(source)?)?;
    // An earlier bundle in the folder that is packed must not end up in the next.
    let earlier = ledger_fs::Root::new("source", source).ok().and_then(|folder| folder.locate(output));
    let (bundle, _) = bundle.without_files(|path| Some(path) == earlier.as_ref())?;
    let digest =
        output_file::write(context, output, output_file::Kind::Bundle, async |file| bundle.pack(file).await).await?;
    context.out.line(format!("Packed {} into {} (sha256 {}).", describe(&bundle), shown_path(output), digest.short()));
    context.out.json(&json!({"file": output.to_string_lossy(), "sha256": digest, "kind": bundle.spec().kind, "name": bundle.spec().name}));
    Ok(())
}

fn describe(bundle: &ledger_bundle::Bundle) -> String {
    let (spec, skills) = (bundle.spec(), count(bundle.spec().all_skills().count(), "skill"));
    match (spec.kind, &spec.name) {
        (BundleKind::Skill, Some(name)) => format!("the skill {name}"),
        (BundleKind::Agent, Some(name)) => format!("the agent {name} with {skills}"),
        (BundleKind::Agent, None) => format!("an agent with {skills}"),
        _ => skills,
    }
}

fn list(context: &mut Context, all: &[Release], state: &State) {
    let mut table = Table::with_header(&["RELEASE", "PUBLISHED", "SHA256", "STATE"]);
    for release in all {
        let (installed, mut row) = (release.installed_in(state), json!(release));
        let current = release.current.then(|| "current".into());
        let notes: Vec<_> =
            current.into_iter().chain(installed.iter().map(|root| format!("installed in {root}"))).collect();
        table.row([
            (BOLD, release.to_string()),
            (CYAN, when::shown(&release.published, when::MINUTE)),
            (MAGENTA, release.sha256.short()),
            (if release.current { GREEN } else { PLAIN }, notes.join(", ")),
        ]);
        row["installed_in"] = installed.into();
        context.out.json_item(&row);
    }
    context.out.end_array();
    match all {
        [] => context
            .out
            .line(context.notices.complete("No releases. `skledger bundle publish DIR --name NAME` makes one.")),
        _ => table.print(&mut context.out),
    }
}
