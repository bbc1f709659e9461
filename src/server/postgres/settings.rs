//! What a connection can SET and SHOW. A value that would change a result is carried out or refused.

use std::collections::BTreeMap;
use std::time::Duration;

use sipql::Session;

use super::catalog::Catalog;
use super::fault::{Fault, INVALID_PARAMETER_VALUE, UNDEFINED_OBJECT};

/// Clients choose their queries of the catalog by it.
pub const SERVER_VERSION: &str = concat!("14.0 (sipql ", env!("CARGO_PKG_VERSION"), ")");

const MOST_VALUE_BYTES: usize = 256;

const TIME_ZONE: &str = "TimeZone";
const STATEMENT_TIMEOUT: &str = "statement_timeout";
const SEARCH_PATH: &str = "search_path";
const USER: &str = "session_authorization";

/// What a setting may be given.
#[derive(Clone, Copy)]
enum Takes {
    Nothing,
    /// It changes no result.
    Anything,
    /// One of these, between commas, which all mean what it has already.
    Only(&'static str),
    /// Its own rule.
    Checked,
}

struct Setting {
    name: &'static str,
    default: &'static str,
    takes: Takes,
    /// Whether the client is told its value unasked.
    is_reported: bool,
}

const fn reported(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, takes, is_reported: true }
}

const fn plain(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, takes, is_reported: false }
}

const ON: Takes = Takes::Only("on,true");

/// Each statement sees the files and tables as they are when it starts.
const ISOLATION: Takes = Takes::Only("read committed,read uncommitted");

const SETTINGS: &[Setting] = &[
    reported("application_name", "", Takes::Anything),
    plain("bytea_output", "hex", Takes::Only("hex")),
    // SQL_ASCII asks for the bytes as they are.
    reported("client_encoding", "UTF8", Takes::Only("utf8,utf-8,unicode,sql_ascii")),
    plain("client_min_messages", "notice", Takes::Anything),
    reported("DateStyle", "ISO, MDY", Takes::Checked),
    plain("default_table_access_method", "heap", Takes::Nothing),
    plain("default_transaction_isolation", "read committed", ISOLATION),
    plain("default_transaction_read_only", "off", Takes::Anything),
    // A float always has the fewest digits that tell it from any other.
    plain("extra_float_digits", "1", Takes::Anything),
    plain("idle_in_transaction_session_timeout", "0", Takes::Anything),
    reported("in_hot_standby", "off", Takes::Nothing),
    reported("integer_datetimes", "on", Takes::Nothing),
    reported("IntervalStyle", "postgres", Takes::Only("postgres")),
    reported("is_superuser", "off", Takes::Nothing),
    plain("jit", "off", Takes::Anything),
    plain("lc_collate", "C", Takes::Nothing),
    plain("lock_timeout", "0", Takes::Anything),
    plain("max_identifier_length", "63", Takes::Nothing),
    plain("max_index_keys", "32", Takes::Nothing),
    plain(SEARCH_PATH, "public", Takes::Checked),
    reported("server_encoding", "UTF8", Takes::Nothing),
    reported("server_version", SERVER_VERSION, Takes::Nothing),
    plain("server_version_num", "140000", Takes::Nothing),
    reported(USER, "", Takes::Nothing),
    reported("standard_conforming_strings", "on", ON),
    plain(STATEMENT_TIMEOUT, "0", Takes::Checked),
    reported(TIME_ZONE, "UTC", Takes::Checked),
    plain("transaction_isolation", "read committed", ISOLATION),
    plain("transaction_read_only", "on", Takes::Anything),
];

#[derive(Clone)]
pub struct Settings {
    /// One for each of [`SETTINGS`].
    values: Vec<String>,
    /// Any name will do, and the catalog then has it.
    pub database: String,
    pub process_id: i32,
}

fn place_of(name: &str) -> Result<usize, Fault> {
    let place = SETTINGS.iter().position(|setting| setting.name.eq_ignore_ascii_case(name));
    place.ok_or_else(|| Fault::new(UNDEFINED_OBJECT, format!("no setting named `{name}`")))
}

pub fn is_a_setting(name: &str) -> bool {
    place_of(name).is_ok()
}

pub fn changes_no_result(name: &str) -> bool {
    place_of(name).is_ok_and(|place| matches!(SETTINGS[place].takes, Takes::Anything))
}

