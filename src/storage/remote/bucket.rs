//! One bucket, with the few requests that the engine makes of it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::list::{PaginatedListOptions, PaginatedListResult, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;

use super::address::Service;
use super::failure::{Attempt, Cause, Failure};
use super::secrets::Credentials;
use super::transport::Transport;
use super::{aws, azure, google};

pub(super) trait BucketApi: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> BucketApi for T {}

pub(super) type Client = Arc<dyn BucketApi>;

/// All that a client is made from.
pub(super) struct Recipe {
    pub service: Service,
    pub bucket: String,
    pub account: Option<String>,
    pub credentials: Credentials,
    pub transport: Transport,
}

pub(super) struct Bucket {
    recipe: Recipe,
    client: Mutex<Client>,
}

pub(super) fn key_path(key: &str) -> Attempt<Path> {
    Path::parse(key)
        .map_err(|_| Failure::other("a key cannot have `//`, `..` or a control character"))
}

impl Bucket {
    pub fn new(recipe: Recipe) -> Attempt<Self> {
        let client = match recipe.service {
            Service::Google => google::client(&recipe),
            Service::Azure => azure::client(&recipe),
            Service::S3 | Service::Web => aws::client(&recipe, None),
        };
        Ok(Self { client: Mutex::new(client?), recipe })
    }

    /// Makes a `request`, and again in the right region if S3 says that the bucket is in another.
    pub async fn ask<T, F>(&self, request: impl Fn(Client) -> F) -> Attempt<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let client = self.client.lock().clone();
        match request(client).await.map_err(Failure::from) {
            Err(Failure { cause: Cause::InRegion(region), .. })
                if self.recipe.service == Service::S3 =>
            {
                let client = aws::client(&self.recipe, Some(region))?;
                *self.client.lock() = client.clone();
                Ok(request(client).await?)
            }
            outcome => outcome,
        }
    }

    pub async fn head(self: Arc<Self>, key: Path) -> Attempt<ObjectMeta> {
        let key = &key;
        self.ask(|client| async move { client.head(key).await }).await
    }

    /// Fails unless the object is still the one of `meta`.
    pub async fn get(&self, meta: &ObjectMeta, range: Range<u64>) -> Attempt<Bytes> {
        let options = &GetOptions {
            if_match: meta.e_tag.clone(),
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let get =
            |client: Client| async move { client.get_opts(&meta.location, options.clone()).await };
        let got = self.ask(get).await?;
        // Not every store heeds If-Match.
        if e_tag_of(&got.meta) != e_tag_of(meta) || got.meta.size != meta.size {
            return Err(Failure::changed());
        }
        Ok(got.bytes().await?)
    }

    pub async fn page(
        self: Arc<Self>,
        prefix: String,
        options: PaginatedListOptions,
    ) -> Attempt<PaginatedListResult> {
        let prefix = Some(prefix.as_str()).filter(|prefix| !prefix.is_empty());
        let options = &options;
        self.ask(|client| async move { client.list_paginated(prefix, options.clone()).await }).await
    }
}

/// Azure puts quotes around it in a header, and none in a listing.
pub(super) fn e_tag_of(meta: &ObjectMeta) -> Option<&str> {
    meta.e_tag.as_deref().map(|tag| tag.trim_matches('"'))
}
