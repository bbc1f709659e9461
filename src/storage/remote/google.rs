//! The client of a bucket of Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Key};

use super::aws;
use super::bucket::{Client, Recipe};
use super::failure::Attempt;
use super::secrets::variable;

const ENDPOINT: &str = "https://storage.googleapis.com";

pub(super) fn client(recipe: &Recipe) -> Attempt<Client> {
    let Recipe { bucket, credentials, transport, .. } = recipe;
    let endpoint = credentials.endpoint().or_else(|| variable(&["STORAGE_EMULATOR_HOST"]));
    let endpoint = endpoint.unwrap_or_else(|| ENDPOINT.to_owned());
    // HMAC keys, which are what DuckDB's secrets have, sign requests as those of S3 do.
    if let Some(keys) = aws::keys_of_secret(credentials) {
        let region = credentials.option("region").unwrap_or_else(|| "us-east-1".to_owned());
        let builder = aws::with_keys(aws::builder(recipe, Some(endpoint)), keys);
        return Ok(Arc::new(builder.with_region(region).with_disable_bulk_delete(true).build()?));
    }
    let builder = match credentials.uses_environment() {
        true => GoogleCloudStorageBuilder::from_env(),
        false => GoogleCloudStorageBuilder::new(),
    };
    let is_given = |key: &Key| builder.get_config_value(key).is_some();
    let has_an_account = credentials.uses_environment()
        && ([Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials]
            .iter()
            .any(is_given)
            || has_logged_in());
    let with_token = |builder: GoogleCloudStorageBuilder, bearer| {
        builder.with_credentials(Arc::new(StaticCredentialProvider::new(GcpCredential { bearer })))
    };
    let token = credentials.option("bearer_token").or(builder.get_config_value(&Key::BearerToken));
    let builder = match token {
        Some(token) => with_token(builder, token),
        None if has_an_account || credentials.may_ask_metadata() => builder,
        // With no credentials, the library would ask the metadata address.
        None => with_token(builder, String::new()).with_skip_signature(true),
    };
    let builder = builder.with_http_connector(*transport).with_bucket_name(bucket);
    Ok(Arc::new(builder.with_config(Key::BaseUrl, endpoint).build()?))
}

/// Whether `gcloud auth application-default login` has left its file where the library looks.
fn has_logged_in() -> bool {
    let folder = match cfg!(windows) {
        true => variable(&["APPDATA"]),
        false => variable(&["HOME"]).map(|home| format!("{home}/.config")),
    };
    let file = folder.map(|folder| format!("{folder}/gcloud/application_default_credentials.json"));
    file.is_some_and(|file| std::path::Path::new(&file).exists())
}
