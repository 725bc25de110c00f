# What the other scripts in this folder share. Each of them runs in an empty home, with `skledger` on
# the PATH, and leaves what each invocation gave in the folder $RESULTS. The file beside a script,
# NAME.jsonl, holds what release 0.1.0 gave. None of these files is ever edited.
set -eu
umask 022

# keep NAME COMMAND…: runs the command, and keeps its exit code and its output under that name.
keep() {
    local result=$RESULTS/$1 code=0
    shift
    "$@" > "$result.out" 2> "$result.err" || code=$?
    echo "${result##*/} $code" >> "$RESULTS/exit-codes"
}

# run NAME ARGUMENT…: keeps the result of `skledger --json ARGUMENT…`.
run() {
    local name=$1
    shift
    keep "$name" skledger --json "$@"
}

# prepare ARGUMENT…: a step that must succeed, and whose output is not kept.
prepare() {
    skledger -y "$@" > /dev/null
}

# wait_until COMMAND…: for what another process does in its own time.
wait_until() {
    for _ in $(seq 600); do
        if "$@" > /dev/null 2>&1; then
            return 0
        fi
        sleep 0.05
    done
    echo "this never succeeded: $*" >&2
    return 1
}

skill_text() {
    printf -- '---\nname: %s\ndescription: About %s\n---\n\nDo %s.\n' "$1" "$1" "$1"
}

make_skills() {
    for folder in "$@"; do
        mkdir -p "$folder"
        skill_text "${folder##*/}" > "$folder/SKILL.md"
    done
}

# newest KEY: that key of the newest entry.
newest() {
    skledger --json log -n 1 | jq -r ".[0].$1"
}

digest_of_line() {
    echo "$1" | sha256sum | cut -c 1-64
}
