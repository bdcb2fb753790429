# total PRICE...: what the customer pays.
total() {
    sum=0
    for price; do sum=$((sum + price)); done
    echo "$sum"
}
