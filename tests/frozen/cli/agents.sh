# Hooks, `wrap`, the watcher, the page, the skill commands and Hermes' history.
root=$HOME/.claude/skills
make_skills "$root"/{greet,tea}
run init-finds-an-agent init
run hook-install-dry-run hook install claude --dry-run
run hook-install-without-consent hook install claude
run hook-install hook install claude -y
run hook-install-unknown-agent hook install frobnicate

tool_event() {
    jq -n --arg event "$1" --arg file "$root/greet/SKILL.md" \
        '{hook_event_name: $event, session_id: "session-one", tool_name: "Edit", tool_use_id: "call-one",
          tool_input: {file_path: $file}}'
}

hook_has_fired() {
    skledger --json hook status claude | jq -e '.[0].last_fired'
}

# On a busy machine a hook hands its work to another process, so each is waited for.
tool_event PreToolUse | keep hook-run-before-a-tool skledger hook run claude
wait_until hook_has_fired
echo More. >> "$root/greet/SKILL.md"
tool_event PostToolUse | keep hook-run-after-a-tool skledger hook run claude
wait_until skledger status --exit-code
run log-of-a-hook log -n 1
run hook-status hook status claude
run hook-uninstall hook uninstall claude -y

keep wrap skledger wrap --actor curator --session session-two -- sh -c "echo Wrapped. >> '$root/tea/SKILL.md'"
run log-of-wrap log -n 1
keep wrap-passes-the-status-on skledger wrap -- sh -c 'exit 7'
run wrap-without-a-command wrap

watch_one_change() {
    skledger --json watch --debounce 50ms --interval 1m &
    local watcher=$!
    echo Watched. >> "$root/tea/SKILL.md"
    wait_until skledger status --exit-code
    kill -TERM $watcher
    wait $watcher
}
keep watch watch_one_change
run watch-print-unit watch --print-unit
run watch-bad-span watch --debounce soon

# A server ends only by a signal, so the exit code that is kept says whether it came up.
serve_until_it_prints() {
    skledger --json serve --port 0 > served &
    local server=$! code=0
    wait_until grep -q '}' served || code=$?
    kill -TERM $server
    wait $server || true
    cat served
    return $code
}
keep serve serve_until_it_prints
run serve-bad-port serve --port none

skill_text deploy > deploy.md
run skill-create skill create deploy --category ops --root claude --from deploy.md --actor agent --session session-three
run skill-create-again skill create ops/deploy --file deploy.md
run skill-create-bad-name skill create 'Not A Name' --from deploy.md
echo Carefully. >> deploy.md
run skill-edit skill edit deploy < deploy.md
run skill-patch skill patch deploy --old Carefully --new Slowly --file SKILL.md --all
run skill-patch-no-match skill patch deploy --old Nowhere --new Anywhere
run skill-patch-without-text skill patch deploy
run skill-write-file skill write-file deploy notes.md --from deploy.md
run skill-write-file-outside skill write-file deploy ../notes.md --from deploy.md
run skill-remove-file skill remove-file deploy notes.md
run skill-archive skill archive deploy
run restore-archived restore deploy -y
run skill-delete-into-the-archive skill delete deploy --archive
run skill-purge-without-consent skill purge deploy
run skill-purge skill purge deploy -y
run skill-delete skill delete tea --absorbed-into greet
run skill-delete-unknown skill delete nowhere

run export-hermes export hermes exported --root claude
run export-hermes-again export hermes exported --root claude
make_skills hermes/skills/imported
digest=$(sha256sum < hermes/skills/imported/SKILL.md | cut -c 1-64)
echo 'not a row' > hermes/skills/.curator_ledger.jsonl
jq -nc --arg digest "$digest" --arg path "$HOME/hermes/skills/imported/SKILL.md" \
    '{id: "row-one", ts: "2020-01-01T00:00:00+00:00", actor: "curator", action: "create", skill: "imported",
      before: [], after: [{path: $path, sha256: $digest}]}' >> hermes/skills/.curator_ledger.jsonl
run import-hermes import hermes hermes
run import-hermes-missing import hermes nowhere

# These come last, since a hook that hands its work on could record a later step's change.
echo 'not an event' | keep hook-run-on-bad-input skledger hook run claude
echo '{}' | keep hook-run-with-a-reply skledger hook run gemini
