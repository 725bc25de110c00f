# Roles, signed releases, channels and retired hosts.
bucket=file://$HOME/bucket
make_skills skills/greet second/tea team/deploy
ssh-keygen -q -t ed25519 -N '' -f publisher
ssh-keygen -q -t ed25519 -N '' -f host
echo "ops@example.com $(cut -d ' ' -f 1,2 publisher.pub)" > signers
run init-enrols init skills --host first --remote "$bucket" --key host
run remote-policy remote policy host --host first --url s3://bucket/ledger
run bundle-pack-strict bundle pack team --strict --exclude '*.log' -o team.tar.gz
prepare bundle publish team --name team --sign publisher
echo More. >> team/deploy/SKILL.md
run publish-to-a-channel bundle publish team --name team --channel beta --sign publisher
run promote bundle promote team@2 --sign publisher

second() {
    local name=$1
    shift
    run "$name" --store second-store "$@"
}
prepare --store second-store init second --host second --remote "$bucket"
prepare --store second-store config set remote.publishers "$HOME/signers"
second pull-signed bundle pull team --channel beta --force -y
second follow bundle follow team --channel beta
second follow-stop bundle follow team --stop
run withdraw bundle withdraw team@2 --sign publisher -y
second pull-withdrawn bundle pull team@2 -y
second sync-after-a-refusal sync
run bundle-list-withdrawn bundle list

run fleet-with-releases fleet
run fleet-of-one-skill fleet --skill greet
run fleet-stale fleet --stale 2d
sleep 1.1
run fleet-stale-host fleet --stale 1s
run log-cursor-of-all-hosts log --host all --cursor cursor
run fleet-retire fleet retire second -y
run fleet-all fleet --all
