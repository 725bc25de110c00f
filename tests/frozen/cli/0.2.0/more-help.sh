# The flags of the commands that release 0.2.0 added.
for command in sessions cat blame bisect doctor lock unlock mcp; do
    keep "$command" skledger "$command" --help
done

for command in 'remote policy' 'fleet retire' 'bundle follow' 'bundle promote' 'bundle withdraw' 'trust enforce'; do
    keep "${command/ /-}" skledger $command --help
done
