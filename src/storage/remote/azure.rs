//! The client of a container of Azure's Blob Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::azure::{AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder};

use super::bucket::{Client, Recipe};
use super::failure::{Attempt, Failure};
use super::secrets::variable;

/// The options of a secret, by the library's names for them.
const OPTIONS: [(Key, &str); 5] = [
    (Key::AccountName, "account_name"),
    (Key::Token, "access_token"),
    (Key::ClientId, "client_id"),
    (Key::ClientSecret, "client_secret"),
    (Key::AuthorityId, "tenant_id"),
];

/// Those of Azure's own command that the library does not read.
const VARIABLES: [(Key, &str); 2] =
    [(Key::AccountName, "AZURE_STORAGE_ACCOUNT"), (Key::AccessKey, "AZURE_STORAGE_KEY")];

pub(super) fn client(recipe: &Recipe) -> Attempt<Client> {
    let Recipe { bucket, account, credentials, transport, .. } = recipe;
    let mut builder = MicrosoftAzureBuilder::new();
    let mut settings = Vec::new();
    if credentials.uses_environment() {
        builder = MicrosoftAzureBuilder::from_env();
        settings
            .extend(VARIABLES.iter().filter_map(|(key, name)| Some((*key, variable(&[name])?))));
        let connection = variable(&["AZURE_STORAGE_CONNECTION_STRING"]);
        settings.extend(connection.as_deref().map(settings_in).unwrap_or_default());
    }
    let connection = credentials.option("connection_string");
    settings.extend(connection.as_deref().map(settings_in).unwrap_or_default());
    settings
        .extend(OPTIONS.iter().filter_map(|(key, name)| Some((*key, credentials.option(name)?))));
    settings.extend(account.clone().map(|account| (Key::AccountName, account)));
    for (key, value) in settings {
        builder = builder.with_config(key, value);
    }

    let has = |key: Key| builder.get_config_value(&key).is_some();
    let is_on = |key: Key| builder.get_config_value(&key).is_some_and(|value| value == "true");
    if !has(Key::AccountName) && !is_on(Key::UseEmulator) {
        return Err(Failure::other(
            "no storage account is named: set AZURE_STORAGE_CONNECTION_STRING, use CREATE SECRET, \
             or write az://account.blob.core.windows.net/container/…",
        ));
    }
    let is_a_principal = has(Key::ClientId)
        && has(Key::AuthorityId)
        && (has(Key::ClientSecret) || has(Key::FederatedTokenFile));
    let has_a_key = has(Key::AccessKey) || has(Key::SasKey) || has(Key::Token);
    let has_credentials = has_a_key || is_a_principal || is_on(Key::UseEmulator);
    // With none, the library would ask the metadata address.
    if !has_credentials && !credentials.may_ask_metadata() {
        let none = StaticCredentialProvider::new(AzureCredential::SASToken(Vec::new()));
        builder = builder.with_credentials(Arc::new(none)).with_skip_signature(true);
    }
    Ok(Arc::new(builder.with_http_connector(*transport).with_container_name(bucket).build()?))
}

/// Reads `AccountName=…;AccountKey=…`.
fn settings_in(connection: &str) -> Vec<(Key, String)> {
    let get = |wanted: &str| {
        let mut pairs = connection.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_owned())
    };
    let usual_endpoint = || {
        let scheme = get("DefaultEndpointsProtocol").unwrap_or_else(|| "https".to_owned());
        Some(format!("{scheme}://{}.blob.{}", get("AccountName")?, get("EndpointSuffix")?))
    };
    // One with a signature may name its account only in its endpoint.
    let account_of_endpoint = || {
        let endpoint = get("BlobEndpoint")?;
        Some(endpoint.split_once("://")?.1.split('.').next()?.to_owned())
    };
    let settings = [
        (Key::AccountName, get("AccountName").or_else(account_of_endpoint)),
        (Key::AccessKey, get("AccountKey")),
        (Key::SasKey, get("SharedAccessSignature")),
        (Key::Endpoint, get("BlobEndpoint").or_else(usual_endpoint)),
        (Key::UseEmulator, get("UseDevelopmentStorage")),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
