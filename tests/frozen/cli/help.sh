# The flags of every command, and of the alias `undo`.
keep skledger skledger --help

for command in init status record log show diff list rollback undo restore serve watch wrap sync fleet recover learn \
    verify gc redact completions man; do
    keep "$command" skledger "$command" --help
done

help_of_group() {
    local group=$1
    shift
    keep "$group" skledger "$group" --help
    for command in "$@"; do
        keep "$group-$command" skledger "$group" "$command" --help
    done
}

help_of_group hook install uninstall status run
help_of_group skill create edit patch write-file remove-file delete archive purge
help_of_group import hermes
help_of_group export hermes
help_of_group remote set unset
help_of_group snapshot create list show diff restore delete export import
help_of_group bundle pack publish list pull revert load evict
help_of_group trust list approve quarantine block unblock discard verify scan
help_of_group check run validate list show
help_of_group root add remove move list
help_of_group config get set unset
