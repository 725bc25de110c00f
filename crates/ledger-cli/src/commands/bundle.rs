use std::path::PathBuf;

use clap::{Args, Subcommand};
use skledger::front_end::{count, last_word, shown_path};
use skledger::{
    BundleKind, FollowRequest, ListedRelease, PackOptions, PublishRequest, PullRequest, Release, RolloutRequest, Spec,
};

use crate::consent;
use crate::context::Context;
use crate::failure::Outcome;
use crate::options::{ChangeArgs, WhoArgs};
use crate::signing::SignArgs;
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
        #[command(flatten)]
        packing: PackArgs,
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
        packing: PackArgs,
        /// Only for hosts that pull from this channel; the default channel stays as it is
        #[arg(long)]
        channel: Option<String>,
        #[command(flatten)]
        sign: SignArgs,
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
        /// Take it from this channel, now and in later pulls; `default` goes back to the default one
        #[arg(long)]
        channel: Option<String>,
        /// Overwrite local edits that are in conflict with it; they stay in the log
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        change: ChangeArgs,
    },
    /// Have the watcher pull a bundle whenever its channel moves
    #[command(after_help = "Examples:\n  skledger bundle follow team\n  skledger bundle follow team --channel beta")]
    Follow {
        /// The bundle's name
        name: String,
        /// The channel [default: the one that it was last pulled from]
        #[arg(long)]
        channel: Option<String>,
        /// Where it goes [default: where it went before, or the only root]
        #[arg(long)]
        root: Option<String>,
        /// Stop following it; its files stay
        #[arg(long, conflicts_with_all = ["channel", "root"])]
        stop: bool,
        #[command(flatten)]
        who: WhoArgs,
    },
    /// Point a channel at a release
    #[command(after_help = "Example:\n  skledger bundle promote team@4 --sign ~/.ssh/id_ed25519")]
    #[command(mut_arg("release", |arg| arg.value_name("NAME@VERSION").help("The release")))]
    Promote(RolloutArgs),
    /// Point a channel back at the release that it had before
    #[command(after_help = "Example:\n  skledger bundle revert team")]
    Revert(RolloutArgs),
    /// Have hosts refuse a release for good, and move every channel off it
    #[command(after_help = "Example:\n  skledger bundle withdraw team@4")]
    #[command(mut_arg("channel", |arg| arg.help("Without a version, the channel whose release is meant")))]
    Withdraw(RolloutArgs),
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

#[derive(Args)]
pub(crate) struct PackArgs {
    /// Leave out what matches, as in a .gitignore at the top of the bundle; may be repeated
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Refuse what departs from the Agent Skills specification or what Omnigent refuses, instead of warning of it
    #[arg(long)]
    strict: bool,
}

impl PackArgs {
    fn options(self) -> PackOptions {
        let mut options = PackOptions::default();
        options.exclude = self.exclude;
        options.strict = self.strict;
        options
    }
}

#[derive(Args)]
pub(crate) struct RolloutArgs {
    /// The bundle's name; without a version, the release that the channel points at
    #[arg(value_name = "NAME[@VERSION]")]
    release: String,
    /// The channel [default: the default one]
    #[arg(long)]
    channel: Option<String>,
    #[command(flatten)]
    sign: SignArgs,
    #[command(flatten)]
    who: WhoArgs,
}

impl RolloutArgs {
    fn request(&self, context: &mut Context) -> Outcome<RolloutRequest> {
        let mut request = RolloutRequest::new(&self.release);
        request.channel.clone_from(&self.channel);
        request.key = self.sign.key(context)?;
        request.who = self.who.who();
        Ok(request)
    }
}

