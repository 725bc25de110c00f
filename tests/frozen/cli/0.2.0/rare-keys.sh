# Keys that are left out unless they apply, and the members of lists that are mostly empty.
make_skills project/.claude/skills/tea .hermes/skills/{greet,greet/inner}
mkdir .claude project/.git
printf 'plugins:\n  enabled: [skledger]\n' > .hermes/config.yaml
prepare init
prepare config set pack false
run list-an-inner-skill list

# A lock keeps a hook from handing its work to another process.
prepare lock greet --except cache.txt
jq -n --arg cwd "$HOME/project" '{hook_event_name: "pre_tool_call", session_id: "session-one", tool_name: "terminal",
    cwd: $cwd, skledger_plugin: {is_curator: false}}' | skledger hook run hermes
run hook-status-with-the-plugin hook status hermes
rm -r project
run root-list-awaited-and-vanished root list

echo Spared. > .hermes/skills/greet/cache.txt
run trust-enforce-spares-a-file trust enforce

make_skills .hermes/skills/large
head -c $((101 << 20)) /dev/zero > .hermes/skills/large/file
prepare record
run status-with-a-large-file status
