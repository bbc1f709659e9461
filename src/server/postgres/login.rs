//! The start of a connection: any TLS, the password by SCRAM, and the key that cancels its queries.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramAuth, gen_salted_password, random_nonce,
};
use pgwire::api::auth::sasl::{SASLState, SCRAM_SHA_256_METHOD, SCRAM_SHA_256_PLUS_METHOD};
use pgwire::api::auth::{AuthSource, LoginInfo, Password};
use pgwire::api::{ClientInfo, DefaultClient};
use pgwire::error::PgWireResult;
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, SecretKey, Startup,
};
use pgwire::messages::{
    PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend, ProtocolVersion,
};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::server::negotiate_tls;
use sha2::{Digest, Sha256};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::fault::{Fault, INVALID_AUTHORIZATION, INVALID_PASSWORD, PROTOCOL_VIOLATION, SUCCESS};
use super::settings::Settings;
use super::wire::Wire;
use super::{PROTOCOL, Postgres};
use crate::server::Server;
use crate::server::listener::Client;
use crate::server::log::OK;
use crate::server::tls::Tls;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CancelKey {
    process_id: i32,
    secret: i32,
}

type Cancellable = Arc<Mutex<HashMap<CancelKey, watch::Sender<()>>>>;

pub struct Door {
    tls: Option<TlsAcceptor>,
    /// `None` if there is no token.
    scram: Option<ScramAuth>,
    cancellable: Cancellable,
    next_process_id: AtomicI32,
}

/// A client that has been let in.
pub struct Login {
    pub wire: Wire,
    pub settings: Settings,
    pub ticket: Ticket,
}

/// Keeps the connection's cancel key valid.
pub struct Ticket {
    key: CancelKey,
    cancellable: Cancellable,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.cancellable.lock().remove(&self.key);
    }
}

/// The token, which is every user's password.
struct SaltedToken {
    salt: Vec<u8>,
    salted: Vec<u8>,
}

impl std::fmt::Debug for SaltedToken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SaltedToken").finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
impl AuthSource for SaltedToken {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<Password> {
        Ok(Password::new(Some(self.salt.clone()), self.salted.clone()))
    }
}

impl Door {
    pub fn new(token: Option<&str>, tls: Option<&Tls>) -> Self {
        let scram = token.map(|token| {
            let salt = random_nonce().into_bytes();
            let salted = gen_salted_password(token, &salt, SCRAM_ITERATIONS);
            let mut scram = ScramAuth::new(Arc::new(SaltedToken { salt, salted }));
            // Some kinds of certificate have no hash to bind a login to. SCRAM then goes without.
            tls.into_iter().for_each(|tls| _ = scram.configure_certificate(&tls.chain_pem));
            scram
        });
        let tls = tls.map(|tls| tls.acceptor("postgresql"));
        Self { tls, scram, cancellable: Arc::default(), next_process_id: AtomicI32::new(1) }
    }

    fn issue_ticket(&self, wire: &mut Wire) -> Ticket {
        let random = Sha256::digest(random_nonce());
        let key = CancelKey {
            process_id: self.next_process_id.fetch_add(1, Ordering::Relaxed),
            secret: i32::from_le_bytes([random[0], random[1], random[2], random[3]]),
        };
        let (canceller, cancels) = watch::channel(());
        wire.cancels = Some(cancels);
        self.cancellable.lock().insert(key, canceller);
        Ticket { key, cancellable: self.cancellable.clone() }
    }

    fn cancel(&self, process_id: i32, secret: &SecretKey) {
        let Some(secret) = secret.as_i32() else { return };
        if let Some(canceller) = self.cancellable.lock().get(&CancelKey { process_id, secret }) {
            canceller.send_replace(());
        }
    }