impl Bundle {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Pack { source, output, packing } => {
                let plan = context.skledger.plan_pack(&source, &output, packing.options()).await?;
                let packed = context.write_file(plan).await?;
                context.warn_of(&packed.warnings);
                let file = shown_path(&packed.file);
                let digest = packed.sha256.short();
                context.out.line(format!("Packed {} into {file} (sha256 {digest}).", describe(&packed.spec)));
                context.out.json(&packed);
            }
            Self::Publish { source, name, require_check, packing, channel, sign, who } => {
                let mut request = PublishRequest::new(source, &name);
                request.require_check = require_check;
                request.packing = packing.options();
                request.channel = channel;
                request.key = sign.key(context)?;
                request.who = who.who();
                publish(context, request).await?;
            }
            Self::List { name } => {
                let releases = context.skledger.releases(name.as_deref()).await?;
                print_releases(&mut context.out, &releases);
                context.out.json_array(&releases);
            }
            Self::Pull { release, root, channel, force, change } => {
                let mut request = PullRequest::new(&release);
                request.root = root;
                request.channel = channel;
                request.force = force;
                request.is_meant_to_be_carried_out = !change.dry_run;
                request.who = change.who.who();
                consent::ask_and_apply(context, request, &change, "Nothing to do: it is installed already.").await?;
            }
            Self::Follow { name, channel, root, stop, who } => {
                let mut request = FollowRequest::new(&name);
                request.channel = channel;
                request.root = root;
                request.stop = stop;
                request.who = who.who();
                follow(context, request).await?;
            }
            Self::Promote(args) => {
                let request = args.request(context)?;
                let release = context.skledger.promote(request).await?;
                let channel = in_channel(args.channel.as_deref());
                context.out.line(format!("{release} is current{channel}. Each host gets it with its next pull."));
                context.out.json(&release);
            }
            Self::Revert(args) => {
                let request = args.request(context)?;
                let report = context.skledger.revert(request).await?;
                context.out.line(format!(
                    "{} is current again{}, in place of {}. Each host gets it with its next pull.",
                    report.current,
                    in_channel(args.channel.as_deref()),
                    report.reverted
                ));
                context.out.json(&report);
            }
            Self::Withdraw(args) => withdraw(context, &args).await?,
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

/// Words that follow "current". The default channel needs none.
fn in_channel(channel: Option<&str>) -> String {
    channel
        .filter(|name| *name != Release::DEFAULT_CHANNEL)
        .map(|name| format!(" in the channel {name}"))
        .unwrap_or_default()
}

async fn publish(context: &mut Context, request: PublishRequest) -> Outcome {
    let channel = request.channel.clone();
    let is_signed = request.key.is_some();
    let report = context.skledger.publish(request).await?;
    context.warn_of(&report.warnings);
    let release = &report.release;
    if report.is_new {
        let flag = channel.as_ref().map(|name| format!("--channel={name} ")).unwrap_or_default();
        let pull = context.notices.command(&format!("bundle pull {flag}{}", last_word(&release.name)));
        let verb = if is_signed { "Signed and published" } else { "Published" };
        let place = in_channel(channel.as_deref());
        context.out.line(format!("{verb} {release}{place}: {}. `{pull}` installs it.", describe(&report.spec)));
    } else {
        let signed = if is_signed { " It is signed anew." } else { "" };
        context.out.line(format!("Nothing new: {release} has these very files.{signed}"));
    }
    context.out.json(&report);
    Ok(())
}

async fn withdraw(context: &mut Context, args: &RolloutArgs) -> Outcome {
    let request = args.request(context)?;
    let report = context.skledger.withdraw(request).await?;
    let out = &mut context.out;
    let release = &report.release;
    out.line(format!("{release} is withdrawn. A host that has it keeps it until its next pull."));
    for (channel, now) in &report.moved {
        match now {
            Some(now) => out.line(format!("{now} is current again{}.", in_channel(Some(channel)))),
            None => out.line(format!("No release is current{} now.", in_channel(Some(channel)))),
        }
    }
    out.suggest(&format!("If it holds a secret, `skledger redact {}` erases it.", release.sha256.short()));
    out.json(&report);
    Ok(())
}

async fn follow(context: &mut Context, request: FollowRequest) -> Outcome {
    let report = context.skledger.follow(request).await?;
    let name = &report.name;
    if report.following {
        context.out.line(format!(
            "The watcher pulls each release of {name} that becomes current{}.",
            in_channel(Some(&report.channel))
        ));
    } else {
        context.out.line(format!("The watcher no longer pulls {name}."));
    }
    context.out.json(&report);
    context.warn_of(&report.warnings);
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
        state.extend(release.channels.iter().map(|channel| format!("channel {channel}")));
        if release.withdrawn {
            state.push("withdrawn".into());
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
