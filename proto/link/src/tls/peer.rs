//! Who is at the other end of an accepted connection.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::CertificateDer;

use super::config::{WallTime, node_name};
use crate::pki::{NODE_NAME_PREFIX, common_name, parse_certificate};
use crate::{CertError, Delegation, Fingerprint, NODE_DNS_NAME};

/// The authenticated caller, worked out once per connection. Cloning it does not allocate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    /// It showed no certificate, or a trusted one that names nobody.
    Anonymous,
    /// A principal.
    Client {
        /// The certificate's common name.
        name: Arc<str>,
        /// The fingerprint of its public key.
        key_sha256: Fingerprint,
        /// Present if it speaks for only one agent.
        delegation: Option<Arc<Delegation>>,
    },
    /// A node: its chain verifies as a server's for [`NODE_DNS_NAME`].
    Node {
        /// The number in its common name, `node-<id>`.
        id: u64,
    },
}

impl Peer {
    /// The caller of `request`, which is anonymous unless it came through an
    /// [`Incoming`](super::Incoming).
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or(Self::Anonymous)
    }
}

/// Tells nodes from clients. A name alone never makes a node, since principals choose theirs.
pub(super) struct NodeVerifier {
    pub servers: Arc<WebPkiServerVerifier>,
    pub time: WallTime,
}

impl NodeVerifier {
    /// Names the owner of a chain that a handshake has already verified as a client's.
    pub fn identify(&self, chain: &[CertificateDer<'_>]) -> Result<Peer, CertError> {
        let Some(leaf) = chain.first() else { return Ok(Peer::Anonymous) };
        if self.verify(chain).is_ok() {
            return Ok(Peer::Node { id: id_in(leaf)? });
        }
        let certificate = parse_certificate(leaf)?;
        let name = common_name(&certificate).ok_or_else(|| {
            CertError::Invalid("a client's certificate needs exactly one common name".into())
        })?;
        let key_sha256 = Fingerprint::of(certificate.public_key().raw);
        let delegation = Delegation::of(&certificate)?.map(Arc::new);
        Ok(Peer::Client { name: name.into(), key_sha256, delegation })
    }

    pub fn node_id(&self, chain: &[CertificateDer<'_>]) -> Result<u64, CertError> {
        id_in(self.verify(chain).map_err(|error| {
            CertError::Invalid(format!(
                "a node needs a valid server certificate for {NODE_DNS_NAME}: {error}"
            ))
        })?)
    }

    /// Returns the leaf if the chain is a node's.
    fn verify<'a>(&self, chain: &'a [CertificateDer<'_>]) -> Result<&'a [u8], rustls::Error> {
        let (leaf, rest) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        self.servers.verify_server_cert(leaf, rest, &node_name(), &[], self.time.now())?;
        Ok(leaf)
    }
}

fn id_in(leaf: &[u8]) -> Result<u64, CertError> {
    let certificate = parse_certificate(leaf)?;
    let id = common_name(&certificate).and_then(|name| name.strip_prefix(NODE_NAME_PREFIX));
    id.and_then(|id| id.parse().ok()).ok_or_else(|| {
        CertError::Invalid(format!("a node's common name must be {NODE_NAME_PREFIX}<id>"))
    })
}
