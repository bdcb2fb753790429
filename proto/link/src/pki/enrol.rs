//! The newcomer's half of enrolment: make keys, send requests, check what comes back.

use std::path::Path;

use super::material::{Chain, Credential, Key, certificates_from_pem};
use super::{CertError, FolderError, Identity, Issuer, NodeChains, SigningRequest, folder};
use crate::Fingerprint;

/// A client that has a key but no certificate yet.
pub struct PendingClient(PendingKey);

impl PendingClient {
    /// Makes the client's key.
    pub fn generate() -> Result<Self, CertError> {
        PendingKey::generate().map(Self)
    }

    /// The request for [`Issuer::sign_client`].
    pub fn request(&self) -> &SigningRequest {
        &self.0.request
    }

    /// Takes the signed chain, which must be for this key and end with the pinned root.
    pub fn finish(&self, chain: &str, root: Fingerprint) -> Result<Identity, CertError> {
        let credential = self.0.finish(chain, root)?;
        Identity::new(vec![credential.chain.root().clone()], credential, None)
    }
}

/// A node that has its two keys but no certificates yet.
pub struct PendingNode {
    node: PendingKey,
    issuer: PendingKey,
}

impl PendingNode {
    /// Makes the node's own key and that of its issuer.
    pub fn generate() -> Result<Self, CertError> {
        Ok(Self { node: PendingKey::generate()?, issuer: PendingKey::generate()? })
    }

    /// Like [`generate`](Self::generate), but keeps the keys in the TLS folder that the identity
    /// will be saved in, and uses those that are there. An enrolment that was interrupted can then
    /// be repeated without using its invite again.
    pub fn resume(folder: &Path) -> Result<Self, FolderError> {
        let [node, issuer] = folder::node_keys(folder, PendingKey::new)?;
        Ok(Self { node, issuer })
    }

    /// The first request for [`Issuer::sign_node`].
    pub fn node_request(&self) -> &SigningRequest {
        &self.node.request
    }

    /// The second request for [`Issuer::sign_node`].
    pub fn issuer_request(&self) -> &SigningRequest {
        &self.issuer.request
    }

    /// Takes the signed chains, which must be for these keys and end with the pinned root.
    pub fn finish(&self, chains: &NodeChains, root: Fingerprint) -> Result<Identity, CertError> {
        let credential = self.node.finish(&chains.node, root)?;
        let issuer = Issuer(self.issuer.finish(&chains.issuer, root)?);
        Identity::new(vec![credential.chain.root().clone()], credential, Some(issuer))
    }
}

struct PendingKey {
    key: Key,
    request: SigningRequest,
}

impl PendingKey {
    fn generate() -> Result<Self, CertError> {
        Self::new(Key::generate()?)
    }

    fn new(key: Key) -> Result<Self, CertError> {
        Ok(Self { request: SigningRequest::for_key(&key)?, key })
    }

    fn finish(&self, chain: &str, pin: Fingerprint) -> Result<Credential, CertError> {
        let certificates = certificates_from_pem(chain)?;
        let root = certificates.last().filter(|root| Fingerprint::of(root) == pin).cloned();
        Credential::new(Chain::new(certificates, root.as_slice())?, self.key.clone())
    }
}
