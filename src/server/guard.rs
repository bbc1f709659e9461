//! Who may ask: on loopback only those who call the server by a local name. Where there is a token
//! only those who have it, and otherwise only the server's own user.

use std::fs;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::Path;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use sha2::{Digest, Sha256};
use sipql::text::printable;
use sipql::{Error, ErrorKind};
use subtle::ConstantTimeEq;

use super::peer;
use super::problem::Problem;

const OTHER_USERS_HINT: &str =
    "give --token-file FILE, or --any-user to let every user of this machine query";

/// The user of this machine who made a connection, if that is known.
#[derive(Clone, Copy)]
pub struct Caller(Option<u32>);

pub struct Guard {
    is_loopback: bool,
    /// Digests are compared, so that the time taken does not tell even the token's length.
    token_digest: Option<[u8; 32]>,
    /// With no token, the one who may ask besides root.
    only_user: Option<u32>,
}

impl Guard {
    /// The first of `addresses` is that of HTTP.
    pub fn new(
        addresses: &[SocketAddr],
        token: Option<&str>,
        any_user: bool,
    ) -> Result<Self, String> {
        if let Some(address) = addresses.iter().find(|address| !is_loopback(address.ip()))
            && token.is_none()
        {
            return Err(format!(
                "{address} is not a loopback address, so it needs a token\n\
                 hint: put a long random one in a file, and give --token-file FILE"
            ));
        }
        let is_loopback = is_loopback(addresses[0].ip());
        let only_user = (token.is_none() && !any_user).then(own_user).transpose()?;
        let token_digest = token.map(|token| Sha256::digest(token).into());
        Ok(Self { is_loopback, token_digest, only_user })
    }

    pub fn caller(&self, connection: &tokio::net::TcpStream) -> Caller {
        let owner =
            |_| peer::owner(connection.peer_addr().ok()?, connection.local_addr().ok()?).ok();
        Caller(self.only_user.and_then(owner))
    }

    /// Another user could otherwise read, through the server, files that only this one may.
    pub fn check_user(&self, Caller(user): Caller) -> Result<(), Problem> {
        let Some(own) = self.only_user else { return Ok(()) };
        match user {
            Some(user) if user == own || user == peer::ROOT => Ok(()),
            _ => {
                let message = "this server answers only the user who started it";
                let hint = format!("when it starts, {OTHER_USERS_HINT}");
                Err(Error::new(ErrorKind::Denied, message).with_hint(hint).into())
            }
        }
    }

    /// Stops DNS rebinding: a web page can have its own name resolve to 127.0.0.1, but then that
    /// name is the Host.
    pub fn check_host(&self, request: &Request) -> Result<(), Problem> {
        let hosts = Vec::from_iter(request.headers().get_all(HOST));
        let is_host_local = matches!(hosts[..], [host] if is_local_name(host.as_bytes()));
        // A request may name a host in its URI too.
        let authority = request.uri().authority();
        let is_uri_local = authority.is_none_or(|named| is_local_name(named.as_str().as_bytes()));
        if !self.is_loopback || is_host_local && is_uri_local {
            return Ok(());
        }
        let message = "the Host header must be localhost or a loopback address";
        Err(Error::new(ErrorKind::Denied, message).into())
    }

    pub fn check_token(&self, request: &Request) -> Result<(), Problem> {
        let Some(expected) = &self.token_digest else { return Ok(()) };
        let credentials =
            request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let message = match credentials.and_then(|text| text.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                if Sha256::digest(token.trim())[..].ct_eq(expected).into() {
                    return Ok(());
                }
                "the token is wrong"
            }
            _ => "this server needs a token",
        };
        Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
            .with_hint("send the header `Authorization: Bearer TOKEN`"))
    }
}

/// It is asked of a socket, which also shows that the system will tell of the clients'.
fn own_user() -> Result<u32, String> {
    let of_a_socket = || {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        peer::owner(listener.local_addr()?, SocketAddr::from(([0; 4], 0)))
    };
    of_a_socket().map_err(|_| {
        format!("this system does not tell which user a client is\nhint: {OTHER_USERS_HINT}")
    })
}

pub fn read_token(path: &Path) -> Result<String, String> {
    let refused = |cause: &str| printable(&format!("{}: {cause}", path.display()));
    let text = fs::read_to_string(path).map_err(|cause| refused(&cause.to_string()))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(refused("the token file is empty")),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.to_owned()),
        _ => Err(refused("a token is one line of printable ASCII, with no spaces")),
    }
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// Any port will do, since a tunnel may have another.
fn is_local_name(host: &[u8]) -> bool {
    let Ok(authority) = Authority::try_from(host) else { return false };
    let name = authority.host();
    let is_local = name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback);
    let has_user = host.contains(&b'@');
    is_local && !has_user
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn with_no_token_only_its_own_user_and_root_may_ask() {
        let address = SocketAddr::from(([127, 0, 0, 1], 0));
        let admits = |guard: &Guard, user| guard.check_user(Caller(user)).is_ok();
        let own = own_user().unwrap();
        let guard = Guard::new(&[address], None, false).unwrap();
        assert!(admits(&guard, Some(own)) && admits(&guard, Some(peer::ROOT)));
        assert!(!admits(&guard, Some(own + 1)) && !admits(&guard, None));
        assert!(admits(&Guard::new(&[address], None, true).unwrap(), Some(own + 1)));
    }

    #[test]
    fn a_socket_that_was_closed_is_nobodys() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = std::net::TcpStream::connect(server).unwrap();
        let (_accepted, from) = listener.accept().unwrap();
        assert_eq!(peer::owner(from, server).unwrap(), own_user().unwrap());
        drop(client);
        assert!(peer::owner(from, server).is_err());
    }
}
