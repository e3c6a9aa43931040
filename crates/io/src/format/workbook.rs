//! Spreadsheets: xlsx, and the other formats that calamine reads.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use calamine::{Data, DataRef, Reader as _, SheetType, SheetVisible, Sheets};
use indexmap::IndexMap;
use sentsh_runtime::text::list;
use sentsh_runtime::{Context, Error, Result, cancel, failure, memory, notice};
use ssfmt::{DateSystem, FormatOptions};

use super::workbook_cell::{CellFormat, convert_cell};
use crate::input::{Stream, read_whole};
use crate::names;
use crate::packing::{check_ratio, unpacked_size};
use crate::table::{Format, HEAD_RECORDS, Record, Request, Table, Value, header};

/// Whether `start` is that of a zip archive (xlsx, ods) or of a compound file (xls).
pub fn is_recognised(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0")
}

/// Opens the sheet that is most like a table of texts. Visible sheets with the same header are read with it, as one
/// table with a column `sheet`.
pub fn open(bytes: Stream, request: &Request) -> Result<Table> {
    let source_name = request.source_name;
    request.options.refuse(&["separator", "encoding"], format_args!("{source_name}, which is a workbook"))?;
    let sheets = read_sheets(bytes, request).context(source_name)?;
    let best =
        sheets.iter().rev().max_by_key(|sheet| sheet.rank()).ok_or_else(|| failure!("{source_name} is empty"))?;
    let best_name = best.name.clone();
    let best_header = best.header.clone();
    let (chosen, ignored): (Vec<Sheet>, Vec<Sheet>) = sheets
        .into_iter()
        .partition(|sheet| sheet.name == best_name || (sheet.is_visible && headers_match(&sheet.header, &best_header)));
    if !ignored.is_empty() {
        notice(format!("{source_name}: of its sheets, read {} and skipped {}.", titles(&chosen), titles(&ignored)));
    } else if chosen.len() > 1 {
        notice(format!("{source_name}: read the sheets {} as one table.", titles(&chosen)));
    }
    let mut tables = Vec::new();
    for sheet in chosen {
        let mut table = Table::new(source_name, Format::Sheet, Vec::new(), sheet.records.into_iter())?;
        header::extract(&mut table, request);
        tables.push((sheet.name, table));
    }
    if tables.len() == 1 { Ok(tables.remove(0).1) } else { concatenate(tables, source_name) }
}

/// Whether one header has all the names of the other, which has several or names a column of texts.
fn headers_match(first: &[String], second: &[String]) -> bool {
    let (shorter, longer) = if first.len() < second.len() { (first, second) } else { (second, first) };
    let is_specific = shorter.len() > 1 || shorter.iter().any(|name| names::suggests_text(name));
    is_specific && shorter.iter().all(|name| longer.contains(name))
}

/// The rows of all `sheets`, with their columns matched by name, and the name of their sheet in a last column.
fn concatenate(sheets: Vec<(String, Table)>, source_name: &str) -> Result<Table> {
    // A column is identified by its name in lower case, and by how many earlier columns have that name.
    let mut columns: IndexMap<(String, usize), String> = IndexMap::new();
    let mut targets = Vec::new();
    for (_, table) in &sheets {
        let names = &table.shape.names;
        let find_target = |(column, name): (usize, &String)| {
            let occurrence = names[..column].iter().filter(|earlier| names::same(earlier, name)).count();
            let entry = columns.entry((name.to_lowercase(), occurrence));
            let target = entry.index();
            entry.or_insert_with(|| name.clone());
            target
        };
        targets.push(Vec::from_iter(names.iter().enumerate().map(find_target)));
    }
    let mut records = Vec::new();
    let mut record = Record::default();
    for ((sheet_name, mut table), targets) in sheets.into_iter().zip(targets) {
        while table.read(&mut record)? {
            let mut cells = vec![("", Value::Null); columns.len()];
            for (&target, cell) in targets.iter().zip(record.cells.iter().zip(record.values.iter().cloned())) {
                cells[target] = cell;
            }
            cells.push((&sheet_name, Value::Text));
            let (cells, values): (Vec<&str>, Vec<Value>) = cells.into_iter().unzip();
            records.push(Record { cells: cells.into(), values, line: record.line, ..Record::default() });
        }
    }
    let mut names: Vec<String> = columns.into_values().collect();
    names.push(names::unused("sheet", &names));
    Table::new(source_name, Format::Sheet, names, records.into_iter())
}

struct Sheet {
    name: String,
    is_visible: bool,
    records: Vec<Record>,
    /// The names in its header, in lower case.
    header: Vec<String>,
    known_names: usize,
}

impl Sheet {
    fn rank(&self) -> (bool, usize, usize) {
        (self.is_visible, self.known_names.min(2), self.records.len())
    }
}

fn titles(sheets: &[Sheet]) -> String {
    list(&Vec::from_iter(sheets.iter().map(|sheet| format!("`{}`", sheet.name))), 8)
}

