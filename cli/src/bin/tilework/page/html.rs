//! Pieces of markup. Whatever comes from a file goes through [`text`].

use std::fmt::Display;

pub fn text(value: impl Display) -> String {
    html_escape::encode_quoted_attribute(&value.to_string()).into_owned()
}

pub fn paragraph(content: impl Display) -> String {
    format!("<p>{}</p>\n", text(content))
}

pub fn heading(title: &str, explanation: impl Display) -> String {
    format!("<h2>{}</h2>\n{}", text(title), paragraph(explanation))
}

pub fn table(headings: Vec<&str>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let head: String = headings.iter().map(|name| format!("<th>{}</th>", text(name))).collect();
    let cell = |content| format!("<td>{}</td>", text(content));
    let row = |row: Vec<_>| format!("<tr>{}</tr>\n", String::from_iter(row.into_iter().map(cell)));
    let body: String = rows.map(row).collect();
    format!("<div class='scroll'><table>\n<tr>{head}</tr>\n{body}</table></div>\n")
}
