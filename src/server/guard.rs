//! Who may ask: on loopback only those who call the server by a local name, and where there is a
//! token only those who have it.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use sha2::{Digest, Sha256};
use sipql::text::printable;
use sipql::{Error, ErrorKind};
use subtle::ConstantTimeEq;

use super::problem::Problem;

pub struct Guard {
    is_loopback: bool,
    /// Digests are compared, so that the time taken does not tell even the token's length.
    token_digest: Option<[u8; 32]>,
}

impl Guard {
    pub fn new(address: SocketAddr, token_file: Option<&Path>) -> Result<Self, String> {
        let is_loopback = is_loopback(address.ip());
        if !is_loopback && token_file.is_none() {
            return Err(format!(
                "{address} is not a loopback address, so it needs a token\n\
                 hint: put a long random one in a file, and give --token-file FILE"
            ));
        }
        let read = |path: &Path| {
            read_token(path).map_err(|cause| printable(&format!("{}: {cause}", path.display())))
        };
        let token = token_file.map(read).transpose()?;
        Ok(Self { is_loopback, token_digest: token.map(|token| Sha256::digest(token).into()) })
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

fn read_token(path: &Path) -> Result<String, String> {
    let text = fs::read_to_string(path).map_err(|cause| cause.to_string())?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("the token file is empty".to_owned()),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.to_owned()),
        _ => Err("a token is one line of printable ASCII, with no spaces".to_owned()),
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
