//! Folders and peers that other software made.

use std::fs;
use std::sync::Arc;

use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P384_SHA384,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use sha2::{Digest, Sha256};
use swarm_link::{ConnectError, Fingerprint, Identity, NODE_DNS_NAME, Peer, TcpNetwork};
use tokio_rustls::TlsAcceptor;

use crate::support::*;

type Ca = CertifiedIssuer<'static, KeyPair>;

fn outside_ca() -> Ca {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ca::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap()).unwrap()
}

/// Loads a folder laid out as cert-manager's are: no issuer, and no root in the chain.
fn issue(ca: &Ca, name: &str, host: &str, usages: &[ExtendedKeyUsagePurpose]) -> Identity {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = usages.to_vec();
    let key = KeyPair::generate().unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("ca.crt"), ca.pem()).unwrap();
    fs::write(folder.path().join("tls.crt"), params.signed_by(&key, ca).unwrap().pem()).unwrap();
    fs::write(folder.path().join("tls.key"), key.serialize_pem()).unwrap();
    Identity::load(folder.path()).unwrap()
}

#[tokio::test]
async fn an_outside_ca_makes_nodes_by_usage_and_dns_name() {
    let (ca, both) = (outside_ca(), [ServerAuth, ClientAuth]);
    let node = issue(&ca, "node-7", NODE_DNS_NAME, &both);
    assert!(node.issuer().is_none());
    let server = Server::start(link(&node)).await;
    assert_eq!(server.sees(&node).await, Peer::Node { id: 7 });
    pinned(&server, node.root_sha256()).await.unwrap();

    let other_service = issue(&ca, "node-7", "web.invalid", &both);
    let client_only = issue(&ca, "node-7", NODE_DNS_NAME, &[ClientAuth]);
    for client in [other_service, client_only] {
        assert_eq!(server.sees(&client).await, as_client(&client));
    }
    let without_id = issue(&ca, "swarm", NODE_DNS_NAME, &both);
    assert_eq!(server.sees(&without_id).await, Peer::Anonymous);
    assert_says(link(&without_id).node_id().unwrap_err(), "node-<id>");
}

#[tokio::test]
async fn showing_the_pinned_root_is_not_enough() {
    let (ca, key) = (outside_ca(), KeyPair::generate().unwrap());
    let mut params = CertificateParams::new([NODE_DNS_NAME.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "node-1");
    let chain = vec![params.self_signed(&key).unwrap().into(), ca.der().clone()];
    let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key.into())
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];

    let mut listener = listen().await;
    let address = listener.local_addr().unwrap().into();
    let serve = async {
        TlsAcceptor::from(Arc::new(config)).accept(listener.accept().await.unwrap().0).await
    };
    let pin = Fingerprint::try_from(&Sha256::digest(ca.der())[..]).unwrap();
    let connect = swarm_link::connect_pinned(&address, pin, Arc::new(TcpNetwork), Arc::new(NOW));
    let (_, connected) = tokio::join!(serve, connect);
    assert!(matches!(connected, Err(ConnectError::Untrusted { .. })), "{connected:?}");
}
