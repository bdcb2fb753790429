//! The TLS folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use swarm_link::{Identity, MAX_TLS_FILE_BYTES, Peer};
use tempfile::{TempDir, tempdir};

use crate::support::*;

const FILES: [&str; 5] = ["ca.crt", "issuer.crt", "issuer.key", "tls.crt", "tls.key"];

fn saved(identity: &Identity) -> TempDir {
    let folder = tempdir().unwrap();
    identity.save(folder.path()).unwrap();
    folder
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn a_loaded_node_serves_and_enrols() {
    let first = founder();
    for (id, identity) in [(2, node(&first, 2).unwrap()), (1, first.clone())] {
        let scratch = tempdir().unwrap();
        let folder = scratch.path().join("new/tls");
        assert!(!Identity::exists(&folder));
        identity.save(&folder).unwrap();
        assert!(Identity::exists(&folder));
        assert_eq!(mode(&folder), 0o700);
        assert_eq!(FILES.map(|name| mode(&folder.join(name))), [0o600; 5]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), FILES.len());

        let loaded = Identity::load(&folder).unwrap();
        let server = Server::start(link(&loaded)).await;
        assert_eq!(server.sees(&loaded).await, Peer::Node { id });
        assert_eq!(server.sees(&node(&loaded, 3).unwrap()).await, Peer::Node { id: 3 });
    }
}

#[test]
fn saving_replaces_the_whole_identity() {
    let folder = saved(&founder());
    let ada = client(&founder(), "ada");
    ada.save(folder.path()).unwrap();
    assert_eq!(Identity::load(folder.path()).unwrap().key_sha256(), ada.key_sha256());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn files_saved_by_an_editor_load() {
    let second = node(&founder(), 2).unwrap();
    let folder = saved(&second);
    for path in FILES.map(|name| folder.path().join(name)) {
        let text = fs::read_to_string(&path).unwrap();
        fs::write(path, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))).unwrap();
    }
    assert_eq!(Identity::load(folder.path()).unwrap().root_sha256(), second.root_sha256());
}

#[test]
fn a_bad_file_is_named() {
    let folder = saved(&founder());
    let error = || Identity::load(folder.path()).unwrap_err();
    for name in FILES {
        let path = folder.path().join(name);
        let good = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert_says(error(), &format!("{name} is missing"));

        let huge = vec![b'\n'; MAX_TLS_FILE_BYTES as usize + 1];
        let cut = &good[..good.len() / 2];
        for (bad, cause) in [
            (&b""[..], "PEM"),
            (b"hello", "PEM"),
            (b"\xff", "PEM"),
            (cut, "PEM"),
            (&huge, "larger"),
        ] {
            fs::write(&path, bad).unwrap();
            assert_says(error(), &format!("{name}: "));
            assert_says(error(), cause);
        }
        fs::write(&path, [&good, &huge[good.len() + 1..]].concat()).unwrap();
        Identity::load(folder.path()).unwrap();
    }
}

#[test]
fn files_that_do_not_belong_together_are_named() {
    let other = saved(&founder());
    for (name, complaint) in [
        ("tls.key", "tls.key: the private key does not match"),
        ("issuer.key", "issuer.key: the private key does not match"),
        ("tls.crt", "tls.crt: the certificates do not lead"),
        ("issuer.crt", "issuer.crt: the certificates do not lead"),
        ("ca.crt", "tls.crt: the certificates do not lead"),
    ] {
        let folder = saved(&founder());
        fs::copy(other.path().join(name), folder.path().join(name)).unwrap();
        assert_says(Identity::load(folder.path()).unwrap_err(), complaint);
    }
    let path = |name| other.path().join(name);
    fs::copy(path("tls.crt"), path("issuer.crt")).unwrap();
    fs::copy(path("tls.key"), path("issuer.key")).unwrap();
    assert_says(Identity::load(other.path()).unwrap_err(), "issuer.crt: the certificate is not");
}
