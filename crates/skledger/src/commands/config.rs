//! `config`.

use ledger_fs::{Config, Store};
use serde_json::{Map, Value};

use crate::address::check_new_url;
use crate::copies;
use crate::error::Result;
use crate::handle::Skledger;
use crate::learning::automatic::LearningFailure;
use crate::notices::NoticeLevel;
use crate::notices::command::CommandFailure;
use crate::warnings::FORMAT_2_MEANS;

/// # Settings
impl Skledger {
    /// A setting's value or its default. Sizes are numbers of bytes, and null is "not set".
    pub async fn setting(&self, key: &str) -> Result<Value> {
        let key = key.to_owned();
        self.run("setting", |this| async move { Ok(open(&this).await?.config().get(&key)?) }).await
    }

    /// Every setting.
    pub async fn settings(&self) -> Result<Map<String, Value>> {
        self.run("settings", |this| async move { values_of(&open(&this).await?, Config::keys()) }).await
    }

    /// Changes a setting, given as on a command line: a list takes several words, and with none the
    /// default applies again. Returns the key with its new value.
    pub async fn set_setting(&self, key: &str, words: &[&str]) -> Result<Map<String, Value>> {
        let key = key.to_owned();
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        self.run("set_setting", |this| async move {
            let mut store = open(&this).await?;
            let words = if key == "remote.publishers" { words.into_iter().map(made_absolute).collect() } else { words };
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            if key == "remote.url" {
                check_new_url(&words.concat(), &store)?;
            }
            this.guard_setting(&store, &key).await?;
            let level_before = NoticeLevel::of(&store);
            store.edit(|config| config.set(&key, &words))?;
            if key == "notify.command" {
                CommandFailure::forget(&store)?;
            }
            if key == "scan.command" {
                // The same line may run a newer scanner. What cannot be removed is still true of the older one.
                let _ = std::fs::remove_dir_all(copies::outside_scans(&store));
            }
            if key == "learn.auto" {
                LearningFailure::forget(&store)?;
            }
            if level_before == NoticeLevel::Off && NoticeLevel::of(&store) != NoticeLevel::Off {
                this.take_present_gaps_as_known().await;
            }
            if key == "pack" && store.config().is_on("pack") && store.config().format() == 1 && store.packer().is_some()
            {
                this.warn(format!("its first pack will take the store to format 2. {FORMAT_2_MEANS}"));
            }
            values_of(&store, [key.as_str()])
        })
        .await
    }
}

async fn open(this: &Skledger) -> Result<Store> {
    let store = this.store()?;
    this.finish_interrupted_change_if_possible(&store).await;
    Ok(store)
}

fn values_of<'a>(store: &Store, keys: impl IntoIterator<Item = &'a str>) -> Result<Map<String, Value>> {
    let mut values = Map::new();
    for key in keys {
        values.insert(key.into(), store.config().get(key)?);
    }
    Ok(values)
}

/// A path that is typed starts at the working folder, and one in the config at the store.
fn made_absolute(path: String) -> String {
    match std::path::absolute(&path) {
        Ok(absolute) if !path.starts_with("~/") => absolute.to_str().map_or(path, String::from),
        _ => path,
    }
}
