//! Opening a presence under a name that no live process has.

use swarm_api::v1::{ErrorCode, OpenPresenceRequest};
use swarm_sdk::{Presence, Seat};

use crate::{Error, Project, Result};

/// How many numbered names are tried.
const MAX_NAMESAKES: u32 = 1000;

impl Project {
    /// Opens this agent's presence, taking over at once from a dead predecessor on this machine.
    pub(crate) async fn sit(&self, request: &OpenPresenceRequest) -> Result<Presence> {
        let seat = Seat::take(&self.home, &self.client.scope().project, self.agent())?;
        Ok(self.client.open_presence(seat, request.clone()).await?)
    }

    /// Sits as `stem`, or else as `stem-2`, `stem-3` and so on. Taking the first free one is what
    /// gives a restarted process its old name back.
    pub(crate) async fn sit_numbered(
        &self,
        stem: &str,
        request: &OpenPresenceRequest,
    ) -> Result<(Self, Presence)> {
        let project = &self.client.scope().project;
        for number in 1..=MAX_NAMESAKES {
            let name = if number == 1 { stem.into() } else { format!("{stem}-{number}") };
            let seat = Seat::take(&self.home, project, &name)?;
            if !seat.is_held() {
                continue;
            }
            let client = self.client.scoped(project, name);
            match client.open_presence(seat, request.clone()).await {
                Err(error) if error.code() == ErrorCode::Conflict => {}
                // The name is another principal's.
                Err(error)
                    if error.code() == ErrorCode::PermissionDenied
                        && error.field == "scope.agent" => {}
                opened => return Ok((self.with_client(client), opened?)),
            }
        }
        let cause = format!("{MAX_NAMESAKES} agents named after {stem} are present already");
        Err(Error::refused(cause, "choose a name with --agent"))
    }
}

/// The start of `text`, made fit to be part of an agent's name.
pub(crate) fn name_part(text: &str, max_bytes: usize) -> String {
    let text = text.replace(|c: char| !c.is_alphanumeric() && !"-_.@".contains(c), "-");
    text[..text.floor_char_boundary(max_bytes)].to_owned()
}
