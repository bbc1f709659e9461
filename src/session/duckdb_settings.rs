//! The settings that a script written for DuckDB may give, and that sipql has no field for.

use super::settings::Settings;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

/// No value of these changes a result, so any is taken. Each comes with its value at the start.
const WITHOUT_EFFECT: &[(&str, &str)] = &[
    ("allocator_background_threads", "false"),
    ("allocator_flush_threshold", "128.0 MiB"),
    ("autoinstall_known_extensions", "true"),
    ("autoload_known_extensions", "true"),
    ("checkpoint_on_shutdown", "true"),
    ("checkpoint_threshold", "16.0 MiB"),
    ("custom_user_agent", ""),
    ("disabled_optimizers", ""),
    ("enable_external_file_cache", "true"),
    ("enable_http_metadata_cache", "false"),
    ("enable_object_cache", "false"),
    ("enable_profiling", ""),
    ("enable_progress_bar", "true"),
    ("enable_progress_bar_print", "true"),
    ("enable_verification", "false"),
    ("explain_output", "physical_only"),
    ("extension_directory", ""),
    ("external_threads", "1"),
    ("force_download", "false"),
    ("http_keep_alive", "true"),
    ("http_retry_backoff", "4"),
    ("http_retry_wait_ms", "100"),
    ("max_expression_depth", "1000"),
    ("parquet_metadata_cache", "false"),
    ("partitioned_write_flush_threshold", "524288"),
    ("partitioned_write_max_open_files", "100"),
    ("perfect_ht_threshold", "12"),
    ("pivot_limit", "100000"),
    ("prefer_range_joins", "false"),
    ("preserve_insertion_order", "true"),
    ("profiling_mode", "standard"),
    ("progress_bar_time", "2000"),
    ("wal_autocheckpoint", "16.0 MiB"),
];

/// These change results or what is allowed, so only the spellings of their one value are taken.
const FIXED: &[(&str, &[&str])] = &[
    ("binary_as_string", &["false"]),
    ("calendar", &["gregorian"]),
    ("default_collation", &["", "binary", "c"]),
    ("default_null_order", &["nulls_last", "nulls last", "last"]),
    ("default_order", &["asc", "ascending"]),
    ("enable_external_access", &["true"]),
    ("ieee_floating_point_ops", &["true"]),
    ("integer_division", &["false"]),
    ("lock_configuration", &["false"]),
    ("null_order", &["nulls_last", "nulls last", "last"]),
    ("preserve_identifier_case", &["true", "preserve_case"]),
    ("scalar_subquery_error_on_multiple_rows", &["true"]),
];

/// Each with the option of CREATE SECRET that it stands for.
pub(super) const OF_S3: &[(&str, &str)] = &[
    ("s3_access_key_id", "key_id"),
    ("s3_endpoint", "endpoint"),
    ("s3_region", "region"),
    ("s3_secret_access_key", "secret"),
    ("s3_session_token", "session_token"),
    ("s3_url_style", "url_style"),
    ("s3_use_ssl", "use_ssl"),
];

/// The name of ours for which `name` is DuckDB's, or else `name` itself.
pub(super) fn own_name(name: &str) -> &str {
    match name {
        "enable_optimizer" => "optimizer",
        "max_memory" => "memory_limit",
        "worker_threads" => "threads",
        other => other,
    }
}

fn find<T>(
    settings: &'static [(&'static str, T)],
    name: &str,
) -> Option<&'static (&'static str, T)> {
    settings.iter().find(|(known, _)| *known == name)
}

fn typed(text: &str) -> SettingValue {
    let number = || text.parse().map(SettingValue::Integer).ok();
    let truth = text.parse().map(SettingValue::Boolean).ok();
    truth.or_else(number).unwrap_or_else(|| SettingValue::Text(text.to_owned()))
}

impl Settings {
    /// Tells whether `option` is one of these.
    pub(super) fn set_as_duckdb_does(&mut self, option: &Setting) -> Result<bool> {
        if let Some((name, _)) = find(WITHOUT_EFFECT, &option.name) {
            self.of_duckdb.insert(name, option.value.clone());
        } else if let Some((name, _)) = find(OF_S3, &option.name) {
            let mut changed = self.clone();
            changed.of_duckdb.insert(name, option.value.clone());
            changed.renew_secret_of_settings()?;
            *self = changed;
        } else if let Some((name, spellings)) = find(FIXED, &option.name) {
            let given = option.text().map_or(option.value.clone(), |it| typed(&it.to_lowercase()));
            if !spellings.iter().any(|spelling| typed(spelling) == given) {
                let refusal = Error::unsupported(format!("any `{name}` but '{}'", spellings[0]));
                return Err(refusal.at(option.span));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Tells whether `name` is one of these.
    pub(super) fn reset_as_duckdb_does(&mut self, name: &str) -> Result<bool> {
        self.of_duckdb.remove(name);
        if find(OF_S3, name).is_some() {
            return self.renew_secret_of_settings().map(|()| true);
        }
        Ok(find(WITHOUT_EFFECT, name).is_some() || find(FIXED, name).is_some())
    }

    pub(super) fn duckdb_values(&self) -> impl Iterator<Item = (&'static str, SettingValue)> {
        let given = |&(name, first): &(&'static str, &str)| {
            (name, self.of_duckdb.get(name).cloned().unwrap_or_else(|| typed(first)))
        };
        let fixed = FIXED.iter().map(|&(name, spellings)| (name, typed(spellings[0])));
        WITHOUT_EFFECT.iter().map(given).chain(fixed)
    }
}
