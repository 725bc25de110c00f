//! `--sign KEY`, and the question for that key's passphrase.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use skledger::front_end::shown_path;
use skledger::{Error, ErrorKind, ReleaseKey};

use crate::context::Context;

const PASSPHRASE_VARIABLE: &str = "SKLEDGER_SIGN_PASSPHRASE";

#[derive(Args)]
pub(crate) struct SignArgs {
    /// Sign with this SSH private key. Its passphrase is asked for, or taken from SKLEDGER_SIGN_PASSPHRASE
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

impl SignArgs {
    /// The key, ready to sign.
    pub(crate) fn key(&self, context: &mut Context) -> Result<Option<ReleaseKey>, Error> {
        let Some(file) = &self.sign else { return Ok(None) };
        let key = ReleaseKey::read(file)?;
        if !key.has_passphrase() {
            return Ok(Some(key));
        }
        if let Ok(passphrase) = std::env::var(PASSPHRASE_VARIABLE) {
            return key.unlock(&passphrase).map(Some);
        }
        let name = shown_path(file);
        let terminal = console::Term::stderr();
        if !terminal.is_term() || !std::io::stdin().is_terminal() {
            let problem =
                format!("nothing was changed: {name} has a passphrase, and there is no terminal to ask for it on");
            return Err(Error::new(ErrorKind::NeedsConsent, problem).with_hint(format!("set {PASSPHRASE_VARIABLE}")));
        }
        context.notices.write(&format!("Passphrase for {name}: "));
        let passphrase = terminal.read_secure_line().map_err(|cause| Error::io("read the passphrase", cause))?;
        key.unlock(&passphrase).map(Some)
    }
}
