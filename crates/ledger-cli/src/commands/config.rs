use clap::Subcommand;
use serde_json::Value;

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
        let settings = match self {
            Self::Get { key: Some(key) } => {
                let value = context.skledger.setting(&key).await?;
                context.out.line(without_quotes(&value));
                context.out.json(&value);
                return Ok(());
            }
            Self::Get { key: None } => context.skledger.settings().await?,
            Self::Set { key, value } => {
                let words: Vec<&str> = value.iter().map(String::as_str).collect();
                context.skledger.set_setting(&key, &words).await?
            }
            Self::Unset { key } => context.skledger.set_setting(&key, &[]).await?,
        };
        for (key, value) in &settings {
            if value.is_null() {
                context.out.line(format!("{key} is not set"));
            } else {
                context.out.line(format!("{key} = {}", without_quotes(value)));
            }
        }
        context.out.json(&settings);
        Ok(())
    }
}

fn without_quotes(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
