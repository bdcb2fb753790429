//! Bringing mail to an agent's notice. Nothing here marks it read.

use swarm_api::limits::{DEFAULT_INBOX_PAGE, MAX_PAGE};
use swarm_sdk::v1::{Importance, ListInboxRequest, MessageHeader};
use swarm_sdk::{Client, Result};

use crate::site::Site;
use crate::{Answer, one_line};

/// The most pages of unread mail that are searched for news.
const MAX_PAGES: usize = 10;

/// Shows the unread mail that has not been shown before.
pub(crate) async fn announce(site: &Site, client: &Client) -> Result<Answer> {
    let mut mail = unread(client, false).await?;
    let shown = raise(site, client, "shown", &mail)?;
    mail.retain(|header| header.id > shown);
    if mail.is_empty() {
        return Ok(Answer::Silence);
    }
    Ok(Answer::Tell(format!("New Swarm mail for {}:\n{}", client.scope().agent, list(&mail))))
}

/// Keeps an agent with unread urgent mail from stopping. One that stops again regardless is let
/// go unless more has come, since it may have no way to read it.
pub(crate) async fn detain(site: &Site, client: &Client, was_detained: bool) -> Result<Answer> {
    let mail = unread(client, true).await?;
    let told = raise(site, client, "detained", &mail)?;
    if mail.iter().all(|header| was_detained && header.id <= told) {
        return Ok(Answer::Silence);
    }
    let agent = &client.scope().agent;
    Ok(Answer::Detain(format!("{agent} has urgent Swarm mail to read first:\n{}", list(&mail))))
}

fn raise(site: &Site, client: &Client, mark: &str, mail: &[MessageHeader]) -> Result<u64> {
    let Some(newest) = mail.iter().map(|header| header.id).max() else { return Ok(0) };
    // Another cluster numbers its messages afresh.
    let mark = format!("{mark} {}", site.profile()?.cluster_id);
    site.notes.raise(&mark, &client.scope().agent, newest)
}

/// Urgent mail first.
async fn unread(client: &Client, urgent_only: bool) -> Result<Vec<MessageHeader>> {
    let (mut mail, mut page_token) = (Vec::new(), String::new());
    for _ in 0..MAX_PAGES {
        let limit = MAX_PAGE as u32;
        let request =
            ListInboxRequest { scope: None, unread_only: true, urgent_only, limit, page_token };
        let page = client.call(request).await?;
        mail.extend(page.entries.into_iter().filter_map(|entry| entry.header));
        page_token = page.next_page_token;
        if page_token.is_empty() {
            break;
        }
    }
    Ok(mail)
}

fn list(mail: &[MessageHeader]) -> String {
    let line = |header: &MessageHeader| {
        let urgent = if header.importance() == Importance::Urgent { ", URGENT" } else { "" };
        let ack = if header.ack_required { ", needs an ack" } else { "" };
        let subject = one_line(&header.subject);
        format!("- message {} from {}{urgent}{ack}: {subject}", header.id, header.from)
    };
    let mut lines: Vec<_> = mail.iter().take(DEFAULT_INBOX_PAGE).map(line).collect();
    if mail.len() > lines.len() {
        lines.push(format!("- and {} more; see swarmmail_inbox", mail.len() - lines.len()));
    }
    lines.push("Read each with swarmmail_read_message.".into());
    lines.join("\n")
}
