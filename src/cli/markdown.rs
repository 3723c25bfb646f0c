//! Tables in Markdown.

/// The columns after the first `words` hold numbers.
pub fn table(heads: &[&str], words: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |\n", Vec::from_iter(cells.iter().map(|cell| escaped(cell))).join(" | "))
    };
    let rule = String::from_iter((0..heads.len()).map(|at| if at < words { "|---" } else { "|--:" }));
    line(heads.iter().map(|head| head.to_string()).collect())
        + &rule
        + "|\n"
        + &String::from_iter(rows.into_iter().map(line))
}

pub fn escaped(text: &str) -> String {
    let spelt = |letter: char| match letter {
        '\\' | '|' | '<' | '`' | '*' => format!("\\{letter}"),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    // Brackets are common in signatures, and make a link only before a parenthesis.
    text.chars().map(spelt).collect::<String>().replace("](", "]\\(")
}
