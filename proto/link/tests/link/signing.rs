//! Signing requests, and what goes into certificates.

use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, PKCS_ED25519};
use swarm_link::{
    CA_LIFETIME, CertError, Fingerprint, MAX_NAME_BYTES, MAX_SIGNING_REQUEST_BYTES, NODE_DNS_NAME,
    PendingClient, PendingNode, SigningRequest,
};
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

use crate::support::*;

#[test]
fn only_the_key_is_taken_from_a_request() {
    let mut params = CertificateParams::new([NODE_DNS_NAME.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "node-1");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let request = params.serialize_request(&key).unwrap();
    let request = SigningRequest::from_pem(&request.pem().unwrap()).unwrap();

    let chain = founder().issuer().unwrap().sign_client(&request, "ada", &NOW).unwrap();
    let (_, pem) = parse_x509_pem(chain.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    assert_eq!(certificate.subject().to_string(), "CN=ada");
    assert!(!certificate.is_ca());
    assert!(certificate.subject_alternative_name().unwrap().is_none());
    assert!(!certificate.extended_key_usage().unwrap().unwrap().value.server_auth);
}

#[test]
fn a_node_is_certified_for_its_advertised_host_and_loopback() {
    let (first, pending) = (founder(), PendingNode::generate().unwrap());
    let (issuer, host) = (first.issuer().unwrap(), address("second.invalid.:1"));
    let key = pending.node_request();
    assert_says(issuer.sign_node(key, key, 2, &host, &NOW).unwrap_err(), "different keys");

    let chains = issuer.sign_node(key, pending.issuer_request(), 2, &host, &NOW).unwrap();
    let (_, pem) = parse_x509_pem(chains.node.as_bytes()).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let names = &certificate.subject_alternative_name().unwrap().unwrap().value.general_names;
    for name in [NODE_DNS_NAME, "second.invalid", "localhost"] {
        assert!(names.contains(&GeneralName::DNSName(name)), "{name} is not in {names:?}");
    }
    assert!(names.contains(&GeneralName::IPAddress(&[127, 0, 0, 1])));
}

#[test]
fn bad_requests_are_refused() {
    let good = PendingClient::generate().unwrap().request().pem().to_owned();
    let padded = |length: usize| format!("{good}{}", "\n".repeat(length - good.len()));
    SigningRequest::from_pem(&padded(MAX_SIGNING_REQUEST_BYTES)).unwrap();

    let ed25519 = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    let ed25519 = CertificateParams::default().serialize_request(&ed25519).unwrap().pem().unwrap();
    for (text, cause) in [
        (String::new(), "PEM"),
        ("hello".into(), "PEM"),
        (request_pem(b"hello"), "PKCS #10"),
        (ed25519, "P-256"),
        (padded(MAX_SIGNING_REQUEST_BYTES + 1), "too long"),
    ] {
        assert_says(SigningRequest::from_pem(&text).unwrap_err(), cause);
    }
}

#[test]
fn a_damaged_request_never_yields_another_key() {
    let pending = PendingClient::generate().unwrap();
    let der = pem::parse(pending.request().pem()).unwrap().into_contents();
    for place in 0..der.len() {
        assert!(SigningRequest::from_pem(&request_pem(&der[..place])).is_err());
        let mut damaged = der.clone();
        damaged[place] ^= 1;
        // The signature does not cover the framing around it, so some changes are harmless.
        if let Ok(request) = SigningRequest::from_pem(&request_pem(&damaged)) {
            assert_eq!(request.key_sha256(), pending.request().key_sha256());
            assert_ne!(place, der.len() - 1, "the signature was not checked");
        }
    }
}

fn request_pem(der: &[u8]) -> String {
    pem::encode(&pem::Pem::new("CERTIFICATE REQUEST", der))
}

#[test]
fn bad_names_and_clocks_are_refused() {
    let (first, pending) = (founder(), PendingClient::generate().unwrap());
    let sign = |name: &str, at| first.issuer().unwrap().sign_client(pending.request(), name, &at);
    sign(&"a".repeat(MAX_NAME_BYTES), NOW).unwrap();
    for name in ["", "a\0b", "a\x1b[0m", &"a".repeat(MAX_NAME_BYTES + 1)] {
        assert!(matches!(sign(name, NOW), Err(CertError::Name)), "{name:?}");
    }
    for time in [Duration::ZERO, NOW.0 + CA_LIFETIME * 2, Duration::from_millis(u64::MAX)] {
        assert!(matches!(sign("ada", At(time)), Err(CertError::Time)), "{time:?}");
    }
}

#[test]
fn an_answer_must_match_the_key_and_the_pin() {
    let (first, pending) = (founder(), PendingClient::generate().unwrap());
    let pin = first.root_sha256();
    let chain = first.issuer().unwrap().sign_client(pending.request(), "ada", &NOW).unwrap();
    assert_eq!(pending.finish(&chain, pin).unwrap().key_sha256(), pending.request().key_sha256());

    assert!(chain.ends_with(&first.root_pem()));

    assert_says(pending.finish("", pin).unwrap_err(), "no certificate");
    assert_says(pending.finish(&chain, founder().root_sha256()).unwrap_err(), "root CA");
    let other = PendingClient::generate().unwrap();
    assert_says(other.finish(&chain, pin).unwrap_err(), "does not match");
}

#[test]
fn a_fingerprint_survives_as_text() {
    let pin = founder().root_sha256();
    assert_eq!(pin.to_string().parse(), Ok(pin));
    assert!(pin.to_string()[2..].parse::<Fingerprint>().is_err());
}
