//! Carries out CREATE SECRET and DROP SECRET.

use super::duckdb_settings::OF_S3;
use super::settings::Settings;
use crate::plan::{Setting, SettingValue};
use crate::sql::{SecretChange, SecretSummary};
use crate::{Error, Result};

/// The secret that `SET s3_…` makes.
const OF_SETTINGS: &str = "__s3_settings";

impl Settings {
    /// A key counts once both its halves are set. Until then the environment's does.
    pub(super) fn renew_secret_of_settings(&mut self) -> Result<()> {
        let option = |name: &str, value| Setting { name: name.to_owned(), value, span: None };
        let given = |(setting, name): &(&str, &str)| {
            Some(option(name, self.of_duckdb.get(setting)?.clone()))
        };
        let mut options = Vec::from_iter(OF_S3.iter().filter_map(given));
        let name = OF_SETTINGS.to_owned();
        if options.is_empty() {
            return self.change_secret(&SecretChange::Drop { name, if_exists: true });
        }
        let is_of_key = |option: &Setting| matches!(&*option.name, "key_id" | "secret");
        if options.iter().filter(|option| is_of_key(option)).count() < 2 {
            options.retain(|option| !is_of_key(option));
            options.push(option("provider", SettingValue::Text("credential_chain".to_owned())));
        }
        options.push(option("type", SettingValue::Text("s3".to_owned())));
        let name = Some(name);
        self.change_secret(&SecretChange::Create {
            name,
            options,
            or_replace: true,
            if_not_exists: false,
        })
    }

    #[cfg(feature = "urls")]
    pub(super) fn change_secret(&mut self, change: &SecretChange<Vec<Setting>>) -> Result<()> {
        use crate::data::same_name;
        use crate::storage::remote::Secret;

        let secrets = std::sync::Arc::make_mut(&mut self.network.secrets);
        let place_of = |name: &str| secrets.iter().position(|secret| same_name(&secret.name, name));
        match change {
            SecretChange::Create { name, options, or_replace, if_not_exists } => {
                let secret = Secret::new(name.as_deref(), options)?;
                match place_of(&secret.name) {
                    Some(place) if *or_replace => drop(secrets.remove(place)),
                    Some(_) if *if_not_exists => return Ok(()),
                    Some(_) => {
                        let message = format!("there is already a secret named `{}`", secret.name);
                        let hint = "CREATE OR REPLACE SECRET replaces it".to_owned();
                        return Err(Error::name(message).with_hint(hint));
                    }
                    None => {}
                }
                secrets.push(secret);
            }
            SecretChange::Drop { name, if_exists } => match place_of(name) {
                Some(place) => drop(secrets.remove(place)),
                None if *if_exists => {}
                None => return Err(Error::name(format!("no secret named `{name}`"))),
            },
        }
        Ok(())
    }

    #[cfg(feature = "urls")]
    pub(super) fn secrets(&self) -> Vec<SecretSummary> {
        let summary = |secret: &crate::storage::remote::Secret| SecretSummary {
            name: secret.name.clone(),
            kind: secret.kind(),
            provider: secret.provider(),
            scopes: secret.scopes.clone(),
        };
        self.network.secrets.iter().map(summary).collect()
    }

    #[cfg(not(feature = "urls"))]
    pub(super) fn secrets(&self) -> Vec<SecretSummary> {
        Vec::new()
    }

    #[cfg(not(feature = "urls"))]
    pub(super) fn change_secret(&mut self, _: &SecretChange<Vec<Setting>>) -> Result<()> {
        Err(Error::unsupported("a secret, in a build that opens no URL,"))
    }
}
