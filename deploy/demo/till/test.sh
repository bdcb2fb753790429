# Loads lib/ and runs tests/.
passed=0

# expect RESULT COMMAND...
expect() {
    wanted=$1
    shift
    got=$("$@")
    if [ "$got" != "$wanted" ]; then
        echo "$*: wanted $wanted, got $got"
        exit 1
    fi
    passed=$((passed + 1))
}

# shellcheck source=/dev/null
for file in lib/*.sh tests/*.sh; do . "./$file"; done
echo "$passed tests passed"
