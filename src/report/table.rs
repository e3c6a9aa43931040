//! A table that is independent of the file format. Cells hold unescaped text, which each format escapes and styles.

use sentsh_runtime::text::percent;
use sentsh_statistics::Metric;

use crate::experiment::Standing;

/// Rows under a header. The first cell of a row is its name.
#[derive(Default)]
pub struct Table {
    /// Distinguishes it from the other tables of its section. It may be empty.
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<Field>>,
    /// A last row that is shown separately.
    pub footer: Option<Vec<Field>>,
}

/// One cell.
#[derive(Clone, Default)]
pub struct Field {
    pub text: String,
    pub kind: Kind,
    /// The standard deviation of a score.
    pub deviation: Option<String>,
    /// The paper's figure for a score.
    pub published: Option<String>,
    pub standing: Standing,
    /// How dark it is in a heat map, from 0 to 1.
    pub shade: Option<f64>,
}

/// What a cell holds, which decides how it is aligned and whether it may wrap.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// A name or a score. Scores are left-aligned, because only some have a mark or a deviation after them.
    #[default]
    Short,
    Number,
    Prose,
    Code,
}

impl Field {
    pub fn new(kind: Kind, text: impl Into<String>) -> Field {
        Field { text: text.into(), kind, ..Field::default() }
    }

    pub fn short(text: impl Into<String>) -> Field {
        Field::new(Kind::Short, text)
    }

    pub fn number(text: impl Into<String>) -> Field {
        Field::new(Kind::Number, text)
    }

    /// A score, with the paper's figure beside it.
    pub fn score(metric: Metric, score: Option<f64>, published: Option<f64>) -> Field {
        let text = score.map(|score| metric.number(score)).unwrap_or_default();
        Field { published: published.map(percent), ..Field::short(text) }
    }

    pub fn shaded(self, shade: f64) -> Field {
        Field { shade: Some(shade), ..self }
    }

    /// The cell as text, such as `45.1 ±0.5 (45.6)`. `marks` has the opening and closing markup for the best score, and
    /// for a score that is not significantly worse.
    pub fn inline(&self, escape: fn(&str) -> String, marks: [[&str; 2]; 2]) -> String {
        let [open, close] = match self.standing {
            Standing::Best => marks[0],
            Standing::Close => marks[1],
            Standing::Behind => [""; 2],
        };
        let published = self.published.as_ref().map(|published| format!(" ({published})")).unwrap_or_default();
        format!("{open}{}{close}{}{published}", escape(&self.text), escape(&self.spread()))
    }

    /// The standard deviation as ` ±0.5`, or an empty string.
    pub fn spread(&self) -> String {
        self.deviation.as_ref().map(|deviation| format!(" ±{deviation}")).unwrap_or_default()
    }
}

/// A row called `name`.
pub fn row(name: &str, fields: impl IntoIterator<Item = Field>) -> Vec<Field> {
    [Field::short(name)].into_iter().chain(fields).collect()
}

impl Table {
    /// An untitled table. Short rows are padded with empty cells.
    pub fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<Field>>,
    ) -> Table {
        let empty = Table { header: header.into_iter().map(Into::into).collect(), ..Table::default() };
        Table { rows: rows.into_iter().map(|row| empty.padded(row)).collect(), ..empty }
    }

    fn padded(&self, mut row: Vec<Field>) -> Vec<Field> {
        row.resize(self.header.len(), Field::default());
        row
    }

    pub fn titled(self, title: impl Into<String>) -> Table {
        Table { title: title.into(), ..self }
    }

    pub fn with_footer(self, row: Vec<Field>) -> Table {
        Table { footer: Some(self.padded(row)), ..self }
    }

    /// The rows, and then the footer.
    pub fn all_rows(&self) -> impl Iterator<Item = &Vec<Field>> {
        self.rows.iter().chain(&self.footer)
    }

    /// Whether any cell is shaded.
    pub fn is_heat_map(&self) -> bool {
        self.rows.iter().flatten().any(|field| field.shade.is_some())
    }

    /// Whether a column is aligned to the right.
    pub fn is_number(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].kind == Kind::Number)
    }
}
