#!/usr/bin/env bash
# Three nodes and three workers land two epics, while the leader and a worker are killed.
# SWARM_BIN_DIR names the folder that has swarm and swarmd; otherwise they are taken from PATH.
set -Eeuo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
[[ -z ${SWARM_BIN_DIR:-} ]] || PATH=$(cd "$SWARM_BIN_DIR" && pwd):$PATH
command -v swarm swarmd git >/dev/null || { echo "build swarm first: make demo" >&2 && exit 1; }

# Nothing of the user's own Swarm or git set-up is read or changed.
unset "${!SWARM_@}" "${!SWARMD_@}" "${!GIT_@}"
scratch=$(mktemp -d "${TMPDIR:-/tmp}/swarm-demo.XXXXXX")
export SWARM_HOME=$scratch/you/home GIT_CONFIG_GLOBAL=$scratch/gitconfig GIT_CONFIG_NOSYSTEM=1
printf '[user]\nname = Demo\nemail = demo@localhost\n' >"$GIT_CONFIG_GLOBAL"

workers=(ada bob cyd)
patience=90 # seconds for any one step
bold='' green='' plain=''
[[ ! -t 1 ]] || bold=$'\e[1m' green=$'\e[32m' plain=$'\e[0m'

step() { printf '\n%s== %s%s\n' "$bold" "$*" "$plain"; }
proved() { printf '%s✓%s %s\n' "$green" "$plain" "$*"; }

