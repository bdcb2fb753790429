//! Overlap and matching, case by case.

use swarm_pattern::{Budget, OverBudget};

use crate::{COMMAND_BUDGET, literal, matches, pattern, witness};

#[test]
fn overlapping_patterns_have_a_natural_witness() {
    for (a, b, path) in [
        ("src/app.rs", "src/**", "src/app.rs"),
        ("src/a*.rs", "src/*b.rs", "src/ab.rs"),
        ("src/**", "src/a.ts", "src/a.ts"),
        ("src/**", "src/auth/**", "src/auth/x"),
        ("src/**", "src/*.ts", "src/x.ts"),
        ("src/a.ts", "src/{a,b}.ts", "src/a.ts"),
        ("src/*.ts", "src/a.*", "src/a.ts"),
        ("src/**/*.ts", "src/auth/**", "src/auth/x.ts"),
        ("src/auth/", "src/auth/a.ts", "src/auth/a.ts"),
        ("src/a.ts", "./src/a.ts", "src/a.ts"),
        ("src/a.ts", "src/x/../a.ts", "src/a.ts"),
        ("src/**", "src/.env", "src/.env"),
        ("app/[slug]/**", "app/[slug]/page.tsx", "app/[slug]/page.tsx"),
        ("app/[slug]/page.tsx", "app/s/page.tsx", "app/s/page.tsx"),
        ("**/Mod.rs", "**/Pkg/**", "Pkg/Mod.rs"),
        ("Src/Foo*", "*/*Bar.rs", "Src/FooBar.rs"),
        ("SRC/*.MD", "src/ReadMe.md", "src/ReadMe.md"),
        ("[a-f]", "[!a-e]", "f"),
        (".?", "?[.-0]", ".0"),
        (".*", "*.", ".x."),
        ("{a,b/c}/../d", "b/*", "b/d"),
    ] {
        let (a, b) = (pattern(a), pattern(b));
        assert_eq!(witness(&a, &b).as_deref(), Some(path), "{a:?} {b:?}");
        assert_eq!(witness(&b, &a).as_deref(), Some(path), "{b:?} {a:?}");
        assert!(matches(&a, path) && matches(&b, path));
    }
}

#[test]
fn disjoint_patterns_do_not_conflict() {
    for (a, b) in [
        ("src/a/**", "src/b/**"),
        ("**/*.rs", "**/*.md"),
        ("README.md", "**/*.rs"),
        ("lib", "library/x"),
        ("lib", "*/x.ts"),
        ("li*", "lib/x.ts"),
        ("src/*", "src/a/b"),
        ("a**b", "a/b"),
        ("a*a", "a"),
        ("app/[id]/page.tsx", "app/[slug]/page.tsx"),
        ("app/[slug]/page.tsx", "app/x/page.tsx"),
        ("[a-c]", "[!A-C]"),
        ("a[!x]b", "a/b"),
        // These share only `.`, `..`, a slash or a capital, none of which is a folded name.
        ("[.a]", "[.b]"),
        (".?", "?."),
        ("[.-0]", "[!.0]"),
        ("[@-[]", "[!@[]"),
    ] {
        assert_eq!(witness(&pattern(a), &pattern(b)), None, "{a} {b}");
        assert_eq!(witness(&pattern(b), &pattern(a)), None, "{b} {a}");
    }
}

#[test]
fn a_plain_path_conflicts_with_what_is_spelled_beneath_it_but_does_not_match_it() {
    for (folder, beneath, path) in [
        ("lib", "lib/x.ts", "lib/x.ts"),
        ("lib", "lib/**", "lib/x"),
        ("src/auth", "src/auth/a.ts", "src/auth/a.ts"),
        ("{doc,LIB}", "{src,lib}/*.ts", "lib/x.ts"),
        ("app/[id]", "app/[id]/page.tsx", "app/[id]/page.tsx"),
    ] {
        let (folder, beneath) = (pattern(folder), pattern(beneath));
        assert_eq!(witness(&folder, &beneath).as_deref(), Some(path));
        assert_eq!(witness(&beneath, &folder).as_deref(), Some(path));
        assert!(!matches(&folder, path));
    }
    assert!(!matches(&pattern("lib/**"), "lib"));
    assert_eq!(witness(&literal("a*"), &pattern("a*/b")), None);
    assert_eq!(witness(&literal("a*"), &literal("a*/b")).as_deref(), Some("a*/b"));
}

#[test]
fn bracketed_routes_guard_their_own_file() {
    for path in ["app/[id]/page.tsx", "app/(auth)/[[...sign-in]]/page.tsx"] {
        assert!(matches(&pattern(path), path));
        assert_eq!(witness(&pattern(path), &pattern(path)).as_deref(), Some(path));
        assert_eq!(witness(&pattern(path), &literal(path)).as_deref(), Some(path));
    }
}

#[test]
fn a_composed_character_is_one_character() {
    for path in ["caf\u{e9}", "CAFE\u{301}"] {
        for text in ["caf?", "caf[e\u{301}]", "caf[!e]", "*\u{c9}", "cafe{\u{301},s}"] {
            assert!(matches(&pattern(text), path), "{text} {path}");
        }
        for text in ["caf??", "cafe*", "cafe"] {
            assert!(!matches(&pattern(text), path), "{text} {path}");
        }
    }
    assert!(matches(&pattern("?.md"), "\u{1112}\u{1161}\u{11ab}.md"));
}

#[test]
fn costly_comparisons_stop_at_the_budget() {
    let a = pattern(&format!("{}{}b*", "{a,b}".repeat(8), "*a".repeat(400)));
    let b = pattern(&format!("{}*c/*", "*a".repeat(400)));
    let mut budget = Budget::new(COMMAND_BUDGET);
    assert_eq!(a.overlap(&b, &mut budget), Err(OverBudget));
    assert_eq!(budget.remaining(), 0);
}

#[test]
fn a_budget_can_be_spent_exactly() {
    let mut budget = Budget::new(5);
    assert_eq!((budget.spend(5), budget.spend(0)), (Ok(()), Ok(())));
    assert_eq!(budget.spend(1), Err(OverBudget));
}
