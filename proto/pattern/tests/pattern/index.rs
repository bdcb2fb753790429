//! The index: what it keeps, how well it narrows and what it charges.

use swarm_pattern::{Budget, MAX_LITERAL_BYTES, Pattern, PatternIndex};

use crate::{COMMAND_BUDGET, literal, pattern};

/// The candidates, and the units spent on finding them.
pub fn search(index: &PatternIndex<usize>, query: &Pattern) -> (Vec<usize>, u64) {
    let mut budget = Budget::unlimited();
    let keys = index.candidates(query, &mut budget).unwrap();
    (keys, u64::MAX - budget.remaining())
}

/// Four plain paths to each glob.
fn holds(count: usize) -> PatternIndex<usize> {
    let mut index = PatternIndex::default();
    for n in 0..count {
        let text = match n % 20 {
            0 => format!("**/name_{n}.rs"),
            1 => format!("**/pkg{n}/**"),
            2 => format!("src/m{n}/**/*.rs"),
            3 => format!("src/m{n}/foo*"),
            _ => format!("src/m{}/handlers/file_{n}.rs", n / 50),
        };
        index.insert(&pattern(&text), n);
    }
    index
}

#[test]
fn removing_one_pattern_of_a_key_leaves_its_others() {
    let mut index = PatternIndex::default();
    let held = [pattern("{a,b,b}"), pattern("a"), literal("a")];
    held.iter().chain(&held).for_each(|one| index.insert(one, 7));
    index.remove(&held[0], &8);
    for one in &held {
        assert_eq!(search(&index, &literal("A")).0, [7]);
        index.remove(one, &7);
    }
    assert!(index.is_empty());
}

#[test]
fn a_large_index_costs_an_anchored_query_no_more_and_fits_a_full_request() {
    let (small, large) = (holds(1_000), holds(100_000));
    for (query, keys) in [
        ("src/m7/handlers/file_355.rs", &[355][..]),
        ("src/m7/handlers/new.rs", &[]),
        ("src/m22/deep/pkg21/name_20.rs", &[20, 21, 22]),
        ("src/m23/foo*", &[23]),
    ] {
        let (few, many) = (search(&small, &pattern(query)), search(&large, &pattern(query)));
        assert_eq!((&few.0[..], &many.0[..]), (keys, keys), "{query}");
        assert!(2 * many.1 <= 3 * few.1, "{query}: {} then {}", few.1, many.1);
    }
    let spent: u64 = (0..10_000)
        .map(|n| pattern(&format!("src/m{}/handlers/accounts/UserProfile_{n}.tsx", n / 5)))
        .map(|path| path.cost() + search(&large, &path).1)
        .sum();
    assert!(spent <= COMMAND_BUDGET, "{spent}");
}

#[test]
fn a_leading_globstar_finds_plain_paths_without_a_scan() {
    let mut index = PatternIndex::default();
    (0..5_000).for_each(|n| index.insert(&literal(&format!("src/pkg{n}/name_{n}.rs")), n));
    for query in ["**/name_123.rs", "**/pkg123/**", "src/**/*_123.rs"] {
        let (keys, spent) = search(&index, &pattern(query));
        assert_eq!(keys, [123]);
        assert!(spent < 200, "{query}: {spent}");
    }
}

#[test]
fn the_deepest_path_needs_little_stack() {
    let work = || {
        let deep = literal(&"a/".repeat(MAX_LITERAL_BYTES / 2));
        let mut index = PatternIndex::default();
        index.insert(&deep, 1);
        for query in [pattern("a"), pattern("**"), deep.clone()] {
            assert_eq!(search(&index, &query).0, [1]);
            assert!(crate::witness(&deep, &query).is_some());
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
}
