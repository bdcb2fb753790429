//! The invite by which a new cluster gets its first admin.

use std::fs;

use sha2::{Digest, Sha256};
use swarm_api::Operation;
use swarm_api::limits::MAX_TTL_MS;
use swarm_api::v1::{Admission, CreateInviteRequest, InviteCode, Role};
use swarm_state::log::command;

use super::folder::{ADMIN_INVITE, Folder};
use crate::Error;
use crate::core::Core;

/// Makes sure that a cluster without principals has a good invite in its founder's folder. Such a
/// cluster has only this node, since it takes an admin to invite another.
pub async fn offer_admin_invite(core: &Core, folder: &Folder) -> Result<(), Error> {
    if core.replica.read().is_founded() {
        return folder.remove(ADMIN_INVITE);
    }
    let path = folder.path(ADMIN_INVITE);
    let earlier = fs::read_to_string(&path).ok().and_then(|text| text.parse::<InviteCode>().ok());
    let time = core.time();
    let is_good =
        |secret: &Vec<u8>| core.replica.read().check_invite(&Sha256::digest(secret), time).is_ok();
    let secret = earlier.map(|code| code.secret).filter(is_good);
    let secret = secret.unwrap_or_else(|| rand::random::<[u8; InviteCode::SECRET_BYTES]>().into());
    let command = command::Kind::Invite(CreateInviteRequest {
        secret_sha256: Sha256::digest(&secret).to_vec(),
        admission: Some(Admission { role: Role::Admin.into(), ..Admission::default() }),
        uses: 1,
        ttl_ms: MAX_TTL_MS,
    });
    // The file comes second, so that whoever finds it can use it.
    let logged = core.commit(command).await.and_then(CreateInviteRequest::response);
    logged.map_err(|error| Error::Data(format!("cannot log the first admin's invite: {error}")))?;
    let root_sha256 = core.link.identity().root_sha256().as_bytes().to_vec();
    let code = InviteCode { addresses: vec![core.address.clone()], root_sha256, secret };
    folder.write(ADMIN_INVITE, &code.to_string())?;
    tracing::info!(file = %path.display(), "the first admin joins with this invite");
    Ok(())
}

/// Removes the invite once it has been used.
pub async fn withdraw_admin_invite(core: &Core, folder: &Folder) {
    let mut changes = core.replica.principal_changes();
    while !core.replica.read().is_founded() && changes.changed().await.is_ok() {}
    if let Err(error) = folder.remove(ADMIN_INVITE) {
        tracing::warn!(%error, "cannot remove the used invite");
    }
}