/// As in `5000`, which is in milliseconds, or `5s`.
fn duration(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit {
        "" | "ms" => 0.001,
        "s" => 1.0,
        "min" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
}

/// PostgreSQL counts the hours of `GMT+03:00` westwards, as the zones under `Etc/` do, and those of
/// a bare `3` eastwards.
fn zone_name(written: &str) -> String {
    let whole_hours = |text: &str| text.strip_suffix(":00").unwrap_or(text).parse::<i8>().ok();
    let offset =
        ["GMT", "UTC", ""].iter().find_map(|name| whole_hours(written.strip_prefix(name)?));
    match (written.parse::<i8>(), offset) {
        (Ok(east), _) => format!("Etc/GMT{:+}", -i16::from(east)),
        (_, Some(west)) => format!("Etc/GMT{west:+}"),
        _ => written.to_owned(),
    }
}

impl Settings {
    /// With the `options` of the client's first message.
    pub fn at_login(
        options: &BTreeMap<String, String>,
        process_id: i32,
        catalog: &Catalog,
    ) -> Result<Self, Fault> {
        let user = options.get("user").cloned().unwrap_or_default();
        let mut settings = Self {
            values: SETTINGS.iter().map(|setting| setting.default.to_owned()).collect(),
            database: options.get("database").unwrap_or(&user).clone(),
            process_id,
        };
        settings.values[place_of(USER)?] = user;
        settings.values[place_of(TIME_ZONE)?].clone_from(&catalog.time_zone);
        settings.values[place_of(SEARCH_PATH)?] = catalog.default_schema.to_owned();
        for (name, value) in options {
            match name.as_str() {
                "user" | "database" => {}
                "options" => settings.set_flags(value, catalog)?,
                _ => settings.set(name, value.trim_matches('\''), catalog)?,
            }
        }
        Ok(settings)
    }

    /// As in `-c statement_timeout=5s --timezone=UTC`.
    fn set_flags(&mut self, flags: &str, catalog: &Catalog) -> Result<(), Fault> {
        for flag in flags.split_whitespace().filter(|flag| *flag != "-c") {
            let assignment = flag.strip_prefix("--").or(flag.strip_prefix("-c")).unwrap_or(flag);
            let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
            self.set(&name.replace('-', "_"), value, catalog)?;
        }
        Ok(())
    }

    /// Its name as PostgreSQL spells it, and its value.
    pub fn get(&self, name: &str) -> Result<(&'static str, &str), Fault> {
        place_of(name).map(|place| (SETTINGS[place].name, &*self.values[place]))
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        SETTINGS.iter().zip(&self.values).map(|(setting, value)| (setting.name, &**value))
    }

    pub fn user(&self) -> &str {
        self.value(USER)
    }

    fn value(&self, name: &str) -> &str {
        self.get(name).map_or("", |(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: &str, catalog: &Catalog) -> Result<(), Fault> {
        let place = place_of(name)?;
        let Setting { name, takes, .. } = SETTINGS[place];
        let invalid =
            || Fault::new(INVALID_PARAMETER_VALUE, format!("'{value}' is no value for {name}"));
        let unsupported = || Fault::unsupported(format_args!("'{value}' for {name}"));
        let mut items =
            value.split(',').map(|item| item.trim().trim_matches('"').to_ascii_lowercase());
        self.values[place] = match (takes, name) {
            _ if value.len() > MOST_VALUE_BYTES || value.contains('\0') => return Err(invalid()),
            (Takes::Nothing, _) => {
                return Err(Fault::new("55P02", format!("{name} cannot be changed")));
            }
            (Takes::Anything, _) => value.to_owned(),
            (Takes::Only(all), _) if all.split(',').any(|it| it.eq_ignore_ascii_case(value)) => {
                return Ok(());
            }
            (Takes::Only(_), _) => return Err(unsupported()),
            (Takes::Checked, TIME_ZONE) => {
                let zone = zone_name(value);
                catalog.served.with_time_zone(&zone).map_err(|_| invalid())?;
                zone
            }
            (Takes::Checked, STATEMENT_TIMEOUT) => {
                duration(value).map(|_| value.to_owned()).ok_or_else(invalid)?
            }
            (Takes::Checked, SEARCH_PATH) => {
                let is_usual = |schema: String| {
                    [catalog.default_schema, "main", "$user", "pg_catalog", ""].contains(&&*schema)
                };
                let hint = "put the schema before the name of each table";
                return items
                    .all(is_usual)
                    .then_some(())
                    .ok_or_else(|| unsupported().with_hint(hint));
            }
            // The order of day and month is for reading `01/02/03`, which SQL here does not take.
            (Takes::Checked, _) => {
                let is_iso = |item: String| ["iso", "mdy", "dmy", "ymd"].contains(&&*item);
                return items.all(is_iso).then_some(()).ok_or_else(unsupported);
            }
        };
        Ok(())
    }

    /// Gives `name` the value that it has in `original`.
    pub fn reset(&mut self, name: &str, original: &Self) -> Result<(), Fault> {
        place_of(name).map(|place| self.values[place].clone_from(&original.values[place]))
    }

    /// Those to tell a client that has been `told` others, or none yet.
    pub fn news<'a>(
        &'a self,
        told: Option<&'a Self>,
    ) -> impl Iterator<Item = (&'static str, &'a str)> {
        let is_news = move |place: usize| {
            SETTINGS[place].is_reported
                && told.is_none_or(|told| told.values[place] != self.values[place])
        };
        self.all().enumerate().filter(move |(place, _)| is_news(*place)).map(|(_, setting)| setting)
    }

    pub fn applied_to(&self, session: &Session) -> sipql::Result<Session> {
        let session = session.with_time_zone(self.value(TIME_ZONE))?;
        Ok(match duration(self.value(STATEMENT_TIMEOUT)).filter(|limit| !limit.is_zero()) {
            Some(limit) => session.with_timeout(limit),
            None => session,
        })
    }
}
