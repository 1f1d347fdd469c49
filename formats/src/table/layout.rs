//! What a user can say about a table whose content leaves its meaning open.

use std::str::FromStr;

/// What is known of a table. The rest is inferred from its content.
///
/// As text it is a comma-separated list of `header`, `no-header`, `row-names`, `no-row-names`,
/// `ignore-names`, `decimal-point`, `decimal-comma` and `skip=N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// How many lines at the top are passed over unread.
    pub skip: u64,
    /// Whether the first row that has the table's width names the columns.
    pub header: Option<bool>,
    /// Whether the first column names the rows.
    pub row_names: Option<bool>,
    /// Whether the names of rows and columns are dropped, so that nothing is matched by them.
    pub ignores_names: bool,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
}

/// What comes between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1.5`
    Point,
    /// `1,5`
    Comma,
}

/// Text that is no [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is unknown or contradicts another word; the choices are header, no-header, \
     row-names, no-row-names, ignore-names, decimal-point, decimal-comma and skip=N"
)]
pub struct LayoutError(String);

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let (mut layout, mut skip, mut ignores_names) = (Self::default(), None, None);
        for word in text.split(',').map(str::trim) {
            let lines = word.strip_prefix("skip=").and_then(|lines| lines.parse().ok());
            let is_good = match word {
                "header" => settle(&mut layout.header, true),
                "no-header" => settle(&mut layout.header, false),
                "row-names" => settle(&mut layout.row_names, true),
                "no-row-names" => settle(&mut layout.row_names, false),
                "ignore-names" => settle(&mut ignores_names, true),
                "decimal-point" => settle(&mut layout.decimal, Decimal::Point),
                "decimal-comma" => settle(&mut layout.decimal, Decimal::Comma),
                _ => lines.is_some_and(|lines| settle(&mut skip, lines)),
            };
            if !is_good {
                return Err(LayoutError(word.to_owned()));
            }
        }
        Ok(Self { skip: skip.unwrap_or(0), ignores_names: ignores_names.is_some(), ..layout })
    }
}

/// Makes a choice, and says whether it agrees with any earlier one.
fn settle<T: Copy + PartialEq>(choice: &mut Option<T>, value: T) -> bool {
    *choice.get_or_insert(value) == value
}
