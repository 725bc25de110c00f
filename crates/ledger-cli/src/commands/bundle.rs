use std::path::PathBuf;

use clap::Subcommand;
use skledger::front_end::{count, last_word, shown_path};
use skledger::{BundleKind, ListedRelease, PublishRequest, PullRequest, Spec};

use crate::consent;
use crate::context::Context;
use crate::failure::Outcome;
use crate::options::{ChangeArgs, WhoArgs};
use crate::ui::style::{BOLD, CYAN, GREEN, MAGENTA, PLAIN};
use crate::ui::{Out, Table, time};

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
        who: WhoArgs,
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
        change: ChangeArgs,
    },
    /// Point the fleet back at the release before the current one
    #[command(after_help = "Example:\n  skledger bundle revert team")]
    Revert {
        /// The bundle's name; without a version, its current release
        #[arg(value_name = "NAME[@VERSION]")]
        release: String,
        #[command(flatten)]
        who: WhoArgs,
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
        match self {
            Self::Pack { source, output } => {
                let plan = context.skledger.plan_pack(&source, &output).await?;
                let packed = context.write_file(plan).await?;
                context.warn_of(&packed.warnings);
                let file = shown_path(&packed.file);
                let digest = packed.sha256.short();
                context.out.line(format!("Packed {} into {file} (sha256 {digest}).", describe(&packed.spec)));
                context.out.json(&packed);
            }
            Self::Publish { source, name, require_check, who } => {
                let mut request = PublishRequest::new(source, &name);
                request.require_check = require_check;
                request.who = who.who();
                publish(context, request).await?;
            }
            Self::List { name } => {
                let releases = context.skledger.releases(name.as_deref()).await?;
                print_releases(&mut context.out, &releases);
                context.out.json_array(&releases);
            }
            Self::Pull { release, root, change } => {
                let mut request = PullRequest::new(&release);
                request.root = root;
                request.who = change.who.who();
                consent::ask_and_apply(context, request, &change, "Nothing to do: it is installed already.").await?;
            }
            Self::Revert { release, who } => {
                let report = context.skledger.revert_release(&release, who.who()).await?;
                context.out.line(format!(
                    "{} is current again, in place of {}. Each host gets it with its next pull.",
                    report.current, report.reverted
                ));
                context.out.json(&report);
            }
            Self::Load { release } => {
                let loaded = context.skledger.load_release(&release).await?;
                context.out.line(loaded.folder.to_string_lossy());
                context.out.json(&loaded);
            }
            Self::Evict { name } => {
                let evicted = context.skledger.evict_bundle(&name).await?;
                context.out.json(&evicted);
            }
        }
        Ok(())
    }
}

async fn publish(context: &mut Context, request: PublishRequest) -> Outcome {
    let report = context.skledger.publish(request).await?;
    context.warn_of(&report.warnings);
    let release = &report.release;
    if report.is_new {
        let pull = context.notices.command(&format!("bundle pull {}", last_word(&release.name)));
        context.out.line(format!("Published {release}: {}. `{pull}` installs it.", describe(&report.spec)));
    } else {
        context.out.line(format!("Nothing new: {release} has these very files."));
    }
    context.out.json(&report);
    Ok(())
}

fn describe(spec: &Spec) -> String {
    let skills = count(spec.all_skills().count(), "skill");
    match (spec.kind, &spec.name) {
        (BundleKind::Skill, Some(name)) => format!("the skill {name}"),
        (BundleKind::Agent, Some(name)) => format!("the agent {name} with {skills}"),
        (BundleKind::Agent, None) => format!("an agent with {skills}"),
        _ => skills,
    }
}

fn print_releases(out: &mut Out, releases: &[ListedRelease]) {
    if releases.is_empty() {
        return out.suggest("No releases. `skledger bundle publish DIR --name NAME` makes one.");
    }
    let mut table = Table::with_header(&["RELEASE", "PUBLISHED", "SHA256", "STATE"]);
    for ListedRelease { release, installed_in, .. } in releases {
        let mut state = Vec::new();
        if release.current {
            state.push("current".into());
        }
        state.extend(installed_in.iter().map(|root| format!("installed in {root}")));
        table.row([
            (BOLD, release.to_string()),
            (CYAN, time::shown(&release.published, time::MINUTE)),
            (MAGENTA, release.sha256.short()),
            (if release.current { GREEN } else { PLAIN }, state.join(", ")),
        ]);
    }
    table.print(out);
}
