# Verifying, repairing, redacting and collecting.
make_skills skills/{greet,tea}
prepare init skills
run verify verify

echo secret > skills/greet/notes.md
echo one > skills/greet/other.md
prepare record
echo harmless > skills/greet/notes.md
echo two > skills/greet/other.md
prepare record
cleaning=$(newest id)
secret=$(digest_of_line secret)
run redact-dry-run redact "$secret" --dry-run
run redact-without-consent redact "$secret"
run redact redact "$secret" -y
run redact-without-a-target redact
run redact-unknown redact --path nowhere -y
run undo-redacted undo "$cleaning" -y
run undo-skip-missing undo "$cleaning" --skip-missing -y
echo token > skills/tea/token.md
prepare record
rm skills/tea/token.md
prepare record
run redact-path redact --path tea/token.md -y

rm "$SKLEDGER_HOME"/blobs/*/"$(digest_of_line harmless)"
run verify-missing-blob verify
run repair-missing-blob verify --repair

run gc-nothing gc -y
prepare config set gc_grace 0
prepare config set max_log_bytes 1
run gc-dry-run gc --dry-run
run gc-without-consent gc
run gc-trim gc -y
run gc-trim-without-remote gc --trim

prepare config unset max_log_bytes
segments=("$SKLEDGER_HOME"/log/*.jsonl)
echo 'not an entry' >> "${segments[-1]}"
run verify-malformed-line verify
run gc-blocked gc -y
run repair-malformed-line verify --repair
