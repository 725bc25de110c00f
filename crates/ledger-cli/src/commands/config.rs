use clap::Subcommand;
use ledger_fs::Store;
use serde_json::{Map, Value};

use crate::context::Context;
use crate::failure::Outcome;

/// Read or change settings
#[derive(Subcommand)]
pub(crate) enum Config {
    /// Print one setting, or all
    #[command(after_help = "Examples:\n  skledger config get\n  skledger config get max_file_bytes")]
    Get {
        /// The setting
        key: Option<String>,
    },
    /// Change a setting
    #[command(
        after_help = "Examples:\n  skledger config set max_file_bytes 1GiB\n  skledger config set ignore '*.log' build/"
    )]
    Set {
        /// The setting
        key: String,
        /// The value; a list takes several
        #[arg(required = true)]
        value: Vec<String>,
    },
    /// Return a setting to its default
    #[command(after_help = "Example:\n  skledger config unset ignore")]
    Unset {
        /// The setting
        key: String,
    },
}

impl Config {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut store = context.store(Store::open)?;
        if let Ok(ledger) = store.ledger() {
            context.recover(&ledger).await;
        }
        let (key, words) = match self {
            Self::Set { key, value } => (key, value),
            Self::Unset { key } => (key, Vec::new()),
            Self::Get { key: Some(key) } => {
                let value = store.config().get(&key)?;
                context.out.line(plain(&value));
                context.out.json(&value);
                return Ok(());
            }
            Self::Get { key: None } => return print(context, &store, ledger_fs::Config::keys()),
        };
        store.edit(|config| config.set(&key, &words.iter().map(String::as_str).collect::<Vec<_>>()))?;
        print(context, &store, [key.as_str()])
    }
}

fn print<'a>(context: &mut Context, store: &Store, keys: impl IntoIterator<Item = &'a str>) -> Outcome {
    let mut all = Map::new();
    for key in keys {
        let value = store.config().get(key)?;
        context.out.line(if value.is_null() {
            format!("{key} is not set")
        } else {
            format!("{key} = {}", plain(&value))
        });
        all.insert(key.into(), value);
    }
    context.out.json(&all);
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
