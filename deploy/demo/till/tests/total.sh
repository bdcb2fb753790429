expect 0 total
expect 1000 total 250 750
