//! The main tables of a report as LaTeX with booktabs. The file compiles on its own, and also works with `\input`.

use indexmap::IndexSet;
use sentsh_runtime::text::{excerpt, list_with_and};

use super::table::{Field, Table};
use super::{document, provenance};
use crate::experiment::Results;

const FRAME: &str = include_str!("templates/frame.tex");
/// A float cannot break across pages, so a longer table is continued in another.
const MAX_ROWS: usize = 40;

/// The labels of the tables are `tab:FILE_STEM:SECTION`, so that a document can include several files.
pub fn render(results: &Results, file_stem: &str) -> String {
    let board = results.leaderboard();
    let mut lines = Vec::new();
    let mut scores = document::scores(&board, ["Bold", "Underlined"]);
    scores.notes.extend(format_failure_note(results));
    let [intervals, wins] = document::statistics(&board);
    for (name, section) in [("scores", scores), ("intervals", intervals), ("wins", wins)] {
        let label = format!("tab:{}:{name}", escape_label(file_stem));
        let rows = body(&section.tables);
        for (page, rows) in rows.chunks(MAX_ROWS).enumerate() {
            let table = &section.tables[0];
            lines.push(if page == 0 {
                table_environment(table, rows, &section.caption, &label, &section.notes)
            } else {
                let caption = format!("{}, continued.", section.title);
                table_environment(table, rows, &caption, &format!("{label}-{}", page + 1), &[])
            });
        }
    }
    // Failures and provenance are written as LaTeX comments.
    for section in [provenance::failures(results), provenance::origins(results)] {
        for table in &section.tables {
            lines.push(format!("% {}: {}", section.title, table.header.join("; ")));
            lines.extend(table.rows.iter().map(|row| {
                let texts: Vec<_> = row.iter().map(|field| excerpt(&field.text, 400)).collect();
                format!("%   {}", texts.join("; "))
            }));
        }
    }
    FRAME.replace("% TABLES", &lines.join("\n"))
}

/// A sentence that names the cells with a failed run, if there are any.
fn format_failure_note(results: &Results) -> Option<String> {
    let cells: IndexSet<String> = results
        .failures
        .iter()
        .map(|failure| format!("{} on {}", excerpt(&failure.model, 60), excerpt(&failure.dataset, 60)))
        .collect();
    let cells = Vec::from_iter(cells);
    (!cells.is_empty()).then(|| format!("Runs of {} failed, and no score includes them.", list_with_and(&cells, 8)))
}

/// Encodes `text` for `\label`, so that different texts give different labels. A space becomes `+20+`.
fn escape_label(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.chars().map(|c| if is_safe(c) { c.into() } else { format!("+{:X}+", u32::from(c)) }).collect()
}

/// The rows of tables that have the same header, each table under its title.
fn body(tables: &[Table]) -> Vec<String> {
    let field = |field: &Field| field.inline(cell, [[r"\textbf{", "}"], [r"\underline{", "}"]]);
    let line = |row: &Vec<Field>| format!(r"{} \\", row.iter().map(field).collect::<Vec<_>>().join(" & "));
    let mut lines = Vec::new();
    for table in tables {
        if !table.title.is_empty() {
            let columns = table.header.len();
            let title = cell(&table.title);
            lines.push(format!(r"\addlinespace\multicolumn{{{columns}}}{{l}}{{\emph{{{title}}}}} \\"));
        }
        lines.extend(table.rows.iter().map(line));
        lines.extend(table.footer.iter().map(|row| format!(r"\midrule {}", line(row))));
    }
    lines
}

/// A `table*` float with the header of `table`. The `notes` follow the caption.
fn table_environment(table: &Table, rows: &[String], caption: &str, label: &str, notes: &[String]) -> String {
    let columns: String =
        (0..table.header.len()).map(|column| if table.is_number(column) { 'r' } else { 'l' }).collect();
    let header = table.header.iter().map(|name| cell(name)).collect::<Vec<_>>().join(" & ");
    let rows = rows.join("\n");
    let caption = escape(caption);
    let notes: String = notes.iter().map(|note| format!("\\sentshnote{{{}}}\n", escape(note))).collect();
    format!(
        r"\begin{{table*}}[tp]
\centering\small
\sentshfit{{\begin{{tabular}}{{{columns}}}
\toprule
{header} \\
\midrule
{rows}
\bottomrule
\end{{tabular}}}}
\caption{{{caption}}}
\label{{{label}}}
{notes}\end{{table*}}
"
    )
}

fn cell(text: &str) -> String {
    escape(&excerpt(text, 60))
}

/// Escapes `text`, so that LaTeX prints it literally in any font encoding.
fn escape(text: &str) -> String {
    let escaped = |c| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        // Without braces, these could be read as an argument of a preceding line break, or form a ligature.
        '[' | ']' | '*' | '`' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".into(),
        '-' => "-{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        '"' => r"\texttt{\char34}".into(),
        '±' => r"$\pm$".into(),
        '→' => r"$\rightarrow$".into(),
        '…' => r"\dots{}".into(),
        '–' => "{--}".into(),
        '—' => "{---}".into(),
        '’' => "'".into(),
        _ if c.is_ascii() => c.into(),
        _ => format!(r"\sentshchar{{{:04X}}}{{{c}}}", u32::from(c)),
    };
    excerpt(text, usize::MAX).chars().map(escaped).collect()
}
