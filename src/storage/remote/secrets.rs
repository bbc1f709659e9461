//! What CREATE SECRET gives a session: credentials for the URLs that start in some way. They are in
//! memory only, and have DuckDB's names.

use std::collections::BTreeMap;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::address::Service;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

const TYPES: &[(&str, Service)] = &[
    ("s3", Service::S3),
    ("r2", Service::S3),
    ("gcs", Service::Google),
    ("azure", Service::Azure),
    ("http", Service::Web),
];

/// Whether each provider looks for credentials in the environment.
const PROVIDERS: &[(&str, bool)] = &[
    ("config", false),
    ("access_token", false),
    ("service_principal", false),
    ("credential_chain", true),
    ("managed_identity", true),
];

/// The links of a CHAIN, and whether each asks a cloud's metadata address.
const LINKS: &[(&str, bool)] = &[
    ("env", false),
    ("config", false),
    ("sts", false),
    ("workload_identity", false),
    ("instance", true),
    ("managed_identity", true),
];

fn options_of(service: Service) -> Vec<&'static str> {
    let own = match service {
        Service::S3 => {
            "account_id chain endpoint key_id profile region secret session_token url_style use_ssl"
        }
        Service::Google => "bearer_token chain endpoint key_id region secret url_style use_ssl",
        Service::Azure => {
            "access_token account_name chain client_id client_secret connection_string tenant_id"
        }
        Service::Web => "bearer_token extra_http_headers",
    };
    own.split(' ').chain(["provider", "scope", "type"]).collect()
}

/// It has no `Debug`, so that it cannot be printed by mistake.
#[derive(Clone)]
pub(crate) struct Secret {
    pub name: String,
    service: Service,
    /// It is for every URL of its service if there are none.
    pub scopes: Vec<String>,
    values: BTreeMap<String, String>,
    pub(super) headers: HeaderMap,
    pub(super) uses_environment: bool,
    pub(super) may_ask_metadata: bool,
}

impl Secret {
    /// With no `name`, it is the default one of its type.
    pub fn new(name: Option<&str>, options: &[Setting]) -> Result<Self> {
        let Some(kind) = options.iter().find(|option| option.name == "type") else {
            return Err(Error::value("a secret needs a TYPE: s3, r2, gcs, azure or http"));
        };
        let default_name = format!("__default_{}", kind.text()?);
        let mut secret = Self {
            name: name.unwrap_or(&default_name).to_ascii_lowercase(),
            service: kind.choice(TYPES)?,
            scopes: Vec::new(),
            values: BTreeMap::new(),
            headers: HeaderMap::new(),
            uses_environment: false,
            may_ask_metadata: false,
        };
        options.iter().try_for_each(|option| secret.take(option))?;
        if kind.text()?.eq_ignore_ascii_case("r2") && secret.scopes.is_empty() {
            secret.scopes.push("r2://".to_owned());
        }
        if secret.get("key_id").is_some() != secret.get("secret").is_some() {
            return Err(Error::value("KEY_ID and SECRET go together"));
        }
        Ok(secret)
    }

    fn take(&mut self, option: &Setting) -> Result<()> {
        let known = options_of(self.service);
        if !known.contains(&&*option.name) {
            // A value that lacks its name and its quotes would be shown as one.
            let hint = format!("its options are {}", known.join(", "));
            return Err(Error::name("the secret has an unknown option")
                .at(option.span)
                .with_hint(hint));
        }
        let value = match option.name.as_str() {
            "use_ssl" => option.boolean()?.to_string(),
            "url_style" => option.choice(&[("path", "path"), ("vhost", "vhost")])?.to_owned(),
            "scope" => return option.texts().map(|scopes| self.scopes = scopes),
            "extra_http_headers" => return self.take_headers(option),
            _ => option.text()?.to_owned(),
        };
        match option.name.as_str() {
            "provider" => {
                self.uses_environment = option.choice(PROVIDERS)?;
                self.may_ask_metadata |= value.eq_ignore_ascii_case("managed_identity");
            }
            "chain" => {
                for link in value.split(';') {
                    let value = SettingValue::Text(link.trim().to_owned());
                    self.may_ask_metadata |= Setting { value, ..option.clone() }.choice(LINKS)?;
                }
            }
            "bearer_token" => {
                self.add_header(option, AUTHORIZATION.as_str(), &format!("Bearer {value}"))?
            }
            _ => {}
        }
        self.values.insert(option.name.clone(), value);
        Ok(())
    }

    fn take_headers(&mut self, option: &Setting) -> Result<()> {
        let malformed = || option.must_be("a map of names to texts");
        let SettingValue::Struct(headers) = &option.value else { return Err(malformed()) };
        for (name, value) in headers {
            let SettingValue::Text(value) = value else { return Err(malformed()) };
            self.add_header(option, name, value)?;
        }
        Ok(())
    }

    fn add_header(&mut self, option: &Setting, name: &str, value: &str) -> Result<()> {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, value) = header.ok_or_else(|| option.must_be("what an HTTP header can hold"))?;
        self.headers.insert(name, value);
        Ok(())
    }

    pub fn kind(&self) -> String {
        self.get("type").unwrap_or_default().to_ascii_lowercase()
    }

    pub fn provider(&self) -> String {
        self.get("provider").map_or("config".to_owned(), |name| name.to_ascii_lowercase())
    }

    pub(super) fn get(&self, option: &str) -> Option<String> {
        self.values.get(option).filter(|value| !value.is_empty()).cloned()
    }

    /// Of those that are for `url`, the one with the longest scope, and of equals the latest.
    pub(super) fn best_for<'a>(url: &str, secrets: &'a [Self]) -> Option<&'a Self> {
        let service = Service::of(url).ok()?;
        let is_in = |scope: &&String| {
            let Some(rest) = url.strip_prefix(scope.as_str()) else { return false };
            // The scope `https://example.com` is not for `https://example.com.au`.
            let ends_in_the_host = scope.matches('/').count() < 3 && !scope.ends_with("//");
            service != Service::Web
                || !ends_in_the_host
                || rest.is_empty()
                || rest.starts_with(['/', '?'])
        };
        let scored = |secret: &'a Self| match secret.scopes.is_empty() {
            true => Some((0, secret)),
            false => Some((secret.scopes.iter().filter(is_in).map(String::len).max()?, secret)),
        };
        let own = secrets.iter().filter(|secret| secret.service == service);
        own.filter_map(scored).max_by_key(|(length, _)| *length).map(|(_, secret)| secret)
    }
}

/// Where the settings of one bucket come from.
#[derive(Clone)]
pub(super) struct Credentials(pub Option<Secret>);

impl Credentials {
    pub fn option(&self, name: &str) -> Option<String> {
        self.0.as_ref()?.get(name)
    }

    /// A secret that spells out its keys is never completed with others.
    pub fn uses_environment(&self) -> bool {
        self.0.as_ref().is_none_or(|secret| secret.uses_environment)
    }

    pub fn may_ask_metadata(&self) -> bool {
        self.0.as_ref().is_some_and(|secret| secret.may_ask_metadata)
    }

    /// ENDPOINT as a URL. DuckDB's has no scheme, which USE_SSL gives.
    pub fn endpoint(&self) -> Option<String> {
        let endpoint = self.option("endpoint")?;
        Some(match self.option("use_ssl").as_deref() {
            _ if endpoint.contains("://") => endpoint,
            Some("false") => format!("http://{endpoint}"),
            _ => format!("https://{endpoint}"),
        })
    }
}

/// The first of these variables of the environment that has a value.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
}
