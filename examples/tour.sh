#!/usr/bin/env bash
# Builds skledger, then tracks the sample skills in a scratch folder, damages them and gets them back.
# Set SKLEDGER to the path of a binary to skip the build.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
if [ -z "${SKLEDGER:-}" ]; then
    cargo build --locked --manifest-path "$project/Cargo.toml" --package ledger-cli
    SKLEDGER=${CARGO_TARGET_DIR:-$project/target}/debug/skledger
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch SKLEDGER_HOME=$scratch/store
cd "$scratch"
cp -Rp "$project/examples/skills" skills
cp -Rp skills original

skledger() { "$SKLEDGER" "$@"; }
step() {
    printf '\n$ %s\n' "$*"
    "$@"
}

step skledger init skills

printf '\n# A curator "tidies up": it drops a rule, breaks a script and deletes a skill.\n'
grep -v Friday original/devops/deploy-checklist/SKILL.md > skills/devops/deploy-checklist/SKILL.md
chmod 644 skills/devops/log-rotation/scripts/rotate.sh
rm -r skills/writing
step skledger record --actor curator --session tidy-up
step skledger log
step skledger diff yesterday --skill deploy-checklist
step skledger undo --session tidy-up -y

printf '\n# Then something wipes the whole folder.\n'
rm -r skills
step skledger restore --all -y
step skledger verify

step diff -r original skills
test -x skills/devops/log-rotation/scripts/rotate.sh
printf '\nEvery byte is back.\n'
