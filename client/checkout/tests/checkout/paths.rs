use std::os::unix::fs::symlink;

use swarm_checkout::Error;

use crate::sandbox::{Folder, Sandbox, assert_says};

#[tokio::test]
async fn typed_text_becomes_relative_to_the_root() {
    let sandbox = Sandbox::new();
    let home = sandbox.repository("h{o,m}e");
    home.write("app/[id]/page.tsx", "");
    symlink(&home.0, sandbox.path("link")).unwrap();
    symlink("src", home.0.join("alias")).unwrap();
    symlink("..", home.0.join("out")).unwrap();
    let repository = sandbox.open(&Folder(home.0.join("src"))).await;
    let absolute = |name| sandbox.path(name).to_str().unwrap().to_owned();

    for (typed, expected) in [
        ("a.txt", "a.txt"),
        ("./b.txt", "src/b.txt"),
        (".\\new\\*.rs", "src/new/*.rs"),
        ("../*.{md,txt}", "*.{md,txt}"),
        (".", "src/**"),
        ("..", "**"),
        ("**", "**"),
        ("src", "src/**"),
        ("new", "new"),
        ("new/", "new/**"),
        ("src//x/../y", "src/y"),
        ("app/[id]", "app/[id]/**"),
        ("app/\\[id\\]", "app/[id]/**"),
        ("alias", "alias"),
        ("alias/*.txt", "src/*.txt"),
        (&absolute("h{o,m}e/src/**/*.rs"), "src/**/*.rs"),
        (&absolute("link/not/yet.rs"), "not/yet.rs"),
        (&absolute("link/src"), "src/**"),
        (&absolute("link"), "**"),
    ] {
        assert_eq!(repository.pattern(typed).unwrap().text(), expected, "{typed}");
    }
    for (typed, expected) in [
        ("./{a,b}*\\.txt", "src/{a,b}*\\.txt"),
        ("alias/b.txt", "src/b.txt"),
        (&absolute("link/not/yet.rs"), "not/yet.rs"),
    ] {
        let path = repository.literal(typed).unwrap();
        assert_eq!((path.text(), path.is_literal()), (expected, true));
    }
    for typed in ["../../x", "src/../../x", "out/x", "/*", &absolute("h{o,m}e2/x")] {
        for error in [repository.pattern(typed), repository.literal(typed)].map(Result::unwrap_err)
        {
            assert!(matches!(error, Error::Outside { .. }), "{typed}: {error}");
            assert_says(&error, typed);
            assert_says(&error, home.0.to_str().unwrap());
        }
    }
    assert_says(repository.pattern("").unwrap_err(), "it is empty");
    assert_says(repository.pattern("a\x1b[2J").unwrap_err(), "\"a\\u{1b}[2J\"");
    assert_says(repository.pattern(&"a/".repeat(9999)).unwrap_err(), "longer than");
}
