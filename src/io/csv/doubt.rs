//! Why a column that looks typed was left as text, and what the user can do about it.

use crate::data::sql_identifier;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    DecimalMark,
    DateOrder,
    StrayWords,
    /// Numbers with a currency or a percent sign.
    Amounts,
    /// Dates that no one reading fits, or nearly all dates.
    UnevenDates,
}

impl Doubt {
    pub fn advice(self, column: &str) -> String {
        match self {
            Self::DecimalMark => "its commas or points may mark decimals or thousands; say which \
                                  with decimal_separator or thousands"
                .to_owned(),
            Self::DateOrder => "its dates may have the day or the month first; say which, as with \
                                dateformat => '%d/%m/%Y' or timestampformat"
                .to_owned(),
            Self::UnevenDates => "its values look like dates, but do not all read as such one way; \
                                  say how, as with dateformat => '%d/%m/%y' or timestampformat, and \
                                  make other values NULL with nullstr"
                .to_owned(),
            Self::Amounts => "its numbers have a sign such as $ or %, so they do not sort as \
                              numbers; take it off with replace(), and cast what is left"
                .to_owned(),
            Self::StrayWords => format!(
                "a few of its values are not numbers; make them NULL with nullstr, or find them \
                 with TRY_CAST({} AS DOUBLE) IS NULL",
                sql_identifier(column)
            ),
        }
    }
}
