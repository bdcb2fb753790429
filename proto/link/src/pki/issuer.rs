//! Signing: what goes into each kind of certificate.

use std::fmt;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose, SanType,
};
use rustls::crypto::aws_lc_rs;
use time::OffsetDateTime;
use x509_parser::time::ASN1Time;

use super::material::{Chain, Credential, Key, parse_certificate};
use super::{CertError, Delegation, NODE_DNS_NAME, NODE_NAME_PREFIX, SigningRequest};
use crate::{Address, Clock, Fingerprint};

const YEAR_SECS: u64 = 365 * 24 * 60 * 60;

/// How long the root and each node's issuer are valid.
pub const CA_LIFETIME: Duration = Duration::from_secs(30 * YEAR_SECS);
/// How long a node's certificate is valid.
pub const NODE_LIFETIME: Duration = Duration::from_secs(10 * YEAR_SECS);
/// How long a client's certificate is valid.
pub const CLIENT_LIFETIME: Duration = Duration::from_secs(10 * YEAR_SECS);
/// How long an agent's certificate is valid.
pub const AGENT_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// How long before its signing a certificate is valid, for machines whose clocks are behind.
pub const BACKDATE: Duration = Duration::from_secs(60 * 60);
/// The most intermediate CAs in a chain. The verifier in rustls follows no more than this.
pub const MAX_ISSUER_DEPTH: usize = 6;
/// The longest principal's name in a certificate.
pub const MAX_NAME_BYTES: usize = 255;

/// A node's own CA: the root on the founding node, and an intermediate on each later one.
///
/// Chains are returned as PEM, from the new certificate up to and including the root.
#[derive(Clone)]
pub struct Issuer(pub(super) Credential);

/// What a joining node gets back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeChains {
    /// The chain for the node's own key.
    pub node: String,
    /// The chain for its issuer's key.
    pub issuer: String,
}

impl Issuer {
    /// Makes the root CA of a new cluster.
    pub(super) fn root(clock: &dyn Clock) -> Result<Self, CertError> {
        let key = Key::generate()?;
        let params = ca_params("root", SigningRequest::for_key(&key)?.key_sha256(), clock)?;
        let root = params.self_signed(&key.pair()?).map_err(CertError::crypto)?;
        Credential::new(Chain::of_root(root.into()), key).map(Self)
    }

    /// How far this issuer is from the root, which has depth 0. It can enrol nodes while this is
    /// below [`MAX_ISSUER_DEPTH`], and clients always.
    pub fn depth(&self) -> usize {
        self.0.chain.certificates().len() - 1
    }

    /// Certifies that a key belongs to the principal `name`.
    pub fn sign_client(
        &self,
        request: &SigningRequest,
        name: &str,
        clock: &dyn Clock,
    ) -> Result<String, CertError> {
        let params = client_params(name, CLIENT_LIFETIME, clock)?;
        Ok(self.sign(&params, request, clock)?.to_pem())
    }

    /// Certifies that a key speaks for one agent of the principal `name`.
    pub fn sign_agent(
        &self,
        request: &SigningRequest,
        name: &str,
        delegation: &Delegation,
        clock: &dyn Clock,
    ) -> Result<String, CertError> {
        let mut params = client_params(name, AGENT_LIFETIME, clock)?;
        let uri = delegation.to_uri().try_into().map_err(CertError::crypto)?;
        params.subject_alt_names = vec![SanType::URI(uri)];
        Ok(self.sign(&params, request, clock)?.to_pem())
    }

    /// Certifies a joining node's own key and that of its issuer.
    pub fn sign_node(
        &self,
        node: &SigningRequest,
        issuer: &SigningRequest,
        id: u64,
        advertised: &Address,
        clock: &dyn Clock,
    ) -> Result<NodeChains, CertError> {
        if self.depth() >= MAX_ISSUER_DEPTH {
            return Err(CertError::TooDeep);
        }
        if node.key_sha256() == issuer.key_sha256() {
            return Err(CertError::Request("a node and its issuer need different keys"));
        }
        let params = ca_params("issuer", issuer.key_sha256(), clock)?;
        Ok(NodeChains {
            node: self.node_chain(node, id, advertised, clock)?.to_pem(),
            issuer: self.sign(&params, issuer, clock)?.to_pem(),
        })
    }

    pub(super) fn node_chain(
        &self,
        request: &SigningRequest,
        id: u64,
        advertised: &Address,
        clock: &dyn Clock,
    ) -> Result<Chain, CertError> {
        let mut hosts = [NODE_DNS_NAME, "localhost", "127.0.0.1", "::1"].map(String::from).to_vec();
        let host = advertised.host().trim_end_matches('.').to_owned();
        if !hosts.contains(&host) {
            hosts.push(host);
        }
        let mut params = leaf_params(&format!("{NODE_NAME_PREFIX}{id}"), NODE_LIFETIME, clock)?;
        params.subject_alt_names =
            CertificateParams::new(hosts).map_err(CertError::crypto)?.subject_alt_names;
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        self.sign(&params, request, clock)
    }

    fn sign(
        &self,
        params: &CertificateParams,
        request: &SigningRequest,
        clock: &dyn Clock,
    ) -> Result<Chain, CertError> {
        let Credential { chain, key } = &self.0;
        let now = ASN1Time::new(date(now(clock))?);
        if !parse_certificate(chain.first())?.validity().is_valid_at(now) {
            return Err(CertError::Time);
        }
        let signer = rcgen::Issuer::from_ca_cert_der(chain.first(), key.pair()?)
            .map_err(CertError::crypto)?;
        let certificate = params.signed_by(&request.key, &signer).map_err(CertError::crypto)?;
        Ok(chain.with_child(certificate.into()))
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Issuer").field("depth", &self.depth()).finish_non_exhaustive()
    }
}

fn ca_params(
    role: &str,
    key: Fingerprint,
    clock: &dyn Clock,
) -> Result<CertificateParams, CertError> {
    // Verifiers look issuers up by name, so no two may share one, even across clusters.
    let mut params = leaf_params(&format!("Swarm {role} {key:.16}"), CA_LIFETIME, clock)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

fn client_params(
    name: &str,
    lifetime: Duration,
    clock: &dyn Clock,
) -> Result<CertificateParams, CertError> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(CertError::Name);
    }
    let mut params = leaf_params(name, lifetime, clock)?;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    Ok(params)
}

fn leaf_params(
    name: &str,
    lifetime: Duration,
    clock: &dyn Clock,
) -> Result<CertificateParams, CertError> {
    let now = now(clock);
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date(now.saturating_sub(BACKDATE))?;
    params.not_after = date(now + lifetime)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;

    // The default serial number is derived from the key, and would repeat on renewal.
    let mut serial = vec![0; 16];
    let random = aws_lc_rs::default_provider().secure_random;
    random.fill(&mut serial).map_err(|_| CertError::crypto("no random numbers are available"))?;
    params.serial_number = Some(serial.into());
    Ok(params)
}

fn now(clock: &dyn Clock) -> Duration {
    Duration::from_millis(clock.wall_ms())
}

fn date(since_epoch: Duration) -> Result<OffsetDateTime, CertError> {
    let seconds = since_epoch.as_secs().try_into().map_err(|_| CertError::Time)?;
    OffsetDateTime::from_unix_timestamp(seconds).map_err(|_| CertError::Time)
}
