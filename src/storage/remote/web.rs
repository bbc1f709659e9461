//! A file on a web server.
//!
//! It is read in ranges if the server gives them, tells its length, and has an ETag or a time to
//! tie them to. Otherwise it is downloaded whole. The headers of a secret go only to the server
//! that the user named, wherever that redirects.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request, Response, StatusCode};
use sha2::{Digest, Sha256};
use url::{Host, Url};

use super::failure::{Attempt, Cause, Failure};
use super::file::{Origin, RemoteFile, version_of};
use super::network::check_reach;
use super::secrets::Secret;
use super::transport::Transport;
use crate::redaction::REDACTED;
use crate::storage::disk::scratch;
use crate::storage::{Object, Reach};

const MOST_REDIRECTS: usize = 10;

/// Servers make an ETag of a file's time in seconds, so it may not show a change as recent as this.
const CLOCK_RESOLUTION: Duration = Duration::from_secs(2);

const UPLOAD_BLOCK_BYTES: usize = 1 << 18;

/// A URL with what it takes to ask for it.
#[derive(Clone)]
pub(super) struct WebAddress {
    url: Url,
    secret_headers: HeaderMap,
    transport: Transport,
    reach: Arc<Reach>,
}

/// What tells one version of a file from another.
#[derive(PartialEq)]
struct Validators {
    e_tag: Option<HeaderValue>,
    modified: Option<HeaderValue>,
    length: u64,
}

pub(super) struct WebFile {
    address: WebAddress,
    /// Where its redirects led.
    target: WebAddress,
    validators: Validators,
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn time_of(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    Some(chrono::DateTime::parse_from_rfc2822(text_of(headers, name)?).ok()?.into())
}

/// Where a partial response starts, and the validators of the whole file.
fn part_of(response: &Response) -> Option<(u64, Validators)> {
    let headers = response.headers();
    let range = text_of(headers, header::CONTENT_RANGE)?.strip_prefix("bytes ")?;
    let validators = Validators {
        e_tag: headers.get(header::ETAG).cloned(),
        modified: headers.get(header::LAST_MODIFIED).cloned(),
        length: range.split_once('/')?.1.parse().ok()?,
    };
    let start = range.split_once('-')?.0.parse().ok()?;
    (response.status() == StatusCode::PARTIAL_CONTENT).then_some((start, validators))
}

fn range_header(range: Range<u64>) -> Attempt<HeaderMap> {
    let value = format!("bytes={}-{}", range.start, range.end - 1);
    Ok(HeaderMap::from_iter([(header::RANGE, value.try_into().map_err(Failure::other)?)]))
}

/// Whether a cloud may hand out its machine's credentials there.
fn is_metadata_address(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_link_local(),
        Some(Host::Ipv6(address)) => {
            address.segments().starts_with(&[0xfd00, 0xec2])
                || address.to_ipv4_mapped().is_some_and(|address| address.is_link_local())
        }
        Some(Host::Domain(name)) => {
            matches!(name.trim_end_matches('.'), "metadata" | "metadata.google.internal")
        }
        None => false,
    }
}

