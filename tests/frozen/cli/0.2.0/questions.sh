# Sessions, questions about one skill, plans that are held to a fingerprint, and the codes of errors.
run error-without-a-store status
make_skills skills/{greet,tea}
prepare init skills
echo Boil. >> skills/tea/SKILL.md
prepare record --actor agent --session session-one
printf '\377\n' > skills/tea/binary
echo Wrong. >> skills/tea/SKILL.md
prepare record --actor agent --session session-two
wrong=$(newest id)
echo Unrecorded. >> skills/tea/SKILL.md

run sessions sessions --limit 5
run cat cat tea
run cat-binary cat tea binary
run cat-at cat tea SKILL.md --at "$wrong"
run cat-unknown cat nowhere
run blame blame tea
run bisect bisect tea -- sh -c '! grep -q Wrong SKILL.md'
run bisect-all-skipped bisect tea -- sh -c 'grep -q Unrecorded SKILL.md && exit 1; grep -q Boil SKILL.md && exit 125; exit 0'
run log-until log --until 2100-01-01 --path skills/tea/SKILL.md
run log-cursor log --cursor cursor
run log-cursor-again log --cursor cursor

echo Hello. >> skills/greet/SKILL.md
prepare record --actor agent --session session-three
run undo-last-dry-run undo --last --certain --with-git --dry-run
plan=$(jq -r .fingerprint "$RESULTS/undo-last-dry-run.out")
run undo-another-plan undo --last --expect "$(digest_of_line other)" -y
run undo-this-plan undo --last --certain --with-git --expect "$plan" -y
run undo-short-session undo --session s -y

call_that_edits() {
    mkfifo ending
    skledger --json wrap --wait --actor agent --session session-four --tool script < ending > waited &
    local waiting=$!
    exec 3> ending
    wait_until test -s waited
    echo Waited. >> skills/greet/SKILL.md
    exec 3>&-
    wait $waiting
    cat waited
}
keep wrap-wait call_that_edits

mv skills/greet skills/welcome
run record-move record
echo Wrong. | run redact-containing redact --containing - -y
run cat-redacted cat tea --at "$wrong"
run gc-packs gc -y
run gc-unpack-dry-run gc --unpack --dry-run
run gc-unpack gc --unpack -y

sed -i 3d "$SKLEDGER_HOME/log/00000001.jsonl"
run verify-repair-loss verify --repair
run gc-unaccepted gc --dry-run
run verify-accept verify --accept "$(jq -r '.unaccepted[0].name' "$RESULTS/gc-unaccepted.out")" -y
