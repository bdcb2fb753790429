//! Checked `host:port` addresses.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use rustls::pki_types::DnsName;

/// A DNS name or an IP address, with a port. Port 0 asks a listener to pick a free one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    /// In canonical form, so that two spellings of one address compare equal.
    host: String,
    port: u16,
}

/// Text that is not an [`Address`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{text:?} is not an address: {cause}; write HOST:PORT, like example.com:7700 or [::1]:7700"
)]
pub struct AddressError {
    text: String,
    cause: &'static str,
}

impl Address {
    /// The name in lower case, or the IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The same host at another port.
    pub fn with_port(&self, port: u16) -> Self {
        Self { host: self.host.clone(), port }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        parse(text).map_err(|cause| AddressError { text: text.to_owned(), cause })
    }
}

fn parse(text: &str) -> Result<Address, &'static str> {
    if text.contains('/') {
        return Err("it takes no scheme or path");
    }
    let (host, port) =
        text.rsplit_once(':').filter(|_| !text.ends_with(']')).ok_or("the port is missing")?;
    let port = match port.parse() {
        Ok(number) if !port.starts_with('+') => number,
        _ => return Err("the port is not a number from 0 to 65535"),
    };
    Ok(Address { host: parse_host(host)?, port })
}

fn parse_host(host: &str) -> Result<String, &'static str> {
    if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let ip: Ipv6Addr = inner.parse().map_err(|_| "the brackets hold no IPv6 address")?;
        Ok(ip.to_string())
    } else if host.is_empty() {
        Err("the host is missing")
    } else if host.contains(':') {
        Err("an IPv6 address needs brackets")
    } else if host.parse::<IpAddr>().is_ok() || DnsName::try_from(host).is_ok() {
        Ok(host.to_ascii_lowercase())
    } else {
        Err("the host is neither a DNS name nor an IP address")
    }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        Self { host: socket.ip().to_string(), port: socket.port() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