impl WebAddress {
    pub fn new(
        url: &str,
        secret: Option<&Secret>,
        transport: Transport,
        reach: Arc<Reach>,
    ) -> Attempt<Self> {
        if url.contains(&format!("={REDACTED}")) || url.contains(&format!("//{REDACTED}@")) {
            let cause = "its signature was left out of the saved plan: make the URL a parameter";
            return Err(Failure::other(cause));
        }
        let mut url = Url::parse(url).map_err(Failure::other)?;
        let mut secret_headers = secret.map(|secret| secret.headers.clone()).unwrap_or_default();
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
            let value = format!("Basic {login}").try_into().map_err(Failure::other)?;
            secret_headers.insert(header::AUTHORIZATION, value);
            _ = url.set_username("").and(url.set_password(None));
        }
        Ok(Self { url, secret_headers, transport, reach })
    }

    fn request(&self, method: Method, headers: &HeaderMap) -> Request {
        let mut request = Request::new(method, self.url.clone());
        request.headers_mut().extend(self.secret_headers.clone());
        request.headers_mut().extend(headers.clone());
        request
    }

    /// One try, whatever its status. It also gives the address that answered.
    async fn get(&self, headers: &HeaderMap) -> Attempt<(Self, Response)> {
        let mut address = self.clone();
        for _ in 0..=MOST_REDIRECTS {
            let response = self.transport.send(address.request(Method::GET, headers)).await?;
            let location = text_of(response.headers(), header::LOCATION);
            match location.filter(|_| response.status().is_redirection()) {
                Some(location) => address = address.redirected_to(location)?,
                None => return Ok((address, response)),
            }
        }
        Err(Failure::other(format_args!("it redirects more than {MOST_REDIRECTS} times")))
    }

    fn redirected_to(mut self, location: &str) -> Attempt<Self> {
        let url = self.url.join(location).map_err(Failure::other)?;
        let is_as_safe = url.scheme() == "https" || url.scheme() == self.url.scheme();
        if !is_as_safe || is_metadata_address(&url) {
            let origin = url.origin().ascii_serialization();
            return Err(Failure::other(format_args!("its redirect to {origin} is not followed")));
        }
        check_reach(&self.reach, url.as_str())?;
        if url.origin() != self.url.origin() {
            self.secret_headers.clear();
        }
        Ok(Self { url, ..self })
    }

    /// The file that is there now. A copy of it goes to `temp_dir`, if it needs one.
    pub async fn find(self, temp_dir: std::path::PathBuf) -> Attempt<RemoteFile> {
        self.transport.retrying(|| self.try_to_find(&temp_dir)).await
    }

    async fn try_to_find(&self, temp_dir: &std::path::Path) -> Attempt<RemoteFile> {
        // A URL may be signed for GET alone, so this is no HEAD.
        let (target, response) = self.get(&range_header(0..1)?).await?;
        let can_tie_ranges = |it: &Validators| it.e_tag.is_some() || it.modified.is_some();
        if let Some((_, validators)) = part_of(&response).filter(|(_, it)| can_tie_ranges(it)) {
            let headers = response.headers().clone();
            // With the body read, the connection serves the next request.
            self.transport.body_of(response).await?;
            return Ok(WebFile { address: self.clone(), target, validators }.described(&headers));
        }
        let whole = match response.status() {
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE => {
                self.get(&HeaderMap::new()).await?.1
            }
            _ => response,
        };
        self.download(self.transport.successful(whole).await?, temp_dir).await
    }

    /// Only its content can tell the version of such a file.
    async fn download(
        &self,
        mut response: Response,
        temp_dir: &std::path::Path,
    ) -> Attempt<RemoteFile> {
        let copy = scratch::create(temp_dir)?;
        let mut content = Sha256::new();
        while let Some(chunk) = self.transport.next_chunk(&mut response).await? {
            content.update(&chunk);
            scratch::append(&copy, &chunk)?;
        }
        let length = copy.metadata()?.len();
        let version = version_of(self.url.as_str(), &content.finalize(), length, None);
        Ok(RemoteFile { version, origin: Origin::Copy(copy) })
    }

    /// Sends all of `file` in one PUT.
    pub async fn put(self, file: Arc<File>) -> Attempt<()> {
        let length = file.metadata()?.len();
        let attempt = || {
            let headers = HeaderMap::from_iter([(header::CONTENT_LENGTH, length.into())]);
            let mut request = self.request(Method::PUT, &headers);
            let file = file.clone();
            let offsets = (0..length).step_by(UPLOAD_BLOCK_BYTES);
            let blocks = offsets.map(move |offset| file.read_range(offset, UPLOAD_BLOCK_BYTES));
            let body = reqwest::Body::wrap_stream(futures_util::stream::iter(blocks));
            *request.body_mut() = Some(body);
            async { self.transport.successful(self.transport.send(request).await?).await }
        };
        self.transport.retrying(attempt).await.map(drop)
    }
}

impl WebFile {
    fn described(self, headers: &HeaderMap) -> RemoteFile {
        let modified = time_of(headers, header::LAST_MODIFIED);
        let e_tag = self.validators.e_tag.as_ref().map_or(&[][..], HeaderValue::as_bytes);
        let mut version =
            version_of(self.address.url.as_str(), e_tag, self.validators.length, modified);
        let now = time_of(headers, header::DATE).unwrap_or_else(SystemTime::now);
        if modified.is_some_and(|modified| modified + CLOCK_RESOLUTION >= now) {
            version.changed = Some(SystemTime::now());
        }
        RemoteFile { version, origin: Origin::Web(self.into()) }
    }

    pub async fn get(&self, range: Range<u64>) -> Attempt<Bytes> {
        self.address.transport.retrying(|| self.try_to_get(range.clone())).await
    }

    async fn try_to_get(&self, range: Range<u64>) -> Attempt<Bytes> {
        let transport = self.address.transport;
        let mut headers = range_header(range.clone())?;
        // No weak ETag ever matches, so that one is only compared.
        let strong = self.validators.e_tag.clone().filter(|tag| !tag.as_bytes().starts_with(b"W/"));
        headers.extend(strong.map(|tag| (header::IF_MATCH, tag)));
        let (_, mut response) = self.target.get(&headers).await?;
        // A redirect often leads to a signed URL, which expires.
        if response.status().is_client_error() && self.target.url != self.address.url {
            (_, response) = self.address.get(&headers).await?;
        }
        let response = transport.successful(response).await?;
        match part_of(&response) {
            Some((start, validators)) if start == range.start && validators == self.validators => {}
            Some(_) => return Err(Failure::changed()),
            None => return Err(Failure::other("the server has stopped giving parts of the file")),
        }
        let bytes = transport.body_of(response).await?;
        match bytes.len() as u64 == range.end - range.start {
            true => Ok(bytes),
            false => Err(Failure::new(Cause::Transient, "the server sent another range")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_redirect_leads_to_a_metadata_address_or_out_of_tls() {
        let transport = Transport { patience: Duration::ZERO, retries: 0 };
        let from = |url| WebAddress::new(url, None, transport, Reach::everywhere().into()).unwrap();
        for location in ["//169.254.169.254/", "//2852039166/", "//[fd00:ec2::254]/", "file:///a"] {
            assert!(from("http://host/a").redirected_to(location).is_err(), "{location}");
        }
        assert!(from("https://host/a").redirected_to("http://host/a").is_err());
        assert!(from("http://host/a").redirected_to("https://other/b").is_ok());
    }
}
