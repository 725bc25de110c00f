# Snapshots and bundles.
make_skills skills/{greet,tea}
prepare init skills
echo '{"pins": 1}' > meta.json
run snapshot-create snapshot create good --meta meta.json --attach note=meta.json
run snapshot-create-again snapshot create good
run snapshot-list snapshot list
run snapshot-show snapshot show good
run snapshot-show-attachment snapshot show good --attachment note -o note.json
run snapshot-show-unknown snapshot show nowhere
run status-against-same status --against good --exit-code
echo More. >> skills/greet/SKILL.md
run status-against-changed status --against good --exit-code
run snapshot-diff snapshot diff good
run diff-of-a-snapshot diff good
run snapshot-restore-without-consent snapshot restore good
run snapshot-restore snapshot restore good -y
run snapshot-restore-into snapshot restore good --into unpacked -y
run snapshot-export snapshot export good good.tar.gz
run snapshot-export-mirage snapshot export good mirage.tar --format mirage --redact-env
run snapshot-export-unknown-format snapshot export good other.tar --format frobnicate
run snapshot-import snapshot import good.tar.gz --name copy
run snapshot-import-mirage snapshot import mirage.tar --name mirage
run snapshot-import-no-archive snapshot import meta.json --name other
run snapshot-delete-without-consent snapshot delete copy
run snapshot-delete snapshot delete copy -y

make_skills team/deploy
mkdir nothing
run bundle-pack-one-skill bundle pack team/deploy -o deploy.tar.gz
run bundle-pack bundle pack team -o team.tar.gz
run bundle-pack-invalid bundle pack nothing -o nothing.tar.gz
run bundle-pack-without-a-file bundle pack team
run bundle-publish bundle publish team.tar.gz --name team
run bundle-publish-unchecked bundle publish team --name checked --require-check
run bundle-pull-dry-run bundle pull team --dry-run
run bundle-pull bundle pull team@1 --root skills -y
run bundle-pull-unknown bundle pull nowhere -y
echo Theirs. >> team/deploy/SKILL.md
run bundle-publish-second bundle publish team --name team
run bundle-list bundle list team
echo Ours. >> skills/deploy/SKILL.md
run bundle-pull-conflict bundle pull team -y
run bundle-revert bundle revert team -y

make_skills agent/skills/notes
printf '%s\n' 'spec_version: 1' 'name: scribe' 'instructions: Be kind.' \
    'tools: {search: {type: mcp, command: search}}' > agent/config.yaml
run bundle-publish-an-agent bundle publish agent --name scribe
run bundle-load bundle load scribe
run bundle-load-unknown bundle load nowhere
run bundle-evict bundle evict scribe
