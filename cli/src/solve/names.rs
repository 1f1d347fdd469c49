//! Matching the rows of B to those of A by their names.

use std::collections::{HashMap, HashSet};

use tilework_formats::excerpt;

use super::meaning::{Table, entry};
use crate::Failure;

/// For each row of A its row of B, unless they are in order. Both have as many rows.
pub fn order(a: Table, b: Table) -> Result<Option<Vec<usize>>, Failure> {
    let [of_a, of_b] = [a, b].map(|table| Vec::from_iter(table.reading.row_names.lines()));
    if of_a.is_empty() || of_b.is_empty() {
        return check_unmarked(a, b).map(|()| None);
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

/// Refuses a pair of which one has row names, and the other has them in a place that may mean
/// something else.
fn check_unmarked(a: Table, b: Table) -> Result<(), Failure> {
    let (a_path, b_path) = (a.input.path.display(), b.input.path.display());
    let [of_a, of_b, columns] =
        [&a.reading.row_names, &b.reading.row_names, &a.reading.column_names]
            .map(|names| Vec::from_iter(names.lines()));
    if permutation(&columns, &of_b).is_some_and(|order| !order.is_sorted()) {
        let message = format!(
            "the rows of {b_path} are named as the columns of {a_path} in another order, \
             and the rows of {a_path} have no names"
        );
        return Err(Failure::data(message).help(BY_POSITION));
    }
    let is_unsaid = b.input.layout.is_none_or(|layout| layout.row_names.is_none());
    if is_unsaid && b.reading.shape.1 > 1 && !of_a.is_empty() {
        let numbers = (0..of_a.len()).map(|row| entry(&b.reading.matrix, row).re.to_string());
        let numbers = Vec::from_iter(numbers);
        if permutation(&of_a, &Vec::from_iter(numbers.iter().map(String::as_str))).is_some() {
            let message = format!(
                "{b_path}: the table is ambiguous: its first column has the row names of {a_path}"
            );
            return Err(Failure::data(message).help("give --layout-b row-names or no-row-names"));
        }
    }
    Ok(())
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
