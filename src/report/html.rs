//! A report as one self-contained HTML page with no JavaScript. The template escapes all text.

use indexmap::IndexMap;
use minijinja::{Environment, Value, context};
use sentsh_runtime::text::{excerpt, printable};
use sentsh_runtime::{Result, failure};

use super::chart::Chart;
use super::document::{self, Document, Section};
use super::figures;
use super::table::{Field, Kind, Table};
use crate::experiment::{Results, Standing};

const PAGE: &str = concat!(include_str!("templates/plot.svg"), include_str!("templates/page.html"));
const STYLE: &str = concat!(include_str!("templates/page.css"), include_str!("templates/palette.css"));
/// A table with more columns gets less padding.
const MAX_COLUMNS_WITH_FULL_PADDING: usize = 12;

/// The report of an experiment, with its charts.
pub fn build_document(results: &Results) -> Document {
    let board = results.leaderboard();
    document::of_results(&board, ["Bold", "Underlined"], figures::sections(&board))
}

pub fn render_document(document: &Document) -> Result<String> {
    let page = context! {
        title => document.title.as_str(),
        headline => document.headline.as_deref().unwrap_or_default(),
        style => Value::from_safe_string(STYLE.into()),
        sections => document.sections.iter().map(section_context).collect::<Vec<_>>(),
    };
    render_template(PAGE, page)
}

/// Renders an HTML or SVG `template`. It escapes `values`, and replaces control characters.
pub fn render_template(template: &str, values: Value) -> Result<String> {
    // The extension of the name turns escaping on.
    let page =
        Environment::new().render_named_str("page.html", template, values).map_err(|error| failure!("{error}"))?;
    // A checkout on Windows may give the templates carriage returns, which are not printable.
    Ok(format!("{}\n", printable(&page.replace('\r', ""))))
}

fn section_context(section: &Section) -> Value {
    let tables = |tables: &[Table]| tables.iter().map(table_context).collect::<Vec<_>>();
    let collapsed =
        section.collapsed.iter().map(|(title, group)| context! { title => title.as_str(), tables => tables(group) });
    let legend = collect_legend(&section.charts).into_iter().map(|(name, class)| context! { name, class });
    context! {
        id => section.title.to_lowercase().replace(' ', "-"),
        title => section.title,
        caption => section.format_caption_with_notes(),
        tables => tables(&section.tables),
        collapsed => collapsed.collect::<Vec<_>>(),
        charts => section.charts.iter().map(Chart::template_context).collect::<Vec<_>>(),
        legend => legend.collect::<Vec<_>>(),
    }
}

/// One legend for all `charts`, with the CSS class of each distinct series name.
pub fn collect_legend(charts: &[Chart]) -> IndexMap<&str, String> {
    let mut classes = IndexMap::new();
    for chart in charts.iter().filter(|chart| !chart.has_categorical_y()) {
        for series in chart.series.iter().filter(|series| !series.points.is_empty()) {
            classes.insert(series.name.as_str(), series.class());
        }
    }
    classes
}

fn table_context(table: &Table) -> Value {
    let is_number: Vec<bool> = (0..table.header.len()).map(|column| table.is_number(column)).collect();
    let row = |row: &Vec<Field>| -> Value {
        row.iter().zip(&is_number).map(|(field, &is_number)| field_context(field, is_number)).collect()
    };
    let header: Vec<Field> = table.header.iter().map(Field::short).collect();
    let any = |test: fn(&Field) -> bool| table.rows.iter().flatten().any(test);
    let class = classes([
        ("heat", table.is_heat_map()),
        ("wide", any(|field| matches!(field.kind, Kind::Prose | Kind::Code))),
        ("tight", table.header.len() > MAX_COLUMNS_WITH_FULL_PADDING),
    ]);
    context! {
        title => table.title.as_str(),
        class,
        header => row(&header),
        rows => table.rows.iter().map(row).collect::<Vec<_>>(),
        footer => table.footer.iter().map(row).collect::<Vec<_>>(),
    }
}

fn field_context(field: &Field, is_number: bool) -> Value {
    let class = classes([
        ("number", is_number),
        ("prose", field.kind == Kind::Prose),
        ("code", field.kind == Kind::Code),
        ("best", field.standing == Standing::Best),
        ("close", field.standing == Standing::Close),
        ("zero", field.shade.is_some() && field.text == "0"),
    ]);
    context! {
        class,
        text => excerpt(&field.text, if field.kind == Kind::Short { 60 } else { usize::MAX }),
        spread => field.spread(),
        published => field.published.clone().unwrap_or_default(),
        shade => field.shade.map(|shade| format!("{shade:.2}")).unwrap_or_default(),
    }
}

/// The value of a `class` attribute, from the names whose condition is true.
fn classes<const N: usize>(names: [(&str, bool); N]) -> String {
    names.into_iter().filter_map(|(name, applies)| applies.then_some(name)).collect::<Vec<_>>().join(" ")
}