    async fn check_password(
        &self,
        wire: &mut Wire,
        client: &Client,
        is_secure: bool,
    ) -> Result<(), Fault> {
        let Some(scram) = &self.scram else { return Ok(()) };
        let bound =
            (is_secure && scram.supports_channel_binding()).then_some(SCRAM_SHA_256_PLUS_METHOD);
        let methods = bound.into_iter().chain([SCRAM_SHA_256_METHOD]).map(str::to_owned).collect();
        wire.send(Backend::Authentication(Authentication::SASL(methods))).await?;
        let peer = DefaultClient::<()>::new(client.address, is_secure);
        let mut state = SASLState::ScramClientFirstReceived;
        while !matches!(state, SASLState::Finished) {
            wire.flush().await?;
            let Frontend::PasswordMessageFamily(message) = wire.receive().await? else {
                return Err(Fault::new(PROTOCOL_VIOLATION, "a password was expected"));
            };
            let step = scram.process_scram_message(&peer, message, &state).await;
            let (reply, next_state, _) = step.map_err(|_| wrong_password())?;
            wire.send(Backend::Authentication(reply)).await?;
            state = next_state;
        }
        Ok(())
    }
}

fn wrong_password() -> Fault {
    let mut fault = Fault::new(INVALID_PASSWORD, "password authentication failed");
    fault.kind = "unauthorized";
    fault.with_hint("the password is the server's token")
}

/// `None` if the connection has ended, as that of a cancel does at once.
pub async fn admit(
    stream: TcpStream,
    client: &Client,
    postgres: &Postgres,
    server: &Server,
) -> Option<Login> {
    let door = &postgres.door;
    let negotiated = negotiate_tls::<()>(stream, door.tls.clone()).await.ok()??;
    let is_secure = negotiated.is_secure();
    let mut wire = Wire::new(negotiated, postgres.most_message_bytes, client.write_timeout);
    let startup = match wire.receive().await {
        Ok(Frontend::Startup(startup)) => startup,
        Ok(Frontend::CancelRequest(request)) => {
            door.cancel(request.pid, &request.secret_key);
            return None;
        }
        Ok(_) => return None,
        Err(fault) => {
            wire.end_with(fault).await;
            return None;
        }
    };

    let entry = server.log.begin(client.address.ip(), PROTOCOL, "login");
    let greeting = async {
        if door.tls.is_some() && !is_secure {
            return Err(Fault::new(INVALID_AUTHORIZATION, "this server speaks only TLS")
                .with_hint("connect with sslmode=require"));
        }
        let refused = |problem| Fault::from(problem).with_code(INVALID_AUTHORIZATION);
        server.guard.check_user(client.caller).map_err(refused)?;
        let options = agree_on_version(&mut wire, startup).await?;
        door.check_password(&mut wire, client, is_secure).await?;
        let ticket = door.issue_ticket(&mut wire);
        let CancelKey { process_id, secret } = ticket.key;
        let settings = Settings::at_login(&options, process_id, &postgres.catalog)?;
        wire.send(Backend::Authentication(Authentication::Ok)).await?;
        wire.send(Backend::BackendKeyData(BackendKeyData::new(process_id, SecretKey::I32(secret))))
            .await?;
        Ok((settings, ticket))
    };
    match greeting.await {
        Ok((settings, ticket)) => {
            entry.set_status(SUCCESS);
            entry.set_outcome(OK);
            Some(Login { wire, settings, ticket })
        }
        Err(fault) => {
            entry.set_status(fault.code);
            entry.set_outcome(fault.kind);
            wire.end_with(fault).await;
            None
        }
    }
}

/// Tells a client that asks for more than version 3.0 to do without. Gives its other options.
async fn agree_on_version(
    wire: &mut Wire,
    startup: Startup,
) -> Result<BTreeMap<String, String>, Fault> {
    if startup.protocol_number_major != 3 {
        return Err(Fault::unsupported("a protocol other than version 3"));
    }
    let mut options = startup.parameters;
    let extensions = options.extract_if(.., |name, _| name.starts_with("_pq_."));
    let extensions = Vec::from_iter(extensions.map(|(name, _)| name));
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        let reply = NegotiateProtocolVersion::new(ProtocolVersion::PROTOCOL3_0.into(), extensions);
        wire.send(Backend::NegotiateProtocolVersion(reply)).await?;
    }
    Ok(options)
}
