//! Parsing `host:port`.

use swarm_link::Address;

use crate::support::{address, assert_says};

#[test]
fn addresses_take_a_canonical_form() {
    for (text, host, canonical) in [
        ("127.0.0.1:0", "127.0.0.1", "127.0.0.1:0"),
        ("Swarm-0.Example.com:65535", "swarm-0.example.com", "swarm-0.example.com:65535"),
        ("swarm_1.:80", "swarm_1.", "swarm_1.:80"),
        ("[0:0::1]:7", "::1", "[::1]:7"),
    ] {
        let parsed = address(text);
        assert_eq!((parsed.host(), parsed.to_string().as_str()), (host, canonical));
        assert_eq!(parsed, address(canonical));
    }
}

#[test]
fn a_bad_address_says_what_is_wrong() {
    for (text, cause) in [
        ("", "port is missing"),
        ("host", "port is missing"),
        ("[::1]", "port is missing"),
        ("host:", "not a number"),
        ("host:+1", "not a number"),
        ("host:65536", "not a number"),
        (":1", "host is missing"),
        ("::1:80", "needs brackets"),
        ("[host]:1", "no IPv6 address"),
        ("https://host:1", "no scheme"),
        ("user@host:1", "neither"),
        ("256.0.0.1:1", "neither"),
        ("a\x1b[0m:1", "\\u{1b}"),
    ] {
        assert_says(text.parse::<Address>().unwrap_err(), cause);
    }
}
