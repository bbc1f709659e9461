//! The client of a bucket of S3, or of any store that speaks its protocol.
//!
//! Each setting comes from a secret, else from the usual variable, else from a profile in `~/.aws`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};

use super::bucket::{Client, Recipe};
use super::failure::{Attempt, Failure};
use super::secrets::{Credentials, variable};

/// With one of these a profile gets its keys from another program or service.
const INDIRECT_SETTINGS: &[&str] = &["credential_process", "role_arn", "sso_account_id"];

struct Profile {
    name: String,
    settings: BTreeMap<String, String>,
}

impl Profile {
    fn read(chosen: Option<String>) -> Attempt<Self> {
        let name = chosen.clone().unwrap_or_else(|| "default".to_owned());
        let mut sections = Vec::new();
        let files = [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
        for (moved_by, usual_name) in files {
            let usual = || Some(std::env::home_dir()?.join(".aws").join(usual_name));
            let path = variable(&[moved_by]).map(PathBuf::from).or_else(usual);
            let Some(path) = path.filter(|path| path.is_file()) else { continue };
            // The parser's complaint may quote a key.
            let unreadable = |_| Failure::other(format_args!("{} cannot be read", path.display()));
            let file = ini::Ini::load_from_file_noescape(&path).map_err(unreadable)?;
            let titles = [name.clone(), format!("profile {name}")];
            sections.extend(titles.into_iter().filter_map(|it| file.section(Some(it)).cloned()));
        }
        if chosen.is_some() && sections.is_empty() {
            return Err(Failure::other(format_args!("there is no AWS profile named `{name}`")));
        }
        Ok(Self { name, settings: sections.into_iter().flatten().collect() })
    }

    fn get(&self, setting: &str) -> Option<String> {
        self.settings.get(setting).cloned()
    }

    fn keys(&self) -> Attempt<Option<AwsCredential>> {
        let keys =
            keys(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], |name| {
                self.get(name)
            });
        match INDIRECT_SETTINGS.iter().find(|setting| self.settings.contains_key(**setting)) {
            Some(setting) if keys.is_none() => Err(Failure::other(format_args!(
                "the AWS profile `{}` has {setting}, which is not supported: first run \
                 eval \"$(aws configure export-credentials --format env)\"",
                self.name
            ))),
            _ => Ok(keys),
        }
    }
}

fn keys(
    [key_id, secret_key, token]: [&str; 3],
    get: impl Fn(&str) -> Option<String>,
) -> Option<AwsCredential> {
    Some(AwsCredential { key_id: get(key_id)?, secret_key: get(secret_key)?, token: get(token) })
}

/// `region` is the one that the service has said the bucket is in.
pub(super) fn client(recipe: &Recipe, region: Option<String>) -> Attempt<Client> {
    let credentials = &recipe.credentials;
    let chosen = credentials.option("profile").or_else(|| variable(&["AWS_PROFILE"]));
    let profile = Profile::read(chosen)?;
    let region = region
        .or_else(|| credentials.option("region"))
        .or_else(|| variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]))
        .or_else(|| profile.get("region"));
    let of_cloudflare = |account| format!("https://{account}.r2.cloudflarestorage.com");
    let endpoint = credentials
        .endpoint()
        .or_else(|| credentials.option("account_id").map(of_cloudflare))
        .or_else(|| variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]))
        .or_else(|| profile.get("endpoint_url"));
    let mut builder = builder(recipe, endpoint);
    if let Some(region) = region {
        builder = builder.with_region(region);
    }
    Ok(Arc::new(signed(builder, credentials, &profile)?.build()?))
}

pub(super) fn builder(recipe: &Recipe, endpoint: Option<String>) -> AmazonS3Builder {
    let Recipe { bucket, credentials, transport, .. } = recipe;
    // A certificate of Amazon's covers no bucket with a dot in its name.
    let is_in_the_host = match credentials.option("url_style") {
        Some(style) => style == "vhost",
        None => endpoint.is_none() && !bucket.contains('.'),
    };
    let builder = AmazonS3Builder::new()
        .with_http_connector(*transport)
        .with_bucket_name(bucket)
        .with_virtual_hosted_style_request(is_in_the_host);
    match endpoint {
        Some(url) if is_in_the_host => {
            builder.with_endpoint(url.replacen("://", &format!("://{bucket}."), 1))
        }
        Some(url) => builder.with_endpoint(url),
        None => builder,
    }
}

pub(super) fn with_keys(builder: AmazonS3Builder, keys: AwsCredential) -> AmazonS3Builder {
    builder.with_credentials(Arc::new(StaticCredentialProvider::new(keys)))
}

pub(super) fn keys_of_secret(credentials: &Credentials) -> Option<AwsCredential> {
    keys(["key_id", "secret", "session_token"], |name| credentials.option(name))
}

/// `builder` with the first credentials that are found. With none, the library would ask the
/// metadata address.
fn signed(
    builder: AmazonS3Builder,
    credentials: &Credentials,
    profile: &Profile,
) -> Attempt<AmazonS3Builder> {
    let anonymous = |builder| {
        let none = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
        with_keys(builder, none).with_skip_signature(true)
    };
    if let Some(keys) = keys_of_secret(credentials) {
        return Ok(with_keys(builder, keys));
    }
    let names_a_profile = credentials.option("profile").is_some();
    if !names_a_profile && !credentials.uses_environment() {
        return Ok(anonymous(builder));
    }
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    let of_environment = keys(names, |name| variable(&[name])).filter(|_| !names_a_profile);
    if let Some(keys) = of_environment.map_or_else(|| profile.keys(), |keys| Ok(Some(keys)))? {
        return Ok(with_keys(builder, keys));
    }
    // The library trades a pod's token for keys, or asks the container or the instance.
    let has_a_token = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"].map(|it| variable(&[it]));
    if !has_a_token.iter().all(Option::is_some) && !credentials.may_ask_metadata() {
        return Ok(anonymous(builder));
    }
    let settings = [
        (Key::WebIdentityTokenFile, "AWS_WEB_IDENTITY_TOKEN_FILE"),
        (Key::RoleArn, "AWS_ROLE_ARN"),
        (Key::RoleSessionName, "AWS_ROLE_SESSION_NAME"),
        (Key::StsEndpoint, "AWS_ENDPOINT_URL_STS"),
        (Key::ContainerCredentialsRelativeUri, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
        (Key::ContainerCredentialsFullUri, "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        (Key::ContainerAuthorizationTokenFile, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        (Key::MetadataEndpoint, "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
    ];
    let given = settings.into_iter().filter_map(|(key, name)| Some((key, variable(&[name])?)));
    Ok(given.fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}
