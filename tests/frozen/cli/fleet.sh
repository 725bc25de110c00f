# Two hosts and a bucket in a folder.
bucket=file://$HOME/bucket
make_skills skills/{greet,tea} second/tea
prepare init skills
prepare config set host first
run sync-without-a-remote sync
run fleet-without-a-remote fleet
run remote-set-bad-url remote set frobnicate
run remote-set remote set "$bucket"
echo KEY=value > skills/greet/.env
echo one > skills/tea/notes.md
prepare record
echo two > skills/tea/notes.md
prepare record
edit=$(newest id)
run sync sync
run status-with-a-remote status

prepare --store second-store init second
prepare --store second-store config set host second
prepare --store second-store remote set "$bucket"
prepare --store second-store sync
run fleet fleet
run log-of-one-host log --host second
run log-of-all-hosts log --host all
run log-of-an-unknown-host log --host nowhere
run show-of-another-host --store second-store show "$edit" --host first
run verify-remote verify --remote

run recover --store third-store recover "$bucket" --host first --into recovered
run recover-without-a-host --store fourth-store recover "$bucket" --into elsewhere
run recover-without-a-folder --store fourth-store recover "$bucket" --host first

rm bucket/blobs/"$(digest_of_line two)"
run verify-remote-missing-blob verify --remote
run repair-remote verify --remote --repair

run gc-remote-dry-run gc --remote --dry-run
run gc-remote-without-consent gc --remote
run gc-remote gc --remote --trim -y
run gc-offload-dry-run gc --offload --dry-run
run gc-offload gc --offload -y
run undo-offloaded undo "$edit" -y

make_skills team/deploy
run publish-to-the-bucket bundle publish team --name team
run pull-from-the-bucket --store second-store bundle pull team -y
run remote-unset remote unset
