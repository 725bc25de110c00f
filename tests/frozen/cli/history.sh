# Tracking, recording, reading history and taking changes back.
make_skills skills/{greet,tea,ops/deploy}
run log-without-a-store log
run init-finds-nothing init
run init init skills --actor user -m first
run init-again init skills
run status-clean status --exit-code
run list list
run unknown-command frobnicate
run unknown-flag log --frobnicate
run unknown-actor log --actor cat

echo More. >> skills/greet/SKILL.md
mkdir skills/greet/empty
ln -s SKILL.md skills/greet/link
run status-pending status
run status-exit-code status --exit-code
run diff-pending diff
run record record --actor agent --session session-one --tool Edit -m note
edit=$(newest id)
run record-nothing record
run record-unknown-path record nowhere
run log log
run log-filtered log --skill greet --root skills --actor agent --action edit --session session-one --since 1d -n 5 -p
run log-grep log --grep More
run log-batch log --batch "$(newest batch)"
run log-unknown-skill log --skill nowhere
run show show "${edit:0:8}"
run show-unknown show zzzzzzzz
run show-without-an-id show

run undo-dry-run undo "$edit" --dry-run
run undo-without-consent undo "$edit"
run undo undo "$edit" -y --actor user -m note
run diff-between diff "$edit" "$(newest id)" --skill greet --root skills
run diff-unknown diff no-such-point
run rollback-batch rollback --batch "$(newest batch)" -y
run undo-session-path undo --session session-one --path SKILL.md -y
run undo-unknown undo zzzzzzzz -y
run undo-without-a-target undo

echo one > skills/tea/notes.md
prepare record
first_notes=$(newest id)
echo two > skills/tea/notes.md
run record-one-skill record tea
second_notes=$(newest id)
echo three > skills/tea/notes.md
prepare record
run undo-conflict undo "$second_notes" -y
run undo-conflict-dry-run undo "$second_notes" --dry-run
run undo-force undo "$second_notes" --force -y
printf '%s\n' a b c d e > skills/tea/notes.md
prepare record
sed -i s/a/first/ skills/tea/notes.md
prepare record
first_line=$(newest id)
sed -i s/e/last/ skills/tea/notes.md
run undo-merge undo "$first_line" -y
run restore-at restore tea --at "$first_notes" -y

mv skills/ops/deploy skills/deploy
run record-move record
rm -r skills/deploy
run record-deletion record
run list-deleted list --deleted
run restore-dry-run restore deploy --dry-run
run restore restore deploy --exact -y
run restore-unknown restore nowhere -y
run restore-without-a-target restore
run restore-two-targets restore tea --all
rm -r skills/deploy skills/tea
run restore-all restore --all -y
rm -r skills/deploy
prepare record
run undo-only-deletions undo --batch "$(newest batch)" --only-deletions -y

# A name that is not UTF-8, in a file that leaves its skill just before the skill is deleted.
odd_name=skills/deploy/$(printf 'caf\351')
echo Notes. > "$odd_name"
run record-odd-name record
rm "$odd_name"
prepare record
rm -r skills/deploy
run record-filled-deletion record
run restore-filled restore deploy -y

echo Once. >> skills/greet/SKILL.md
prepare record --session session-two
echo Twice. >> skills/greet/SKILL.md
prepare record --session session-two
run undo-several undo --session session-two -y

make_skills team/tea
run root-add root add team --name team
run root-add-missing root add nowhere
run root-list root list
run ambiguous-skill log --skill tea
mv team moved
run root-move root move team moved
run root-remove root remove team
run root-remove-unknown root remove nowhere

run config-get-all config get
run config-set-size config set max_file_bytes 1MiB
run config-set-list config set ignore '*.one' '*.two'
run config-get-list config get ignore
run config-get-switch config get enabled
run config-unset config unset ignore
run config-unknown-key config get frobnicate
run config-bad-value config set enabled perhaps
prepare config set enabled false
run undo-while-disabled undo "$edit" -y

run completions completions bash
run completions-unknown-shell completions frobnicate
run man man
keep version skledger --version
