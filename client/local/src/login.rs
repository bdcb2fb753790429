//! The name under which this user enrols.

use std::env;

use swarm_api::Result;
use swarm_api::names::check_name;
use swarm_api::v1::{ErrorCode, InviteCode};
use swarm_sdk::{Home, Options, Profile, enroll_with};
use tokio::process::Command;

/// Enrols as `name`. Without one it enrols under the login name, or as `login@host` if that is
/// taken, as it is on a person's second machine.
pub async fn join(
    home: &Home,
    invite: &InviteCode,
    name: Option<&str>,
    options: Options,
) -> Result<Profile> {
    if let Some(name) = name {
        return enroll_with(home, invite, name, options).await;
    }
    let login = login_name().await;
    match enroll_with(home, invite, &login, options.clone()).await {
        Err(error) if error.code() == ErrorCode::AlreadyExists => {
            let host = gethostname::gethostname();
            let name = as_name(&format!("{login}@{}", host.to_string_lossy())).ok_or(error)?;
            enroll_with(home, invite, &name, options).await
        }
        outcome => outcome,
    }
}

async fn login_name() -> String {
    let named = ["USER", "LOGNAME"].into_iter().find_map(|name| as_name(&env::var(name).ok()?));
    if let Some(name) = named {
        return name;
    }
    let said = Command::new("id").arg("-un").output().await.map(|output| output.stdout);
    as_name(&String::from_utf8_lossy(&said.unwrap_or_default())).unwrap_or_else(|| "user".into())
}

fn as_name(text: &str) -> Option<String> {
    let name = text.trim().replace(|c: char| !c.is_alphanumeric() && !"_.@".contains(c), "-");
    check_name("name", &name).is_ok().then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_login_gives_a_valid_name_or_none() {
        assert_eq!(as_name("CORP\\ann lee\n").as_deref(), Some("CORP-ann-lee"));
        assert_eq!([as_name(""), as_name("_www"), as_name("swarm")], [None, None, None]);
    }
}
