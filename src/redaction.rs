//! Finds the secrets in a text, so that nothing which is shown or stored has them.
//!
//! They are the password and the signature of a URL, and all that follows `CREATE SECRET`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// What stands in the place of a secret.
pub(crate) const REDACTED: &str = "***";

/// A parameter of a URL is a secret if its name has one of these.
const SECRET_WORDS: &[&str] = &[
    "auth",
    "credential",
    "hmac",
    "jwt",
    "passw",
    "secret",
    "signature",
    "token",
    "access_key",
    "accesskey",
    "accessid",
    "api_key",
    "api-key",
    "apikey",
];

/// Or if it is one of these, which are parts of many harmless names.
const SECRET_NAMES: &[&str] = &["code", "key", "pass", "pwd", "rlkey", "sas", "sig"];

/// What S3, Google, CloudFront and Azure put beside a signature. It tells nothing of the file.
const SIGNING_PREFIXES: &[&str] = &["x-amz-", "x-goog-"];
const SIGNING_NAMES: &str = "expires key-pair-id policy se ses si sip ske skoid sks skt sktid skv \
                             sp spr sr srt ss st sv";

/// What stands before the host of a URL. A password may be typed with a `/` or a `#` in it, and
/// then the URL is refused. What follows a port is a path, which may have an `@` too.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"://([^/?#\s':]*:\d*[^\d/\s'][^\s']*?|[^/?#\s']*)@([^/?#\s'@]*)(?:[/?#\s']|$)")
});

/// The parameters of a URL, which may have spaces before them or be put together in SQL.
static QUERY: LazyLock<Regex> = LazyLock::new(|| regex(r"[?&]([^\s'#]*)"));

/// The rest of a statement that gives credentials, to the `;` that is in no string or comment.
static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    let create = r"create\s+(?:or\s+replace\s+)?(?:(?:persistent|temp|temporary)\s+)?secret[\s(]";
    let setting = "s3_[a-z_]*(?:key|token|key_id)|azure_[a-z_]*string";
    let set = format!(r#"(?:set|pragma)\s+(?:[a-z]+\s+)?"?(?:{setting})"?\s*(?:=|to|\()"#);
    let rest = r#"(?:'[^']*'?|"[^"]*"?|--[^\n]*|[^;])*"#;
    // A statement with a slip in its first words is known by what follows them.
    let typed = r"\(\s*type\s+'?(?:s3|r2|gcs|azure|http)'?\s*,";
    regex(&format!(r"(?i)(?:(?:^|[\s;/])(?:{create}|{set})|{typed})({rest})"))
});

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|_| unreachable!("the pattern is a constant"))
}

fn name_of(parameter: &str) -> String {
    let name = parameter.split('=').next().unwrap_or_default();
    // A link that is copied from a page's source has `&amp;` for `&`.
    name.trim_start_matches("amp;").to_ascii_lowercase()
}

fn is_secret(parameter: &str) -> bool {
    let name = name_of(parameter);
    let is_named_so =
        SECRET_NAMES.contains(&&*name) || SECRET_WORDS.iter().any(|word| name.contains(word));
    is_named_so && parameter.split_once('=').is_some_and(|(_, value)| !value.is_empty())
}

/// Whether it belongs to the signature of a URL that has one.
fn is_signing(parameter: &str) -> bool {
    let name = name_of(parameter);
    is_secret(parameter)
        || SIGNING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SIGNING_NAMES.split(' ').any(|own| own == name)
}

fn secrets_of_urls(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let Some(first_url) = text.find("://") else { return spans };
    for found in LOGIN.captures_iter(text) {
        // Azure's URLs have the name of a container in this place.
        let is_of_azure = found[2].contains(".core.windows.net");
        let login = found.get(1).filter(|login| login.as_str().contains(':') || !is_of_azure);
        spans.extend(login.map(|login| login.range()));
    }
    let queries = QUERY.captures_iter(&text[first_url..]).filter_map(|found| found.get(1));
    for query in queries.filter(|query| query.as_str().split('&').any(is_secret)) {
        let mut start = first_url + query.start();
        for parameter in query.as_str().split('&') {
            if let Some((name, _)) = parameter.split_once('=').filter(|_| is_signing(parameter)) {
                spans.push(start + name.len() + 1..start + parameter.len());
            }
            start += parameter.len() + 1;
        }
    }
    // A password may look as if it held a query.
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
        overlaps
    });
    spans
}