/// All worksheets that are not empty.
fn read_sheets(bytes: Stream, request: &Request) -> Result<Vec<Sheet>> {
    let bytes = read_whole(bytes)?;
    memory::check("the workbook", &[unpacked_size(&bytes)? as usize])?;
    let mut workbook = Workbook {
        file_size: bytes.len() as u64,
        file: calamine::open_workbook_auto_from_rs(Cursor::new(Arc::from(bytes))).map_err(damaged)?,
        as_displayed: request.is_for_prediction(),
        text_bytes: 0,
        cell_count: 0,
    };
    let mut sheets = Vec::new();
    for sheet in workbook.file.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet)
    {
        let records = to_records(workbook.read_cells(&sheet.name)?);
        let head: Vec<Record> = records.iter().filter(|row| !row.is_blank()).take(HEAD_RECORDS).cloned().collect();
        if head.is_empty() {
            continue;
        }
        let header_row = header::find_header(&head, request);
        let names = header_row.into_iter().flat_map(|row| &head[row].cells).map(|name| name.trim().to_lowercase());
        sheets.push(Sheet {
            name: sheet.name,
            is_visible: sheet.visible == SheetVisible::Visible,
            records,
            header: names.filter(|name| !name.is_empty()).collect(),
            known_names: header::named_row(&head, &request.hints).map_or(0, |(_, count)| count),
        });
    }
    Ok(sheets)
}

fn damaged(error: impl std::fmt::Display) -> Error {
    failure!("the workbook cannot be read. It may be truncated or protected by a password: {error}")
}

struct Workbook {
    file: Sheets<Cursor<Arc<[u8]>>>,
    file_size: u64,
    /// Whether cells are read as the spreadsheet displays them. Training reads the stored values, because one label
    /// can have several number formats.
    as_displayed: bool,
    /// The size of the sheets that have been read so far.
    text_bytes: usize,
    cell_count: usize,
}

/// The text and the value of each cell that is not empty, by its row and column.
type Cells = BTreeMap<(u32, u32), (String, Value)>;

impl Workbook {
    /// The cells of a sheet. Memory is checked after each cell, because one distant cell makes the table huge, and
    /// any number of cells can share one long text.
    fn read_cells(&mut self, name: &str) -> Result<Cells> {
        let as_displayed = self.as_displayed;
        let convert = |data: Data, format: Option<&CellFormat>| match data {
            // A formula that failed counts as a missing label.
            Data::Error(_) if !as_displayed => ("#N/A".into(), Value::Text),
            data => convert_cell(data, format.filter(|_| as_displayed)),
        };
        let mut cells = Cells::new();
        let Sheets::Xlsx(file) = &mut self.file else {
            let range = self.file.worksheet_range(name).map_err(damaged)?;
            let first_row = range.start().map_or(0, |(row, _)| row);
            for (row, column, data) in range.used_cells() {
                cells.insert((first_row + row as u32, column as u32), convert(data.clone(), None));
            }
            return Ok(cells);
        };
        let date_system = if file.has_1904_epoch() { DateSystem::Date1904 } else { DateSystem::Date1900 };
        let options = FormatOptions { date_system, ..Default::default() };
        let mut reader = file.worksheet_cells_reader(name).map_err(damaged)?;
        let formats: Vec<_> = reader.styles().iter().map(|style| CellFormat::from_style(style, &options)).collect();
        let earlier_cells = self.cell_count;
        let mut rows = 0;
        let mut columns = 0;
        while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(damaged)? {
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            let (text, value) = convert(cell.get_value().clone().into(), formats.get(style).and_then(Option::as_ref));
            let (row, column) = cell.get_position();
            rows = rows.max(row as usize + 1);
            columns = columns.max(column as usize + 1);
            self.text_bytes += text.len();
            self.cell_count = earlier_cells + rows * columns;
            let location = format_args!("sheet `{name}`, row {}, column {}", row + 1, column + 1);
            check_ratio(self.file_size, self.text_bytes as u64).context(location)?;
            memory::check("the cells read so far", &[2 * self.text_bytes + 128 * self.cell_count]).context(location)?;
            cancel::check()?;
            cells.insert((row, column), (text, value));
        }
        Ok(cells)
    }
}

/// The rows and columns from the first cell that is not empty to the last.
fn to_records(mut cells: Cells) -> Vec<Record> {
    let span = |indexes: Vec<u32>| Some(*indexes.iter().min()?..=*indexes.iter().max()?);
    let (rows, columns) = cells.keys().copied().unzip();
    let Some((rows, columns)) = span(rows).zip(span(columns)) else { return Vec::new() };
    let to_record = |row: u32| {
        let mut record = Record { line: row as usize + 1, ..Record::default() };
        for column in columns.clone() {
            let (text, value) = cells.remove(&(row, column)).unwrap_or((String::new(), Value::Null));
            record.push(&text, value);
        }
        record
    };
    rows.map(to_record).collect()
}
