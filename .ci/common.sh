# What the end-to-end checks share. They work in a folder that tests/study/tiny.py wrote.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# tiny RESULTS [ARGUMENT...] runs the tiny study into a results folder.
tiny() {
    snakemake "${@:2}" --configfile tiny.yaml --config "results=$1"
}

# quietly COMMAND... shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output"
        fail "$*"
    }
}

# Every model, batch, summary, table and figure, byte for byte. The report names its own results folder.
same_results() {
    diff --recursive --brief --exclude={logs,benchmarks,published,report.html,'.*'} "$1" "$2" || fail "$1 and $2 differ"
    echo "ok: $1 and $2 hold the same results"
}

nothing_to_do() {
    [[ $(tiny "$@" --dry-run 2>&1) == *"Nothing to be done"* ]] || fail "a second run into $1 has work to do"
    echo "ok: a second run into $1 has nothing to do"
}
