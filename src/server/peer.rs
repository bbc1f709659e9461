//! Which user of this machine is at the other end of a connection.
//!
//! Linux tells that of any socket, through the interface of sock_diag(7). Other systems do not.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr};

use socket2::{Domain, Protocol, Socket, Type};

const AF_NETLINK: i32 = 16;
const NETLINK_SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const IPPROTO_TCP: u8 = 6;

/// A `nlmsghdr` and an `inet_diag_req_v2`.
const REQUEST_BYTES: u32 = 72;

/// Places in the answer, which is a `nlmsghdr` and an `inet_diag_msg`.
const KIND_AT: usize = 4;
const USER_AT: usize = 80;
const INODE_AT: usize = 84;

pub(super) const ROOT: u32 = 0;

/// The user who has the TCP socket with these two ends. A listening one has no `remote` port.
pub(super) fn owner(local: SocketAddr, remote: SocketAddr) -> io::Result<u32> {
    if !cfg!(target_os = "linux") {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let protocol = Protocol::from(NETLINK_SOCK_DIAG);
    let mut kernel = Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, Some(protocol))?;
    kernel.send(&request(local, remote))?;
    let mut answer = [0; 512];
    let length = kernel.read(&mut answer)?;
    let number_at = |at: usize| u32::from_ne_bytes(std::array::from_fn(|byte| answer[at + byte]));
    let is_found = length > INODE_AT && answer[KIND_AT..][..2] == SOCK_DIAG_BY_FAMILY.to_ne_bytes();
    // A socket that its process has closed has no inode, and would pass for root's.
    if !is_found || number_at(INODE_AT) == 0 {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(number_at(USER_AT))
}

fn request(local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let family = if local.ip().to_canonical().is_ipv4() { AF_INET } else { AF_INET6 };
    let sequence_and_sender = [0; 8];
    let any_state = [0xff; 4];
    let any_interface = [0; 4];
    let no_cookie = [0xff; 8];
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_sender,
        &[family, IPPROTO_TCP, 0, 0],
        &any_state,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &padded(local.ip()),
        &padded(remote.ip()),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address.to_canonical() {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}
