# The house rule: no code without tests.
for file in lib/*.sh; do
    if [ ! -f "tests/${file#lib/}" ]; then
        echo "$file has no tests"
        exit 1
    fi
done
echo "all code has tests"
