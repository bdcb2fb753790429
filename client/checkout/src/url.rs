//! Remote addresses: what they name, and how to show them.

use std::path::PathBuf;

/// What a remote's URL points at.
#[derive(Debug, PartialEq)]
pub(crate) enum Address {
    /// `host/path`, the same for every way of reaching the repository.
    Network(String),
    /// A folder, possibly relative.
    Local(PathBuf),
}

impl Address {
    pub fn parse(url: &str) -> Self {
        let url = without_helper(url.trim());
        if let Some((scheme, rest)) = url.split_once("://") {
            let rest = without_credentials(rest);
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            if scheme.eq_ignore_ascii_case("file") {
                return Self::Local(format!("/{}", percent_decode(path)).into());
            }
            let path = path.split(['?', '#']).next().unwrap_or_default();
            return Self::network(split_host(authority).0, &percent_decode(path));
        }
        // As git has it, a colon before any slash makes the form `user@host:path`.
        if url.split('/').next().is_some_and(|start| start.contains(':')) {
            let (host, path) = split_host(without_user(url));
            return Self::network(host, path);
        }
        Self::Local(url.into())
    }

    fn network(host: &str, path: &str) -> Self {
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let path = parts.join("/");
        let path = path.strip_suffix(".git").unwrap_or(&path).trim_end_matches('/');
        Self::Network(format!("{}/{path}", host.to_lowercase()))
    }
}

/// Removes the user, password and query, any of which may be a token, from every URL in `text`.
pub(crate) fn redact(text: &str) -> String {
    let word = |word: &str| match word.split_once("://") {
        None => word.to_owned(),
        Some((scheme, rest)) => {
            let rest = without_credentials(rest);
            let (kept, query) = rest.split_once('?').unwrap_or((rest, ""));
            let closing = &query[query.trim_end_matches(['\'', ':', ' ', '\n']).len()..];
            format!("{scheme}://{kept}{closing}")
        }
    };
    text.split_inclusive([' ', '\n']).map(word).collect()
}

/// Drops the `helper::` that selects a remote helper.
fn without_helper(url: &str) -> &str {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    url.split_once("::").filter(|(helper, _)| is_name(helper)).map_or(url, |(_, rest)| rest)
}

/// Takes what follows `scheme://`.
fn without_credentials(rest: &str) -> &str {
    let authority = rest.split('/').next().unwrap_or_default();
    let port = split_host(authority).1;
    // What follows a colon and is no port is a password that has an unescaped slash in it.
    let in_password = !authority.contains('@') && port.contains(|c: char| !c.is_ascii_digit());
    if in_password { rest.rsplit('@').next().unwrap_or(rest) } else { without_user(rest) }
}

fn without_user(text: &str) -> &str {
    let start = text.split('/').next().unwrap_or_default();
    start.rfind('@').map_or(text, |at| &text[at + 1..])
}

/// Splits at the colon after the host, which may be an IPv6 address in brackets.
fn split_host(text: &str) -> (&str, &str) {
    let from = if text.starts_with('[') { text.find(']').unwrap_or(0) } else { 0 };
    match text[from..].find(':') {
        Some(colon) => (&text[..from + colon], &text[from + colon + 1..]),
        None => (text, ""),
    }
}

fn percent_decode(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_address_agrees() {
        for url in [
            "git@example.com:team/app.git",
            "example.com:team/app",
            "git@Example.COM:/team/app.git/",
            "ssh://git@example.com:2222/team/app.git",
            "git+ssh://example.com/team/app/.git",
            "git://example.com//team/app",
            "https://example.com/team/%61pp/",
            "https://me:s3cret@EXAMPLE.com:8443/team/app.git",
            "https://me@corp:s3@cret@example.com/team/app",
            "https://me:s3/cret@example.com/team/app",
            "https://example.com/team/app.git?token=s3cret",
            "helper::https://s3cret@example.com/team/app",
        ] {
            assert_eq!(
                Address::parse(url),
                Address::Network("example.com/team/app".into()),
                "{url}"
            );
            assert!(!redact(url).contains("cret"), "{url}");
        }
        assert_eq!(Address::parse("git@[::1]:app"), Address::parse("ssh://[::1]:22/app"));
        assert_eq!(Address::parse("https://h:1/@a/b"), Address::Network("h/@a/b".into()));
    }

    #[test]
    fn folders_are_local() {
        assert_eq!(Address::parse("file:///srv/my%20app"), Address::Local("/srv/my app".into()));
        assert_eq!(Address::parse("../a:b"), Address::Local("../a:b".into()));
    }

    #[test]
    fn redaction_keeps_the_rest_of_a_message() {
        assert_eq!(
            redact("unable to access 'https://a:b@host/x?t=1': no route\nto me@home"),
            "unable to access 'https://host/x': no route\nto me@home"
        );
    }
}
