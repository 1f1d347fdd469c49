//! Which column of a table a name or a number means.

use tilework_formats::{Layout, Note, Reading, excerpt};

use super::{Input, refusal};
use crate::Failure;

const MOST_NAMES_SHOWN: usize = 12;

/// What heads a column that only numbers the rows, as [`folded`] spells it.
const COUNTERS: [&str; 12] = [
    "no",
    "nr",
    "n°",
    "num",
    "number",
    "obs",
    "observation",
    "case",
    "record",
    "sample",
    "subject",
    "item",
];

/// The columns of numbers, counted from 0.
pub(super) struct Columns<'a> {
    input: Input<'a>,
    table: &'a Reading,
    layout: Layout,
    /// Empty without a header.
    names: Vec<&'a str>,
}

impl<'a> Columns<'a> {
    pub fn new(input: Input<'a>, table: &'a Reading) -> Self {
        let names = table.column_names.lines().collect();
        Self { input, table, layout: input.layout.unwrap_or_default(), names }
    }

    fn count(&self) -> usize {
        self.table.shape.1
    }

    fn heading(&self, column: usize) -> Option<&'a str> {
        self.names.get(column).copied().filter(|name| !name.is_empty())
    }

    pub fn name(&self, column: usize) -> String {
        self.heading(column).map_or_else(|| format!("column {}", column + 1), str::to_owned)
    }

    fn has_row_names(&self) -> bool {
        self.table.notes.iter().any(|note| matches!(note, Note::RowNames { .. }))
    }

    /// The column that `wanted`, the value of `option`, names or numbers.
    pub fn find(&self, option: &str, wanted: &str) -> Result<usize, Failure> {
        let (wanted, number) = (wanted.trim(), wanted.trim().parse::<usize>().ok());
        let ambiguous = |why: String| {
            refusal(self.input, format!("{option} `{}` is ambiguous: {why}", excerpt(wanted)))
        };
        match (&self.named(wanted)[..], number) {
            (&[first, second, ..], _) => Err(ambiguous(format!(
                "it fits `{}` and `{}`, columns {} and {} of the numbers",
                excerpt(self.names[first]),
                excerpt(self.names[second]),
                first + 1,
                second + 1
            ))
            .help("give the exact name, or the column's number")),
            (&[column], Some(number))
                if number != column + 1 && (1..=self.count()).contains(&number) && self.layout.header.is_none() =>
            {
                Err(ambiguous(format!("it is a column's number, and the name of column {}", column + 1))
                    .help("give --layout-a header for the name, or --layout-a ignore-names for the number"))
            }
            (&[column], _) => Ok(column),
            ([], Some(number)) => {
                // A spreadsheet shows row names as a column, and R and pandas do not.
                let is_open = self.has_row_names() && self.layout.row_names.is_none();
                let exists = |column: &usize| *column < self.count();
                let beside_names = number.checked_sub(1).filter(exists);
                let with_names = number.checked_sub(2).filter(|column| is_open && exists(column));
                if beside_names.is_some() && with_names.is_some() {
                    return Err(ambiguous("the first column names the rows, and may or may not count".into())
                        .help("give the column's name, or --layout-a row-names to count from the first column of numbers"));
                }
                beside_names.or(with_names).ok_or_else(|| self.unknown(option, wanted))
            }
            ([], None) => Err(self.unknown(option, wanted)),
        }
    }

    /// Those that fit by the strictest spelling that fits any.
    fn named(&self, wanted: &str) -> Vec<usize> {
        let (loose, is_number) = (folded(wanted), wanted.parse::<f64>().is_ok());
        let fits_loosely = |name: &str| !loose.is_empty() && !is_number && folded(name) == loose;
        let spellings: [&dyn Fn(&str) -> bool; 3] =
            [&|name| name == wanted, &fits_loosely, &|name| {
                name.split_once(['(', '[', '（']).is_some_and(|(name, _unit)| fits_loosely(name))
            }];
        let fitting = |fits: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..self.count()).filter(|&j| self.heading(j).is_some_and(fits)))
        };
        spellings.into_iter().map(fitting).find(|found| !found.is_empty()).unwrap_or_default()
    }

    fn unknown(&self, option: &str, wanted: &str) -> Failure {
        let message = format!("{option} `{}` is no column of numbers", excerpt(wanted));
        let mut choices = match self.count() {
            0 => "there are none".to_owned(),
            count if self.names.is_empty() => {
                format!("the columns have no names, so give a number from 1 to {count}")
            }
            count => {
                let shown = (0..count.min(MOST_NAMES_SHOWN))
                    .map(|j| format!("`{}`", excerpt(&self.name(j))));
                let more = if count > MOST_NAMES_SHOWN { ", …" } else { "" };
                format!("they are {}{more}, or 1 to {count}", Vec::from_iter(shown).join(", "))
            }
        };
        if self.has_row_names() {
            choices += "; the first column of the file is taken for row names";
        }
        let failure = refusal(self.input, format!("{message}: {choices}"));
        if !self.table.notes.iter().any(|note| matches!(note, Note::Heading { .. })) {
            return failure;
        }
        failure.help(
            "the names are those of the last line above the numbers, \
             which must have a cell for each column, the row names too",
        )
    }

    /// The columns of a list, which has none twice and does not have the response.
    pub fn find_all(
        &self,
        option: &str,
        list: &[String],
        response: usize,
    ) -> Result<Vec<usize>, Failure> {
        let mut found = Vec::new();
        for wanted in list {
            let column = self.find(option, wanted)?;
            if column == response || found.contains(&column) {
                let fault = if column == response { ", which is the response" } else { " twice" };
                return Err(refusal(
                    self.input,
                    format!("{option} has `{}`{fault}", excerpt(&self.name(column))),
                ));
            }
            found.push(column);
        }
        Ok(found)
    }

    /// All but the response. A first column that counts the rows may be a variable, such as time, or
    /// their labels. Its name tells, and so does being the only predictor.
    pub fn others(&self, response: usize) -> Result<Vec<usize>, Failure> {
        let is_label = self.heading(0).is_none_or(|name| COUNTERS.contains(&&*folded(name)));
        if is_label
            && response != 0
            && self.count() > 2
            && self.table.notes.contains(&Note::Counter)
        {
            let why = "the table is ambiguous: its first column counts the rows, so it may name them or be a predictor";
            return Err(refusal(self.input, why).help(
                "give --layout-a row-names to leave it out, or --layout-a no-row-names to fit it",
            ));
        }
        Ok((0..self.count()).filter(|&column| column != response).collect())
    }
}

/// Without case, and without the spaces or what R and SQL put in their place.
fn folded(name: &str) -> String {
    name.to_lowercase().replace(|c: char| c.is_whitespace() || matches!(c, '_' | '.'), "")
}
