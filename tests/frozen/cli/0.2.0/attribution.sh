# Changes that are uncertain, that nobody claims, and that git has made.
root=$HOME/.claude/skills
make_skills "$root"/{greet,tea}
git -C "$root" init -q -b main
commit() {
    git -C "$root" -c user.name=Test -c user.email=test@example.com commit -qam "$1"
}
git -C "$root" add .
commit first
git -C "$root" checkout -q -b other
echo Other. >> "$root/tea/SKILL.md"
commit second
git -C "$root" checkout -q main
prepare init
git -C "$root" checkout -q other
run record-of-git record

# A lock keeps a hook from handing its work to another process.
prepare lock tea
event() {
    jq -n --arg event "$1" '{hook_event_name: $event, session_id: "session-one", tool_name: "Bash",
        tool_use_id: "call-one", tool_input: {command: "make"}}'
}
event PreToolUse | skledger hook run claude
echo Perhaps. >> "$root/greet/SKILL.md"
event PostToolUse | skledger hook run claude
make_skills "$root/nobodys"
prepare record
run log-uncertain log -n 2
run blame-uncertain blame greet
run undo-session-dry-run undo --session session-one --whole-id --dry-run