fail() {
    printf '\nTHE DEMO FAILED: %s\n' "$*" >&2
    tail -n 20 "$scratch"/*.log >&2 2>/dev/null || true
    exit 1
}

clean_up() {
    trap '' INT TERM HUP
    trap - ERR
    local job
    for job in $(jobs -p); do kill -KILL "$job" 2>/dev/null || true; done
    wait 2>/dev/null
    cd /
    swarm down >/dev/null 2>&1 || true
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP PIPE
trap 'fail "line $LINENO: $BASH_COMMAND"' ERR

# await WHAT COMMAND...: repeats the command until it succeeds.
await() {
    local what=$1 give_up=$((SECONDS + patience))
    shift
    until "$@"; do
        ((SECONDS < give_up)) || fail "gave up waiting for $what"
        sleep 0.2
    done
}

# says REGEX COMMAND...: whether the command prints a match, which is then in BASH_REMATCH.
says() {
    local regex=$1 output
    shift
    output=$("$@" 2>/dev/null) && [[ $output =~ $regex ]]
}

# A process that has exited counts as gone even if nobody has reaped it.
is_gone() { ! kill -0 "$1" 2>/dev/null || says '\) Z ' cat "/proc/$1/stat"; }

step "A small repository with real tests, and its remote"
git init --quiet --bare --initial-branch=main "$scratch/till.git"
mkdir "$scratch/you"
cp -R "$here/till" "$scratch/you/till"
cd "$scratch/you/till"
git init --quiet --initial-branch=main
git add --all
git commit --quiet --message "Add the till"
git remote add origin "$scratch/till.git"
git push --quiet origin main
sh test.sh

step "swarm up --nodes 3"
swarm up --nodes 3

step "Three workers join by invite, each with a home and a clone of its own"
for name in "${workers[@]}"; do
    says '(swarm1_[A-Za-z0-9_-]+)' swarm invite || fail "no invite was made"
    home=$scratch/$name/home
    git clone --quiet "$scratch/till.git" "$scratch/$name/till"
    SWARM_HOME=$home swarm join "${BASH_REMATCH[1]}" --name "$name" >/dev/null
    cp "$here/agent.sh" "$home"
    cat >"$home/worker.toml" <<'END'
[runners.scripted]
run = 'sh "$SWARM_HOME/agent.sh"'
END
    SWARM_HOME=$home swarm -C "$scratch/$name/till" --agent "$name" \
        worker --allow-commands --presence-timeout 5s >"$scratch/$name.log" 2>&1 &
    printf -v "pid_of_$name" %d $!
    await "$name to be ready" says 'is ready' cat "$scratch/$name.log"
    cat "$scratch/$name.log"
done

step "swarm run pricing.json --auto"
swarm run "$here/pricing.json" --auto &
pricing_run=$!
await "the epic" says '"id":"([^"]+)"' swarm cell list --type epic --json
pricing=${BASH_REMATCH[1]}
await "a checkpoint" says '"notes":"[^"]*pid ([0-9]+).*"agent":"([a-z]+)"' \
    swarm checkpoint list "$pricing.1" --json
runner_pid=${BASH_REMATCH[1]} victim=${BASH_REMATCH[2]}

step "A second epic wants README.md, which $pricing.1 holds"
swarm run "$here/manual.json" --auto >"$scratch/manual.log" 2>&1 &
manual_run=$!
await "the second epic" says 'Started ([^:]+):' cat "$scratch/manual.log"
manual=${BASH_REMATCH[1]}
says 'warning: README.md overlaps[^'$'\n'']*' cat "$scratch/manual.log" || fail "no overlap was reported"
echo "${BASH_REMATCH[0]}"
says '"status":"open"' swarm cell show "$manual.1" --json || fail "$manual.1 took a held file"
proved "$manual.1 waits its turn"

status=$(swarm cluster status --json)
[[ $status =~ \"role\":\"leader\"[^}]*\"pid\":([0-9]+) ]] || fail "no leader in $status"
leader_pid=${BASH_REMATCH[1]} pids=("$runner_pid")
while [[ $status =~ \"pid\":([0-9]+)(.*) ]]; do
    pids+=("${BASH_REMATCH[1]}") status=${BASH_REMATCH[2]}
done
victim_pid=pid_of_$victim
step "kill -9 the leader, and $victim, who is halfway through $pricing.1"
disown "${!victim_pid}"
kill -KILL "$leader_pid" "${!victim_pid}"

for run in "$pricing_run" "$manual_run"; do
    await "the epics to finish" is_gone "$run"
    wait "$run" || fail "swarm run exited with $?"
done

step "What git shows"
git pull --quiet --ff-only origin main
git --no-pager log --graph --format='%h %s' --no-decorate
echo
landed=$(git log --first-parent --format='%(trailers:key=Swarm-Landed,valueonly,separator=%x20)' | sort)
expected=$(printf '%s\n' "$pricing".{1,2,3} "$manual.1" | sort)
[[ ${landed//$'\n'/} == "${expected//$'\n'/}" ]] || fail "these landed: $landed"
proved "each of the four cells landed exactly once"

says "Written by $victim" cat lib/discount.sh || fail "the checkpoint's work is missing"
says 'Written by ([a-z]+)' cat tests/discount.sh || fail "nobody finished $pricing.1"
[[ ${BASH_REMATCH[1]} != "$victim" ]] || fail "a dead worker's work landed"
proved "${BASH_REMATCH[1]} finished $pricing.1 from $victim's checkpoint"

says '"strikes":1,' swarm cell show "$pricing.2" --json || fail "$pricing.2 was not rejected once"
[[ -f tests/tax.sh ]] || fail "the review's feedback was not heeded"
proved "$pricing.2 was rejected for lack of tests, and landed with them"

for change in 'tenth off' refund; do
    says "$change" cat README.md || fail "a change to README.md was lost"
done
proved "README.md has both epics' changes"

says '^6 tests passed$' sh test.sh || fail "main does not pass its tests"
proved "main passes all 6 tests"

step "swarm down"
for name in "${workers[@]}"; do
    pid=pid_of_$name
    pids+=("${!pid}")
    [[ $name != "$victim" ]] || continue
    kill -TERM "${!pid}"
    wait "${!pid}" || fail "$name did not stop cleanly"
done
swarm down
for pid in "${pids[@]}"; do await "process $pid to end" is_gone "$pid"; done
proved "nothing is left running: three nodes, three workers and $victim's runner have ended"
printf '\nThe demo passed in %d seconds.\n' "$SECONDS"
