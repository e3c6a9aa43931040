//! The charts and heat maps of a report as standalone SVG files. The template escapes all text.

use std::collections::HashSet;
use std::path::Path;

use minijinja::{Value, context};
use sentsh_runtime::text::{counted, excerpt};
use sentsh_runtime::{Result, atomic, ensure, notice};

use super::chart::{CHARACTER_WIDTH, Chart, WIDTH};
use super::document::Document;
use super::html;
use super::table::{Field, Table};
use crate::experiment::Standing;

const TEMPLATE: &str = concat!(include_str!("templates/plot.svg"), include_str!("templates/figure.svg"));
const STYLE: &str = concat!(include_str!("templates/figure.css"), include_str!("templates/palette.css"));
/// The most characters of a legend entry, of a heat map's cell, and of a title in a file name.
const MAX_TEXT_LENGTH: usize = 50;
const LEGEND_LINE_HEIGHT: f64 = 15.0;
const CELL_HEIGHT: usize = 22;

/// Writes each figure of `document` beside `path`. For `out.svg`, the files are named `out-SECTION-TITLE.svg`.
pub fn save_figures(document: &Document, path: &Path) -> Result<()> {
    let mut names = HashSet::new();
    let mut listing = String::new();
    for section in &document.sections {
        let charts = section.charts.iter().map(|chart| (&chart.title, build_chart_context(chart)));
        let heat_maps = section.tables.iter().filter(|table| table.is_heat_map());
        for (title, figure) in charts.chain(heat_maps.map(|table| (&table.title, build_heat_map_context(table)))) {
            let title = if title.is_empty() { section.title.into() } else { format!("{}: {title}", section.title) };
            let base_name = slugify_title(&title);
            let mut name = base_name.clone();
            let mut number = 1;
            while !names.insert(name.clone()) {
                number += 1;
                name = format!("{base_name}-{number}");
            }
            let mut file_name = path.file_stem().unwrap_or_default().to_owned();
            file_name.push(format!("-{name}.svg"));
            let output_path = path.with_file_name(file_name);
            let values = context! { title, figure, style => Value::from_safe_string(STYLE.into()) };
            // XML forbids these two code points, as it does the control characters that rendering replaces.
            let svg = html::render_template(TEMPLATE, values)?.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
            atomic::write_bytes(&output_path, svg)?;
            listing += &format!("\n  {}", output_path.display());
        }
    }
    ensure!(!names.is_empty(), "{}: the report has no charts to save", path.display());
    notice(format!("Saved {}:{listing}", counted(names.len(), "chart")));
    Ok(())
}

/// The ASCII letters and digits of `title` in lower case, with a hyphen between words.
fn slugify_title(title: &str) -> String {
    let title = title.to_ascii_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").chars().take(2 * MAX_TEXT_LENGTH).collect()
}

/// The approximate width of `text`, in pixels.
fn measure_text(text: &str) -> f64 {
    (console::measure_text_width(text) as f64 * CHARACTER_WIDTH).round()
}

/// A chart, with its legend wrapped into lines above it.
fn build_chart_context(chart: &Chart) -> Value {
    let mut legend = Vec::new();
    let (mut x, mut y) = (f64::INFINITY, 0.0);
    for (name, class) in html::collect_legend(std::slice::from_ref(chart)) {
        let name = excerpt(name, MAX_TEXT_LENGTH);
        let entry_width = measure_text(&name) + 34.0;
        if x + entry_width > WIDTH {
            (x, y) = (8.0, y + LEGEND_LINE_HEIGHT);
        }
        legend.push(context! { name, class, x, y });
        x += entry_width;
    }
    let legend_height = y + 4.0;
    let height = legend_height + chart.get_plot_bottom() + 38.0;
    context! { width => WIDTH, height, legend, legend_height, chart => chart.template_context() }
}

/// A table with shaded cells. Each column is as wide as its longest text.
fn build_heat_map_context(table: &Table) -> Value {
    let header: Vec<Field> = table.header.iter().map(Field::short).collect();
    let rows: Vec<&Vec<Field>> = [&header].into_iter().chain(table.all_rows()).collect();
    let format_field = |field: &Field| excerpt(&field.text, MAX_TEXT_LENGTH) + field.spread().as_str();
    let mut cells = Vec::new();
    let mut x = 0.0;
    for column in 0..header.len() {
        let width = rows.iter().map(|row| measure_text(&format_field(&row[column]))).fold(24.0, f64::max) + 12.0;
        cells.extend(rows.iter().enumerate().map(|(index, row)| {
            let field = &row[column];
            context! {
                x, width,
                y => index * CELL_HEIGHT,
                height => CELL_HEIGHT,
                text => format_field(field),
                opacity => format!("{:.2}", 0.6 * field.shade.unwrap_or_default()),
                class => match field.standing {
                    Standing::Best => "best",
                    Standing::Close => "close",
                    Standing::Behind => "",
                },
            }
        }));
        x += width;
    }
    context! { width => x, height => rows.len() * CELL_HEIGHT, cells }
}