fn secrets_of_statements(sql: &str) -> impl Iterator<Item = Range<usize>> {
    CREDENTIALS.captures_iter(sql).filter_map(|found| Some(found.get(1)?.range()))
}

/// Whether `sql` has credentials or a signed URL, and so should be kept in no history or log.
///
/// ```
/// use sipql::text::holds_secret;
///
/// assert!(holds_secret("FROM 'https://example.com/a.csv?sig=1f3c'"));
/// assert!(holds_secret("PRAGMA s3_secret_access_key = 'made-up'"));
/// assert!(!holds_secret("FROM 'https://example.com/export?format=csv'"));
/// ```
pub fn holds_secret(sql: &str) -> bool {
    secrets_of_statements(sql).next().is_some() || !secrets_of_urls(sql).is_empty()
}

/// `text` without the secrets of its URLs.
pub(crate) fn redacted(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for span in secrets_of_urls(&text).into_iter().rev() {
        text.to_mut().replace_range(span, REDACTED);
    }
    text
}

/// `sql` with a star for each character of a secret, so that every place in it stays the same.
pub(crate) fn masked(sql: &str) -> Cow<'_, str> {
    let mut spans = secrets_of_urls(sql);
    spans.extend(secrets_of_statements(sql));
    if spans.is_empty() {
        return sql.into();
    }
    let mut is_hidden = vec![false; sql.len()];
    spans.into_iter().for_each(|span| is_hidden[span].fill(true));
    sql.char_indices().map(|(at, c)| if is_hidden[at] && c != '\n' { '*' } else { c }).collect()
}

/// `url` without its login and the parameters of its signature.
#[cfg(feature = "urls")]
pub(crate) fn unsigned(url: &str) -> String {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let place = redacted(place).replacen(&format!("://{REDACTED}@"), "://", 1);
    let mut parameters = Vec::from_iter(query.split('&'));
    if parameters.iter().copied().any(is_secret) {
        parameters.retain(|parameter| !is_signing(parameter));
    }
    match parameters.join("&") {
        query if query.is_empty() => place,
        query => format!("{place}?{query}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_parts_of_a_url_go() {
        let signed = "FROM 'https://ann:pw@host/a.csv?id=7&sv=2022&sig=abc%3D' LIMIT 1";
        assert_eq!(redacted(signed), "FROM 'https://***@host/a.csv?id=7&sv=***&sig=***' LIMIT 1");
        for plain in ["https://host/a?st=TX&keyword=x", "s3://b/day=?/a.csv", "secret=1"] {
            assert_eq!(redacted(plain), plain);
        }
    }

    #[test]
    fn a_secret_is_found_however_it_was_typed() {
        for text in [
            "'https://host/my file.csv?sig=hush'",
            "'https://host/ann''s.csv?sig=hush'",
            "'https://host/a.csv?sv=1&amp;sig=hush'",
            "'https://host/a.csv' || '?sig=hush'",
            "'https://ann:a/hush@host/a.csv'",
            "'https://ann:a#hush@host/a.csv'",
            "'https://ann:a@hush@host/a.csv'",
            "'https://ann:a?key=hush@host/a.csv'",
            "'https://ann:1234hush@host'",
        ] {
            assert!(!redacted(text).contains("hush"), "{text}");
        }
        assert!(!masked("creat secret (TYPE s3, SECRET 'hush')").contains("hush"));
        assert!(!holds_secret("FROM 'http://host:80/users/@ann/a.csv'"));
    }

    #[test]
    fn a_mask_keeps_every_place() {
        let sql = "create secret s (KEY_ID 'é;',\nSECRET 'b'); FROM t";
        assert_eq!(masked(sql), "create secret ***************\n***********; FROM t");
        assert!(!holds_secret("CREATE TABLE secrets (secret TEXT)"));
    }
}
