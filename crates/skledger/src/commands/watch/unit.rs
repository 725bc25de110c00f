//! The text that has a service manager run a command. No word can end its line or its element.

use ledger_core::printable;

/// A service gets none of the shell's variables, so those that it needs are given as `variables`.
/// Secrets do not belong in a unit, so it also reads a file that the user may make.
pub(super) fn systemd(words: &[&str], variables: &[(&str, &str)]) -> String {
    let mut environment = String::new();
    for (name, value) in variables {
        // Unlike a command line, an assignment has no variables in it.
        environment += &format!("Environment={}\n", systemd_word(&format!("{name}={value}")).replace("$$", "$"));
    }
    let words: Vec<_> = words.iter().map(|word| systemd_word(word)).collect();
    format!(
        "# Save as ~/.config/systemd/user/skledger.service, then: systemctl --user enable --now skledger\n\
         [Unit]\nDescription=Record changes to agent skills\n\n\
         [Service]\nExecStart={}\n{environment}StandardOutput=journal\nStandardError=journal\n\
         Restart=on-failure\nRestartSec=10\nEnvironmentFile=-%E/skledger/watch.env\n\n[Install]\nWantedBy=default.target\n",
        words.join(" ")
    )
}

/// systemd reads the `\xNN` that [`printable`] writes.
pub(super) fn systemd_word(word: &str) -> String {
    let escaped = word.replace('%', "%%").replace('$', "$$").replace('\\', r"\\").replace('"', "\\\"");
    let escaped = printable(&escaped);
    if escaped.contains([' ', '\'', '\\']) { format!("\"{escaped}\"") } else { escaped.into() }
}

/// Without a `log` file, what the job prints would be lost.
pub(super) fn launchd(label: &str, words: &[&str], variables: &[(&str, &str)], log: &str) -> String {
    let pair = |(name, value): &(&str, &str)| {
        format!("    <key>{}</key><string>{}</string>\n", xml_text(name), xml_text(value))
    };
    let environment: String = variables.iter().map(pair).collect();
    let log = xml_text(log);
    let strings: String = words.iter().map(|word| format!("    <string>{}</string>\n", xml_text(word))).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <!-- Save as ~/Library/LaunchAgents/skledger.plist, then: launchctl load ~/Library/LaunchAgents/skledger.plist -->\n\
         <plist version=\"1.0\"><dict>\n  <key>Label</key><string>{label}</string>\n  <key>KeepAlive</key><true/>\n  \
         <key>ProgramArguments</key><array>\n{strings}  </array>\n  \
         <key>EnvironmentVariables</key><dict>\n{environment}  </dict>\n  \
         <key>StandardOutPath</key><string>{log}</string>\n  <key>StandardErrorPath</key><string>{log}</string>\n</dict></plist>\n"
    )
}

pub(super) fn xml_text(word: &str) -> String {
    let mut text = String::new();
    for c in word.chars() {
        let plain = c.to_string();
        if "&<>".contains(c) || printable(&plain) != plain {
            text += &format!("&#{};", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text
}
