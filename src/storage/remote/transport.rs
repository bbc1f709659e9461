//! Sends requests, with bounds on their time and their retries.
//!
//! `object_store` signs and parses those for buckets, and hands them to this transport. So it tries
//! nothing again by itself, and follows no redirect with a token in its headers.

use std::time::Duration;

use bytes::Bytes;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use reqwest::header::{CONTENT_LENGTH, RANGE};
use reqwest::{Client, Request, Response, StatusCode, redirect};
use tokio::time::timeout;

use super::failure::{Attempt, Cause, Failure};
use super::tasks::shared;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// The pause before a retry doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// A try at a server that is not there takes a whole timeout, so it gets only so many.
const MOST_UNANSWERED_TRIES: usize = 2;

/// An upload is given a second more for so many bytes.
const SLOWEST_UPLOAD: u64 = 16 << 10;

/// No range, and no page of a listing, is this long.
const LONGEST_BODY: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Transport {
    /// For how long a server may send nothing.
    pub patience: Duration,
    pub retries: usize,
}

fn new_client(has_tls: bool) -> Attempt<Client> {
    let builder = Client::builder()
        .user_agent(concat!("sipql/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none())
        // HTTP/2 would squeeze all the ranges through one connection.
        .http1_only();
    Ok(if has_tls { builder } else { builder.tls_certs_only([]) }.build()?)
}

impl Transport {
    /// Calls `attempt` until it succeeds, fails for good, or has had all its tries.
    pub async fn retrying<T, F>(self, attempt: impl Fn() -> F) -> Attempt<T>
    where
        F: Future<Output = Attempt<T>>,
    {
        let _permit = shared()?.permits.acquire().await;
        let mut pause = FIRST_PAUSE;
        let mut tries = 0;
        let mut unanswered_tries = 0;
        loop {
            let failure = match attempt().await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            match failure.cause {
                Cause::Transient => {}
                Cause::Unreachable => unanswered_tries += 1,
                _ => return Err(failure),
            }
            tries += 1;
            if tries > self.retries || unanswered_tries == MOST_UNANSWERED_TRIES {
                return Err(failure.after_tries(tries));
            }
            // Requests that failed together do not come back together.
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// One try, up to the head of the response, whatever its status.
    pub async fn send(self, request: Request) -> Attempt<Response> {
        let shared = shared()?;
        let has_tls = request.url().scheme() == "https";
        let client = if has_tls { &shared.tls_client } else { &shared.plain_client };
        let client = client.get_or_init(|| new_client(has_tls)).clone()?;
        let length = request.headers().get(CONTENT_LENGTH);
        let length = length.and_then(|it| it.to_str().ok()?.parse::<u64>().ok()).unwrap_or(0);
        let limit = self.patience + Duration::from_secs(length / SLOWEST_UPLOAD);
        Ok(timeout(limit, client.execute(request)).await.map_err(|_| self.silence())??)
    }

    fn silence(self) -> Failure {
        let message = format!("the server sent nothing for {:?} (http_timeout)", self.patience);
        Failure::new(Cause::Unreachable, message)
    }

    pub async fn successful(self, response: Response) -> Attempt<Response> {
        if response.status().is_success() {
            return Ok(response);
        }
        let failure = timeout(self.patience, Failure::of_response(response)).await;
        Err(failure.unwrap_or_else(|_| self.silence()))
    }

    pub async fn next_chunk(self, response: &mut Response) -> Attempt<Option<Bytes>> {
        Ok(timeout(self.patience, response.chunk()).await.map_err(|_| self.silence())??)
    }

    pub async fn body_of(self, mut response: Response) -> Attempt<Bytes> {
        let length = response.content_length().unwrap_or(0).min(LONGEST_BODY as u64);
        let mut body = Vec::with_capacity(length as usize);
        while let Some(chunk) = self.next_chunk(&mut response).await? {
            if body.len() + chunk.len() > LONGEST_BODY {
                return Err(Failure::other("the server sent far more than was asked for"));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.into())
    }

    /// One try at a request of `object_store`. The body is read too, so that a connection which
    /// breaks in the middle of it is tried again.
    async fn exchange(self, request: HttpRequest) -> Attempt<HttpResponse> {
        let is_for_a_range = request.headers().contains_key(RANGE);
        let body = |body: object_store::client::HttpRequestBody| match body.as_bytes() {
            Some(bytes) => reqwest::Body::from(bytes.clone()),
            None => reqwest::Body::wrap(body),
        };
        let response = self.send(request.map(body).try_into()?).await?;
        let response = self.successful(response).await?;
        let status = response.status();
        if is_for_a_range && status != StatusCode::PARTIAL_CONTENT {
            return Err(Failure::other("the store does not give a part of an object"));
        }
        let headers = response.headers().clone();
        let mut whole = HttpResponse::new(self.body_of(response).await?.into());
        *whole.status_mut() = status;
        *whole.headers_mut() = headers;
        Ok(whole)
    }
}

#[async_trait::async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = self.retrying(|| self.exchange(request.clone())).await;
        // The library does not retry an error of this kind.
        response.map_err(|failure| HttpError::new(HttpErrorKind::Unknown, failure))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(*self))
    }
}
