//! A report as GitHub-flavoured Markdown: all its tables, and no charts.

use sentsh_runtime::text::excerpt;

use super::document::{self, Document};
use super::table::Table;
use crate::experiment::Results;

pub fn render(results: &Results) -> String {
    render_document(&document::of_results(&results.leaderboard(), ["Bold", "Italic"], Vec::new()))
}

pub fn render_document(document: &Document) -> String {
    let mut blocks = vec![format!("# {}", escape(&document.title))];
    if let Some(headline) = &document.headline {
        blocks.push(format!("**In short:** {}", escape(headline)));
    }
    for section in &document.sections {
        blocks.extend([format!("## {}", section.title), escape(&section.format_caption_with_notes())]);
        for table in &section.tables {
            if !table.title.is_empty() {
                blocks.push(format!("### {}", escape(&table.title)));
            }
            blocks.push(pipe_table(table));
        }
    }
    format!("{}\n", blocks.join("\n\n"))
}

fn pipe_table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let alignment = |column| if table.is_number(column) { "--:".to_owned() } else { ":--".to_owned() };
    let mut lines = vec![
        line(table.header.iter().map(|name| escape(name)).collect()),
        line((0..table.header.len()).map(alignment).collect()),
    ];
    for row in table.all_rows() {
        lines.push(line(row.iter().map(|field| field.inline(escape, [["**", "**"], ["*", "*"]])).collect()));
    }
    lines.join("\n")
}

/// Puts `text` on one line, and escapes everything that would be read as Markdown or HTML.
fn escape(text: &str) -> String {
    let escaped = |c| match c {
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' => format!("\\{c}"),
        _ => String::from(c),
    };
    excerpt(text, usize::MAX).chars().map(escaped).collect()
}
