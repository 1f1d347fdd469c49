//! Matching the rows of B to those of A by their names.

use std::collections::{HashMap, HashSet};

use tilework_formats::{Note, excerpt};

use super::meaning::Table;
use crate::Failure;

/// For each row of A its row of B, unless they are in order. Both have as many rows.
pub fn order(a: Table, b: Table) -> Result<Option<Vec<usize>>, Failure> {
    let [of_a, of_b] = [a, b].map(|table| Vec::from_iter(table.reading.row_names.lines()));
    if of_a.is_empty() || of_b.is_empty() {
        check_column_names(a, b)?;
        check_first_columns(a, b)?;
        return Ok(None);
    }
    if let Some(order) = permutation(&of_a, &of_b) {
        return Ok((!order.is_sorted()).then_some(order));
    }
    let [keys_a, keys_b] = [&of_a, &of_b].map(|names| Vec::from_iter(names.iter().map(key)));
    let [set_a, set_b] = [&keys_a, &keys_b].map(HashSet::<&String>::from_iter);
    // pandas and R number the rows that have no names.
    if (counts(&of_a) || counts(&of_b)) && set_a.is_disjoint(&set_b) {
        return Ok(None);
    }
    let (a_path, b_path) = (a.input.path.display(), b.input.path.display());
    let (row, why) = match keys_b.iter().position(|key| !set_a.contains(key)) {
        Some(row) => (row, format!("no row of {a_path} has that name")),
        None => {
            let row = keys_a.iter().zip(&keys_b).position(|(a, b)| a != b).unwrap_or(0);
            (row, format!("that of {a_path} is `{}`, and names repeat", excerpt(of_a[row])))
        }
    };
    let name = excerpt(of_b[row]);
    Err(Failure::data(format!("{b_path}: row {} is named `{name}`, but {why}", row + 1))
        .help(BY_POSITION))
}

const BY_POSITION: &str =
    "name the rows alike, or give --layout-b ignore-names to take them in their order";

/// Refuses a B whose rows are named as A's columns in another order.
fn check_column_names(a: Table, b: Table) -> Result<(), Failure> {
    let (a_path, b_path) = (a.input.path.display(), b.input.path.display());
    let [of_b, columns] =
        [&b.reading.row_names, &a.reading.column_names].map(|names| Vec::from_iter(names.lines()));
    if permutation(&columns, &of_b).is_some_and(|order| !order.is_sorted()) {
        let message = format!(
            "the rows of {b_path} are named as the columns of {a_path} in another order, \
             and the rows of {a_path} have no names"
        );
        return Err(Failure::data(message).help(BY_POSITION));
    }
    Ok(())
}

/// Refuses first columns that have the same distinct numbers, which may then name the rows.
fn check_first_columns(a: Table, b: Table) -> Result<(), Failure> {
    let (Some(mut of_a), Some(mut of_b)) = (possible_names(a), possible_names(b)) else {
        return Ok(());
    };
    // pandas and R number the rows of any B, and an identity may begin as A does.
    let is_chance = match Vec::from_iter(b.reading.row_names.lines()) {
        names if names.is_empty() => b.is_binary(),
        names => of_a == of_b && counts(&names),
    };
    of_a.sort_by(f64::total_cmp);
    of_b.sort_by(f64::total_cmp);
    let is_shared = of_a == of_b && of_a.len() > 1 && of_a.is_sorted_by(|x, y| x < y);
    if !is_shared || is_chance || a.input.path == b.input.path {
        return Ok(());
    }
    let unnamed = [a, b].into_iter().filter(|table| table.reading.row_names.is_empty());
    let give = |word| {
        Vec::from_iter(unnamed.clone().map(|table| format!("{} {word}", table.input.flag)))
            .join(" ")
    };
    let (a_path, b_path) = (a.input.path.display(), b.input.path.display());
    let message = format!(
        "the tables are ambiguous: the first columns of {a_path} and {b_path} have the same \
         values, so they may name the rows or hold numbers"
    );
    Err(Failure::data(message).help(format!(
        "give {} to match the rows by name, or {} for numbers",
        give("row-names"),
        give("no-row-names")
    )))
}

/// A table's row names if they are numbers, or else a first column that could be taken for them.
fn possible_names(Table { input, reading }: Table) -> Option<Vec<f64>> {
    if !reading.row_names.is_empty() {
        return reading.row_names.lines().map(|name| name.replace(',', ".").parse().ok()).collect();
    }
    let is_unsaid = input.layout.is_none_or(|layout| layout.row_names.is_none());
    let has_names = reading.notes.iter().any(|note| matches!(note, Note::RowNames { .. }));
    (is_unsaid && !has_names && reading.shape.1 > 1).then(|| reading.first_column.clone())
}

/// Where each of `wanted` is among `names`, if they are in one order, or are the same set with no
/// name twice. Names that match exactly come before those that are only spelled alike.
fn permutation(wanted: &[&str], names: &[&str]) -> Option<Vec<usize>> {
    let by = |key: fn(&&str) -> String| {
        if wanted.iter().map(key).eq(names.iter().map(key)) {
            return Some((0..names.len()).collect());
        }
        let mut rows: HashMap<_, _> = names.iter().map(key).zip(0..).collect();
        wanted.iter().map(|name| rows.remove(&key(name))).collect()
    };
    (wanted.len() == names.len()).then(|| by(|&name| name.to_owned()).or_else(|| by(key)))?
}

/// A name without its case and spaces. A whole number is the same as `7`, `07` and `7.0`.
fn key(name: &&str) -> String {
    match name.strip_suffix(".0").unwrap_or(name).parse::<i64>() {
        Ok(number) => number.to_string(),
        Err(_) => name.split_whitespace().collect::<String>().to_lowercase(),
    }
}

/// Whether the names are 0, 1, … or 1, 2, …, perhaps as R prints them: `[1,]`.
fn counts(names: &[&str]) -> bool {
    let numbers = names.iter().map(|name| name.trim_matches(['[', ',', ']']).parse().ok());
    [0, 1].into_iter().any(|start| numbers.clone().eq((start..start + names.len()).map(Some)))
}
