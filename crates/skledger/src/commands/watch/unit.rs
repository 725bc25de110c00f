//! The text that has a service manager run a command. No word can end its line or its element.

use ledger_core::printable;

pub(super) fn systemd(words: &[&str]) -> String {
    let words: Vec<_> = words.iter().map(|word| systemd_word(word)).collect();
    format!(
        "# Save as ~/.config/systemd/user/skledger.service, then: systemctl --user enable --now skledger\n\
         [Unit]\nDescription=Record changes to agent skills\n\n\
         [Service]\nExecStart={}\nRestart=on-failure\nRestartSec=10\n\n[Install]\nWantedBy=default.target\n",
        words.join(" ")
    )
}

/// systemd reads the `\xNN` that [`printable`] writes.
fn systemd_word(word: &str) -> String {
    let escaped = word.replace('%', "%%").replace('$', "$$").replace('\\', r"\\").replace('"', "\\\"");
    let escaped = printable(&escaped);
    if escaped.contains([' ', '\'', '\\']) { format!("\"{escaped}\"") } else { escaped.into() }
}

pub(super) fn launchd(words: &[&str]) -> String {
    let strings: String = words.iter().map(|word| format!("    <string>{}</string>\n", xml_text(word))).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <!-- Save as ~/Library/LaunchAgents/skledger.plist, then: launchctl load ~/Library/LaunchAgents/skledger.plist -->\n\
         <plist version=\"1.0\"><dict>\n  <key>Label</key><string>skledger</string>\n  <key>KeepAlive</key><true/>\n  \
         <key>ProgramArguments</key><array>\n{strings}  </array>\n</dict></plist>\n"
    )
}

fn xml_text(word: &str) -> String {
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
