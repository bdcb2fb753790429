//! Turning an invite into certificates, and certifying a principal's agents.

use sha2::{Digest, Sha256};
use swarm_api::limits::MAX_NAME_BYTES;
use swarm_api::names::{check_line, check_name, check_size};
use swarm_api::v1::{
    EnrollRequest, EnrollResponse, Error, ErrorCode, IssueAgentCertificateRequest,
    IssueAgentCertificateResponse, Scope,
};
use swarm_api::{Operation, Result};
use swarm_link::{Address, CertError, Clock, Delegation, Issuer, SigningRequest};
use swarm_state::log::{Enroll, command};

use crate::auth::Caller;
use crate::core::Core;

/// The log decides who the newcomer is, and this node's own issuer certifies that.
#[tracing::instrument(level = "debug", skip_all)]
pub async fn enroll(core: &Core, request: EnrollRequest) -> Result<EnrollResponse> {
    let secret_sha256 = Sha256::digest(&request.secret).to_vec();
    let check_invite = || {
        let time = core.time();
        core.replica.read().check_invite(&secret_sha256, time)
    };
    if check_invite().is_err() {
        core.barrier().await?;
        check_invite()?;
    }
    let applicant = Applicant::read(&request)?;
    let identity = core.link.identity();
    let issuer = identity.issuer().ok_or_else(|| {
        Error::new(
            ErrorCode::FailedPrecondition,
            "this node's certificates come from an outside CA",
        )
        .with_hint("get a certificate from that CA")
    })?;
    // A trial, so that whatever would stop the signing does so before the invite is used up.
    applicant.certify(issuer, "trial", 0, &*core.clock)?;

    let command = command::Kind::Enroll(Enroll {
        secret_sha256,
        key_sha256: applicant.key.key_sha256().as_bytes().to_vec(),
        principal: request.principal,
        node_address: request.node_address,
    });
    let EnrollResponse { principal, node_id, .. } =
        EnrollRequest::response(core.commit(command).await?)?;
    let name = principal.as_ref().map_or("", |principal| &principal.name);
    let (certificate_chain, issuer_chain) =
        applicant.certify(issuer, name, node_id, &*core.clock)?;
    match node_id {
        0 => tracing::info!(node = core.id, principal = name, "enrolled a principal"),
        _ => tracing::info!(node = core.id, new_node = node_id, "enrolled a node"),
    }
    Ok(EnrollResponse {
        certificate_chain,
        root_certificate: identity.root_pem(),
        cluster_id: core.cluster_id.clone(),
        addresses: core.addresses(),
        principal,
        node_id,
        issuer_chain,
    })
}

/// Nothing is logged: the certificate holds all that a node needs to judge its calls. Whether the
/// agent is this principal's is checked at each of them, as for any caller.
pub fn certify_agent(
    core: &Core,
    caller: &Caller,
    request: IssueAgentCertificateRequest,
) -> Result<IssueAgentCertificateResponse> {
    let Scope { project, agent } = request.scope.unwrap_or_default();
    let agent = if agent.is_empty() { caller.name.to_string() } else { agent };
    check_line("scope.project", &project)?;
    check_name("scope.agent", &agent)?;
    let key = signing_request("signing_request", &request.signing_request)?;
    let identity = core.link.identity();
    let issuer = identity.issuer().ok_or_else(|| {
        Error::new(ErrorCode::Unsupported, "this node's certificates come from an outside CA")
            .with_hint("use the principal's own certificate")
    })?;
    let delegation = Delegation { principal_key: caller.key, project, agent };
    let certificate_chain = issuer
        .sign_agent(&key, &caller.name, &delegation, &*core.clock)
        .map_err(|error| Error::new(ErrorCode::FailedPrecondition, error.to_string()))?;
    Ok(IssueAgentCertificateResponse { certificate_chain })
}

/// A request whose every part has been checked.
struct Applicant {
    key: SigningRequest,
    /// For a node: its address, and the key of its issuer.
    node: Option<(Address, SigningRequest)>,
}

impl Applicant {
    fn read(request: &EnrollRequest) -> Result<Self> {
        check_size("principal", &request.principal, MAX_NAME_BYTES)?;
        let key = signing_request("signing_request", &request.signing_request)?;
        if request.node_address.is_empty() {
            return Ok(Self { key, node: None });
        }
        let address = request.node_address.parse().ok().filter(|a: &Address| a.port() != 0);
        let address = address.ok_or_else(|| {
            Error::invalid("node_address", "this is not an address that others can dial")
                .with_hint("write HOST:PORT")
        })?;
        let issuer = signing_request("issuer_signing_request", &request.issuer_signing_request)?;
        Ok(Self { key, node: Some((address, issuer)) })
    }

    /// The chain for its own key, and for a node that of its issuer.
    fn certify(
        &self,
        by: &Issuer,
        name: &str,
        node_id: u64,
        clock: &dyn Clock,
    ) -> Result<(String, String)> {
        let chains = match &self.node {
            None => by.sign_client(&self.key, name, clock).map(|chain| (chain, String::new())),
            Some((address, issuer)) => by
                .sign_node(&self.key, issuer, node_id, address, clock)
                .map(|chains| (chains.node, chains.issuer)),
        };
        chains.map_err(|error| match error {
            CertError::Request(_) | CertError::Name => Error::invalid("", error.to_string()),
            _ => Error::new(ErrorCode::FailedPrecondition, error.to_string()),
        })
    }
}

fn signing_request(field: &str, pem: &str) -> Result<SigningRequest> {
    SigningRequest::from_pem(pem).map_err(|error| {
        Error::invalid(field, error.to_string())
            .with_hint("send a PKCS #10 request for an ECDSA P-256 key, in PEM")
    })
}
