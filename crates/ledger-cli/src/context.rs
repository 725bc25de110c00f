//! What every command needs: the library, the output, and a way to ask.

use std::io::{BufRead, IsTerminal};
use std::path::{Component, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use skledger::front_end::for_command;
use skledger::{Entry, Error, ErrorKind, FilePlan, Skledger, printable};

use crate::failure::{Failure, Outcome};
use crate::ui::{Notices, Out, entry};

const DECLINED: &str = "Cancelled; nothing was changed.";

pub(crate) struct Context {
    pub(crate) skledger: Skledger,
    /// Whether the store was named with `--store`.
    pub(crate) has_store_flag: bool,
    /// Whether every question is answered already.
    pub(crate) yes: bool,
    pub(crate) out: Out,
    pub(crate) notices: Arc<Notices>,
}

/// Where this program is, for a command line that runs it later. A package manager keeps each version in a folder
/// that the next upgrade removes, so a link to the program is preferred: the one that it was run by, or one on `PATH`.
pub(crate) fn this_program() -> Outcome<PathBuf> {
    let real = std::env::current_exe().and_then(|path| path.canonicalize());
    let real = real.map_err(|cause| Error::io("tell where this program is", cause))?;
    let as_run = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let mut candidates = Vec::new();
    if as_run.components().count() > 1 {
        candidates.extend(std::path::absolute(&as_run).ok());
    }
    for folder in
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute())
    {
        candidates.extend([as_run.file_name(), real.file_name()].into_iter().flatten().map(|name| folder.join(name)));
    }
    let is_a_link_to_it = |path: &PathBuf| {
        let has_detour = path.components().any(|part| part == Component::ParentDir);
        *path != real && !has_detour && path.canonicalize().is_ok_and(|target| target == real)
    };
    let link = candidates.into_iter().find(is_a_link_to_it);
    Ok(link.unwrap_or(real))
}

pub(crate) fn require_yes(answer: &str) -> Result<(), Error> {
    if matches!(answer, "y" | "yes") { Ok(()) } else { Err(Error::new(ErrorKind::Cancelled, DECLINED)) }
}

impl Context {
    pub(crate) fn new(store_flag: Option<PathBuf>, json: bool) -> Self {
        let notices = Arc::new(Notices::new(store_flag.as_deref()));
        let observer = notices.clone();
        Self {
            has_store_flag: store_flag.is_some(),
            skledger: for_command(store_flag.as_deref()).with_observer(move |event| observer.observe(event)),
            yes: false,
            out: Out::new(json, notices.clone()),
            notices,
        }
    }

    /// What a server's suggested commands give to `--store`, if anything. They may be pasted in any folder.
    pub(crate) fn named_store(&self) -> Result<Option<PathBuf>, Error> {
        if !self.has_store_flag {
            return Ok(None);
        }
        let store = self.skledger.store_path()?;
        let whole_path = store.canonicalize().or_else(|_| std::path::absolute(store));
        Ok(Some(whole_path.map_err(|cause| Error::io("tell where the store is", cause))?))
    }

    /// Asks before something is overwritten or erased.
    pub(crate) fn confirm(&mut self, question: &str) -> Result<(), Error> {
        if self.yes {
            return Ok(());
        }
        require_yes(&self.ask(question)?)
    }

    /// The answer to a question of yes or no, in lower case.
    pub(crate) fn ask(&mut self, question: &str) -> Result<String, Error> {
        self.out.flush();
        if !std::io::stdin().is_terminal() {
            let problem = "nothing was changed: there is no terminal to ask on stdin";
            return Err(Error::new(ErrorKind::NeedsConsent, problem).with_hint("add -y to go ahead"));
        }
        self.notices.write(&format!("{} [y/N] ", printable(question)));
        let mut answer = String::new();
        // An answer that cannot be read stays empty, which is a no.
        let _ = std::io::stdin().lock().read_line(&mut answer);
        if !answer.ends_with('\n') {
            self.notices.write("\n");
        }
        Ok(answer.trim().to_lowercase())
    }

    /// Writes a planned file, and asks first if that loses another.
    pub(crate) async fn write_file<T: Send + 'static>(&mut self, plan: FilePlan<T>) -> Outcome<T> {
        if let Some(path) = plan.overwrites()
            && let Err(refusal) = self.confirm(&format!("{} exists. Overwrite it?", path.display()))
        {
            if refusal.kind() == ErrorKind::Cancelled {
                return Err(refusal.into());
            }
            let mut error = Error::new(refusal.kind(), format!("{} exists; {refusal}", path.display()));
            if let Some(hint) = refusal.hint() {
                error = error.with_hint(hint);
            }
            return Err(error.into());
        }
        Ok(plan.carry_out().await?)
    }

    /// A short list of what a command found or appended. It never waits for a bucket.
    pub(crate) async fn list_entries(&mut self, entries: &[Entry]) -> Outcome {
        if self.out.shows_text() && !entries.is_empty() {
            let history = self.skledger.offline_history().await?;
            entry::print_list(&mut self.out, &history, entries).await?;
        }
        Ok(())
    }

    /// Prints a report's warnings after its text, where they are seen last.
    pub(crate) fn warn_of(&mut self, warnings: &[String]) {
        self.out.flush();
        for warning in warnings {
            self.notices.warn(warning);
        }
    }

    /// Prints what failed while the rest of the work went on, and fails if anything did.
    pub(crate) fn fail_if_any(&mut self, failures: &[Error]) -> Outcome {
        self.out.flush();
        for error in failures {
            self.notices.fail(error);
        }
        if failures.is_empty() { Ok(()) } else { Err(Failure::AlreadyShown) }
    }

    /// Ends a check that has printed what it found. Of its `failure`, only the next step is still to be said.
    pub(crate) fn end_check(&mut self, failure: Option<Error>) -> Outcome {
        let Some(error) = failure else { return Ok(()) };
        self.out.flush();
        self.notices.hint(error.hint().unwrap_or_default());
        Err(Failure::AlreadyShown)
    }

    pub(crate) fn finish(mut self, outcome: Outcome) -> ExitCode {
        if let Err(Failure::Error { error, .. }) = &outcome {
            self.out.json_error(error);
        }
        let closed = self.out.close();
        let Err(failure) = outcome.and(closed) else { return ExitCode::SUCCESS };
        if let Failure::Error { error, .. } = &failure {
            self.notices.fail(error);
        }
        failure.exit_code().into()
    }
}
