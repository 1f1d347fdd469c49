//! Text from a file, on its way to a terminal.

/// One short line with no control character. The end is kept, since it says where the fault is.
pub(crate) fn printable(text: &str) -> String {
    const KEPT: usize = 150;
    let escaped = |c: char| if c.is_control() { c.escape_debug().collect() } else { vec![c] };
    let mut characters: Vec<char> = text.chars().flat_map(escaped).collect();
    if characters.len() > 2 * KEPT {
        characters.splice(KEPT..characters.len() - KEPT, ['…']);
    }
    String::from_iter(characters)
}

#[test]
fn a_flood_is_cut_and_an_escape_is_shown() {
    assert_eq!(printable("`f64\u{1b}[2J`\n"), r"`f64\u{1b}[2J`\n");
    let cut = printable(&format!("unknown `{}` at line 7", "é".repeat(5000)));
    assert!(cut.chars().count() == 301 && cut.ends_with("at line 7"), "{cut}");
}
