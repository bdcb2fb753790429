//! Who a program is, and whom it trusts.

use std::fmt;

use rustls::sign::CertifiedKey;

use super::material::{
    Certificate, Credential, Key, certificates_to_pem, common_name, parse_certificate,
};
use super::{CertError, Issuer, SigningRequest};
use crate::{Address, Clock, Fingerprint};

/// A private key with its certificate chain, the trusted roots, and perhaps an issuer.
#[derive(Clone)]
pub struct Identity {
    /// Includes the root that ends the chain. An outside CA lists more while it rotates.
    pub(super) roots: Vec<Certificate>,
    pub(super) credential: Credential,
    pub(super) issuer: Option<Issuer>,
    name: String,
    key_sha256: Fingerprint,
}

impl Identity {
    pub(super) fn new(
        roots: Vec<Certificate>,
        credential: Credential,
        issuer: Option<Issuer>,
    ) -> Result<Self, CertError> {
        let certificate = parse_certificate(credential.chain.first())?;
        let name = common_name(&certificate)
            .ok_or_else(|| CertError::invalid("the certificate needs exactly one common name"))?
            .to_owned();
        let key_sha256 = Fingerprint::of(certificate.public_key().raw);
        Ok(Self { roots, credential, issuer, name, key_sha256 })
    }

    /// Makes a new cluster's root CA and its first node, which keeps the root as its issuer.
    pub fn found(id: u64, advertised: &Address, clock: &dyn Clock) -> Result<Self, CertError> {
        let issuer = Issuer::root(clock)?;
        let key = Key::generate()?;
        let chain = issuer.node_chain(&SigningRequest::for_key(&key)?, id, advertised, clock)?;
        Self::new(vec![chain.root().clone()], Credential::new(chain, key)?, Some(issuer))
    }

    /// The certificate's common name: a principal's name, or `node-<id>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The fingerprint of this identity's public key.
    pub fn key_sha256(&self) -> Fingerprint {
        self.key_sha256
    }

    /// The fingerprint of the root certificate: the pin that an invite carries.
    pub fn root_sha256(&self) -> Fingerprint {
        Fingerprint::of(self.credential.chain.root())
    }

    /// The root certificate, as PEM.
    pub fn root_pem(&self) -> String {
        certificates_to_pem(std::slice::from_ref(self.credential.chain.root()))
    }

    /// The CA with which a node enrols others. Clients have none, nor do nodes of an outside CA.
    pub fn issuer(&self) -> Option<&Issuer> {
        self.issuer.as_ref()
    }

    pub(crate) fn roots(&self) -> &[Certificate] {
        &self.roots
    }

    pub(crate) fn certified_key(&self) -> CertifiedKey {
        self.credential.certified_key()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity")
            .field("name", &self.name)
            .field("root_sha256", &self.root_sha256())
            .finish_non_exhaustive()
    }
}
