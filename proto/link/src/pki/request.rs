//! Certificate signing requests (PKCS #10).

use rcgen::{
    CertificateParams, DistinguishedName, PKCS_ECDSA_P256_SHA256, PublicKeyData,
    SubjectPublicKeyInfo,
};
use rustls::pki_types::CertificateSigningRequestDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::prelude::FromDer;

use super::CertError;
use super::material::Key;
use crate::Fingerprint;

/// The longest signing request, as PEM text.
pub const MAX_SIGNING_REQUEST_BYTES: usize = 8 * 1024;

/// A public key whose owner has proved that it holds the private one.
///
/// The names and extensions in a request are never read: the signer alone decides who a key is.
#[derive(Debug)]
pub struct SigningRequest {
    pem: String,
    pub(super) key: SubjectPublicKeyInfo,
}

impl SigningRequest {
    /// Reads a request for an ECDSA P-256 key, and checks its signature.
    pub fn from_pem(pem: &str) -> Result<Self, CertError> {
        if pem.len() > MAX_SIGNING_REQUEST_BYTES {
            return Err(CertError::Request("it is too long"));
        }
        let der = CertificateSigningRequestDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| CertError::Request("it is not a CERTIFICATE REQUEST in PEM form"))?;
        let Ok(([], request)) = X509CertificationRequest::from_der(&der) else {
            return Err(CertError::Request("it is not valid PKCS #10"));
        };
        let key =
            SubjectPublicKeyInfo::from_der(request.certification_request_info.subject_pki.raw)
                .ok()
                .filter(|key| key.algorithm() == &PKCS_ECDSA_P256_SHA256)
                .ok_or(CertError::Request("its key is not ECDSA P-256"))?;
        request.verify_signature().map_err(|_| CertError::Request("its key did not sign it"))?;
        Ok(Self { pem: pem.to_owned(), key })
    }

    pub(super) fn for_key(key: &Key) -> Result<Self, CertError> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        let request = params.serialize_request(&key.pair()?).map_err(CertError::crypto)?;
        Self::from_pem(&request.pem().map_err(CertError::crypto)?)
    }

    /// The text to send to a node.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// The fingerprint that [`Peer::Client`](crate::Peer::Client) will show for this key.
    pub fn key_sha256(&self) -> Fingerprint {
        Fingerprint::of(&self.key.subject_public_key_info())
    }
}
