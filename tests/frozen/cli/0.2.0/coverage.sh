# Gaps and their fixes, instruction files, and links.
# A service manager that fails, so that no service is started.
mkdir bin
printf '#!/bin/sh\nexit 1\n' | tee bin/systemctl > bin/launchctl
chmod +x bin/*
PATH=$HOME/bin:$PATH

make_skills .claude/skills/greet team/tea
echo Be brief. > .claude/CLAUDE.md
prepare init team
run doctor doctor
run status-with-gaps status
run doctor-fix-dry-run doctor --fix --dry-run
run doctor-fix-without-consent doctor --fix
run doctor-fix doctor --fix -y
run init-instructions init --instructions

echo '{}' > settings.json
run root-add-file root add settings.json --upload
run root-list root list
ln -s ../../team/tea .claude/skills/tea
prepare record
run list-with-links list
rm .claude/CLAUDE.md
run restore-path restore --path .claude/CLAUDE.md -y
