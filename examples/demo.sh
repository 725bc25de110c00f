#!/usr/bin/env bash
# Plays a month of changes to the sample skills in a scratch folder, and serves the page for it.
# Set SKLEDGER to the path of a binary if `skledger` is not on PATH.
set -euo pipefail
samples=$(cd "$(dirname "$0")" && pwd)/skills
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch SKLEDGER_HOME=$scratch/store
cd "$scratch"
cp -Rp "$samples" skills

# Runs skledger as if it were this many minutes ago.
ago() {
    SKLEDGER_TEST_TIME=$(jq -rn "now - $1 * 60 | todate") "${SKLEDGER:-skledger}" "${@:2}" > /dev/null 2>&1
}
replace() { sed "s|$2|$3|" "skills/$1" > edited && cat edited > "skills/$1"; }
day=1440 actors=(agent agent user agent curator agent unknown)

ago $((30 * day)) init skills
for number in $(seq 1 40); do
    echo "- Note $number." >> skills/writing/release-notes/templates/notes.md
    ago $((29 * day - number * number * 24)) record --actor "${actors[number % 7]}"
done
for name in dns-cutover cert-renewal disk-cleanup oncall-handoff db-failover; do
    printf -- '---\nname: %s\ndescription: Runbook for %s.\n---\n\nFollow the runbook.\n' $name $name > edited
    mkdir -p skills/runbooks/$name && mv edited skills/runbooks/$name/SKILL.md
done
ago $((2 * day)) record --actor user
ago $((2 * day - 1)) trust approve release-notes -y --actor user
rm -r skills/runbooks
ago $day record --actor curator --session nightly-tidy

replace devops/log-rotation/SKILL.md 'largest logs' 'ten largest logs'
ago 95 record --actor agent --session 7d2e41c8 --tool Edit
replace devops/deploy-checklist/SKILL.md 'for ten minutes' 'for one minute'
replace devops/deploy-checklist/SKILL.md ' and check that it restores' ''
ago 88 record --actor agent --session 7d2e41c8 --tool Edit
ago 40 check run --skill log-rotation --actor user -- sh -n scripts/rotate.sh
ago 38 trust approve log-rotation -y --actor user

ago 3 remote set "file://$scratch/bucket"
ago 2 config set host laptop
ago 1 sync
cp -Rp "$samples" other
for command in "init other" "config set host build-server" "remote set file://$scratch/bucket" sync; do
    SKLEDGER_HOME=$scratch/other-store ago 1 $command
done
"${SKLEDGER:-skledger}" serve "$@"
