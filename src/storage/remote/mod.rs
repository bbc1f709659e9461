//! Files behind URLs: on a web server, or in a bucket of S3, Google or Azure.
//!
//! The `network` is their store. It parses an `address`, and asks the `web` server or the `bucket`,
//! whose `listing` goes a page at a time. A bucket's client is made with the credentials of `aws`,
//! `azure` or `google`, which come from `secrets` or from the environment.
//!
//! A remote `file` is one version of an object, and is read in ranges. `fetches` keeps the latest
//! ranges, and asks for the next ones before they are needed. An `upload` is staged on the disk,
//! and a continuous query adds to a `growing` folder.
//!
//! Every request goes through the `transport`, which bounds its time and its retries, and ends in a
//! `failure` that has nothing secret in it. Requests are `tasks` of a runtime that no other folder
//! sees: the engine's threads only wait for them.

mod address;
mod aws;
mod azure;
mod bucket;
mod failure;
mod fetches;
mod file;
mod google;
mod growing;
mod listing;
mod network;
mod secrets;
mod tasks;
mod transport;
mod upload;
mod web;

pub(super) use self::address::UrlPrefix;
pub(super) use self::growing::GrowingPrefix;
pub(super) use self::network::Network;
pub(crate) use self::network::NetworkSettings;
pub(crate) use self::secrets::Secret;
pub(super) use self::upload::FolderUpload;
