//! Carries out CREATE SECRET and DROP SECRET.

use super::settings::Settings;
use crate::plan::Setting;
use crate::sql::SecretChange;
use crate::{Error, Result};

impl Settings {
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

    #[cfg(not(feature = "urls"))]
    pub(super) fn change_secret(&mut self, _: &SecretChange<Vec<Setting>>) -> Result<()> {
        Err(Error::unsupported("a secret, in a build that opens no URL,"))
    }
}
