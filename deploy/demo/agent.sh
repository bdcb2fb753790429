#!/bin/sh
# A scripted stand-in for a coding agent. Like a real one, it reads its task, looks at the files
# that it finds, heeds feedback and reports progress.
set -eu

add_discounts() {
    if [ ! -f lib/discount.sh ]; then
        cat >lib/discount.sh <<END
# Written by $SWARM_AGENT.
# discount AMOUNT: a tenth off from 2000 up.
discount() { echo \$((\$1 >= 2000 ? \$1 * 90 / 100 : \$1)); }
END
        swarm cell progress "$SWARM_CELL" --percent 50 --message "the tests are next (pid $$)"
        # Deep in thought, until its worker is killed.
        exec sleep 600
    fi
    cat >tests/discount.sh <<END
# Written by $SWARM_AGENT.
expect 1999 discount 1999
expect 1800 discount 2000
END
    printf '\nBaskets of 2000 or more get a tenth off.\n' >>README.md
}

add_tax() {
    cat >lib/tax.sh <<'END'
# tax AMOUNT: with a fifth added.
tax() { echo $(($1 * 120 / 100)); }
END
    case $(cat "$SWARM_FEEDBACK_FILE") in
    *"has no tests"*) echo 'expect 1200 tax 1000' >tests/tax.sh ;;
    esac
}

apply_both() {
    cat >lib/total.sh <<'END'
# total PRICE...: what the customer pays.
total() {
    sum=0
    for price; do sum=$((sum + price)); done
    tax "$(discount "$sum")"
}
END
    printf '%s\n' 'expect 0 total' 'expect 1200 total 250 750' 'expect 2160 total 1000 1000' >tests/total.sh
}

read -r heading
case $heading in
"# Add discounts") add_discounts ;;
"# Add tax") add_tax ;;
"# Apply both to the total") apply_both ;;
"# Explain refunds") printf '\nRing up a refund as a negative price.\n' >>README.md ;;
*) echo "no script for $heading" >&2 && exit 1 ;;
esac
