//! The parts of a URL, and whether it is under a prefix that a policy allows.

use percent_encoding::percent_decode_str;
use url::Url;

use super::failure::{Attempt, Failure};
use crate::redaction::holds_secret;
use crate::storage::url::split_scheme;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Service {
    Web,
    S3,
    Google,
    Azure,
}

impl Service {
    pub fn of(url: &str) -> Attempt<Self> {
        let scheme = split_scheme(url).map_or("", |(scheme, _)| scheme).to_ascii_lowercase();
        match scheme.as_str() {
            "http" | "https" => Ok(Self::Web),
            "s3" | "s3a" | "s3n" | "r2" => Ok(Self::S3),
            "gs" | "gcs" => Ok(Self::Google),
            "az" | "azure" | "abfs" | "abfss" => Ok(Self::Azure),
            _ => Err(Failure::other("a URL starts with https://, http://, s3://, gs:// or az://")),
        }
    }
}

/// A place in a bucket, which Azure calls a container.
pub(super) struct BucketPath<'a> {
    pub service: Service,
    /// The URL up to the key, such as `s3://logs`.
    pub root: &'a str,
    pub bucket: &'a str,
    /// That of Azure, if the URL names it.
    pub account: Option<&'a str>,
    /// It has no slash at either end.
    pub key: &'a str,
}

impl<'a> BucketPath<'a> {
    pub fn parse(url: &'a str) -> Attempt<Self> {
        if holds_secret(url) {
            return Err(Failure::other("credentials go in CREATE SECRET, and not in the URL"));
        }
        let service = Service::of(url)?;
        let first_and_rest = |path: &'a str| path.split_once('/').unwrap_or((path, ""));
        let (host, key) = first_and_rest(split_scheme(url).map_or("", |(_, rest)| rest));
        let account_of = |host: &'a str| host.split('.').next();
        let (account, (bucket, key)) = match host.split_once('@') {
            _ if service != Service::Azure => (None, (host, key)),
            // abfss://container@account.dfs.core.windows.net/key
            Some((container, host)) => (account_of(host), (container, key)),
            // az://account.blob.core.windows.net/container/key
            None if host.contains('.') => (account_of(host), first_and_rest(key)),
            None => (None, (host, key)),
        };
        // The names become parts of the server's own address.
        let is_plain = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '$')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$-._".contains(&byte))
        };
        if !is_plain(bucket) || !account.is_none_or(is_plain) {
            return Err(Failure::other("the URL does not start with the name of a bucket"));
        }
        let root = url[..url.len() - key.len()].trim_end_matches('/');
        Ok(Self { service, root, bucket, account, key: key.trim_end_matches('/') })
    }
}

/// A server or a bucket, and some folders in it.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::storage) struct UrlPrefix {
    origin: String,
    folders: Vec<String>,
}

impl UrlPrefix {
    pub fn new(url: &str) -> Result<Self> {
        let is_plain = !url.contains(['?', '#', '*']) && !holds_secret(url);
        let prefix = Self::of(url).ok().filter(|_| is_plain);
        let cause =
            "this is no prefix of URLs, such as s3://bucket/folder/ or https://host/folder/";
        prefix.ok_or_else(|| Error::file(url, cause))
    }

    fn of(url: &str) -> Attempt<Self> {
        let names = |path: &str| {
            Vec::from_iter(path.split('/').filter(|name| !name.is_empty()).map(str::to_owned))
        };
        if Service::of(url)? != Service::Web {
            let place = BucketPath::parse(url)?;
            return Ok(Self { origin: place.root.to_owned(), folders: names(place.key) });
        }
        let url = Url::parse(url).map_err(Failure::other)?;
        // A server may decode a slash before it resolves the dots around it.
        let path = percent_decode_str(url.path()).decode_utf8_lossy().replace('\\', "/");
        Ok(Self { origin: url.origin().ascii_serialization(), folders: names(&path) })
    }

    /// No name below it may start with a dot, which keeps out `..` and hidden files alike.
    pub(super) fn covers(&self, url: &str) -> bool {
        let Ok(Self { origin, folders }) = Self::of(url) else { return false };
        let below = folders.strip_prefix(self.folders.as_slice());
        // A gateway and the server behind it may each decode a name.
        let is_hidden = |name: &String| {
            let name = percent_decode_str(name).decode_utf8_lossy();
            name.split(['/', '\\']).any(|part| part.starts_with('.'))
        };
        origin == self.origin && below.is_some_and(|below| !below.iter().any(is_hidden))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_only_what_is_below_it() {
        let web = UrlPrefix::new("https://host/pub").unwrap();
        assert!(web.covers("https://HOST:443/pub/a/b.csv?x=../.."));
        let others = "https://host/public/a http://host/pub/a https://host.org/pub/a \
                      https://host@org/pub/a https://host:8/pub/a https://host/pub/../a \
                      https://host/pub/%2e%2e/a https://host/pub/a%2f..%2f..%2fb \
                      https://host/pub/..;/a https://host/pub/%252e%252e/a https://host/pub/.env";
        others.split(' ').for_each(|url| assert!(!web.covers(url), "{url}"));
        let bucket = UrlPrefix::new("s3://logs/app/").unwrap();
        assert!(bucket.covers("s3://logs/app/*/a.csv") && bucket.covers("s3://logs/app"));
        let others =
            "s3://logs/app* s3://logs/ s3://logs2/app/a gs://logs/app/a s3://logs/app/../a";
        others.split(' ').for_each(|url| assert!(!bucket.covers(url), "{url}"));
    }

    #[test]
    fn each_of_azures_forms_names_its_container() {
        for url in
            ["az://me.blob.core.windows.net/box/a/b", "abfss://box@me.dfs.core.windows.net/a/b"]
        {
            let place = BucketPath::parse(url).unwrap();
            assert_eq!((place.account, place.bucket, place.key), (Some("me"), "box", "a/b"));
            assert_eq!(format!("{}/a/b", place.root), url);
        }
    }
}
