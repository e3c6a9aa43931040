//! Reads a folder or a zip archive: a folder or a file for each label, texts and labels in parallel files, or tables.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::LazyLock;

use regex::bytes::RegexSet;
use sentsh_io::decoding::report_encoding;
use sentsh_io::format::open_file;
use sentsh_io::input::{Documents, Input};
use sentsh_io::names;
use sentsh_io::options::DatasetOptions;
use sentsh_io::table::{Format, Grid, Purpose, Shape, trimmed};
use sentsh_labels::label;
use sentsh_runtime::text::{counted, list};
use sentsh_runtime::{Context, Result, bail, cancel, ensure, notice};

use super::collection::{Collection, UNLABELLED};
use super::guess::Guess;
use super::paths::{self, Member};
use super::roles::Roles;
use super::{labelled, one_hot, parallel};

/// With more different file names than this, the names are those of texts or shards, and not of labels.
const MAX_NAMED_LABELS: usize = 30;

/// Adds the rows of `inputs`, the files of the dataset `name`, to `rows`.
pub fn collect(name: &str, inputs: Vec<Input>, options: &DatasetOptions, rows: &mut Collection) -> Result<()> {
    let members = Member::all(inputs);
    let mut folder = Folder { name, options, rows, members: members.iter().collect(), ignored: Vec::new() };
    folder.ignore(Member::is_not_data);
    folder.read_mapping()?;
    if has_one_text_per_file(&folder.members, options) {
        folder.read_documents()?;
    } else {
        folder.ignore_own_output();
        folder.ignore_files_outside_splits();
        folder.ignore_copies();
        folder.read_parallel_files()?;
        folder.read_tables()?;
    }
    if !folder.ignored.is_empty() {
        let count = counted(folder.ignored.len(), "file");
        notice(format!("{name}: did not read {count}: {}.", list(&folder.ignored, 6)));
    }
    Ok(())
}

/// Whether the files in the subfolders are one text each, and not lists of texts or tables.
fn has_one_text_per_file(members: &[&Member], options: &DatasetOptions) -> bool {
    let mut folders: BTreeMap<_, Vec<&Member>> = BTreeMap::new();
    for member in members.iter().filter(|member| member.could_be_document()) {
        folders.entry(&member.folder).or_default().push(member);
    }
    let Some(largest) = folders.values().max_by_key(|files| files.len()).filter(|_| folders.len() > 1) else {
        return false;
    };
    let is_one_line = |member: &&Member| {
        member.input.read_to_string(Some(encoding_rs::UTF_8)).is_ok_and(|text| !text.trim().contains('\n'))
    };
    let has_labels = |member: &&Member| {
        let is_labelled_table = |grid: Grid| grid.len() > 3 && Roles::require(&grid, options).is_ok();
        largest.iter().any(|other| other.holds_labels() && other.pairing_key() == member.pairing_key())
            || open_file(&member.input, options, Purpose::Labelled).and_then(Grid::read).is_ok_and(is_labelled_table)
    };
    (largest.len() > 1 || folders.values().flatten().all(is_one_line))
        && !largest.iter().all(|member| member.is_named_for_sentiment())
        && !largest.iter().take(3).all(has_labels)
}

/// Whether sentsh wrote this file. A file that cannot be opened is reported later, when it is read as data.
fn is_own_output(member: &Member) -> bool {
    static STARTS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new([
            // Results as CSV and as JSON, and a classifier.
            r"\Amodel,dataset,",
            r#"\A\{\s*"format":\s*\d+,\s*"metric":"#,
            r#"(?s-u)\A.{8}\{"__metadata__":\{"sentsh""#,
            // Predictions with a header, with no header, and as JSON.
            r"(?-u)\A.*(predicted|suggested)(_\d+)?[,;\t|]confidence",
            r"(?-u)\A(.*[,;\t|][01]\.\d{4}([,;\t|](true|false|-?\d+\.\d{4}))*\r?\n)+.*\z",
            r#"(?-u)"(predicted|suggested)(_\d+)?": ?"[^"]*", ?"confidence(_\d+)?": ?[01]"#,
        ])
        .expect("the patterns are valid")
    });
    if matches!(&*member.extension(), "parquet" | "xlsx") {
        let table = open_file(&member.input, &DatasetOptions::default(), Purpose::Labelled);
        let has_predictions =
            |shape: &Shape| ["predicted", "confidence"].iter().all(|name| names::find(&shape.names, name).is_some());
        return table.is_ok_and(|table| has_predictions(&table.shape));
    }
    let mut start = Vec::new();
    member.input.bytes().is_ok_and(|bytes| bytes.take(1 << 16).read_to_end(&mut start).is_ok())
        && STARTS.is_match(&start)
}

/// Reads a table, with one more column for each Hive partition in its path.
fn read_table(member: &Member, options: &DatasetOptions) -> Result<Grid> {
    let mut grid = Grid::read(open_file(&member.input, options, Purpose::Labelled)?)?;
    for (key, value) in &member.partitions {
        if names::find(&grid.shape.names, key).is_none() {
            grid = grid.with_column(key, |_| value.clone());
        }
    }
    Ok(one_hot::decode(grid))
}

struct Folder<'a> {
    name: &'a str,
    options: &'a DatasetOptions,
    rows: &'a mut Collection,
    /// The files that have not been read or ignored yet.
    members: Vec<&'a Member>,
    ignored: Vec<&'a str>,
}

/// A table with no label column, and the label that its path gives it.
struct Unlabelled<'a> {
    member: &'a Member,
    label: String,
    grid: Grid,
    roles: Roles,
}

impl<'a> Folder<'a> {
    fn take(&mut self, mut wanted: impl FnMut(&'a Member) -> bool) -> Vec<&'a Member> {
        self.members.extract_if(.., |member| wanted(member)).collect()
    }

    fn ignore(&mut self, unwanted: impl FnMut(&'a Member) -> bool) {
        let taken = self.take(unwanted);
        self.ignored.extend(taken.iter().map(|member| member.path.as_str()));
    }

    /// Ignores reports and predictions that were saved beside the data, unless there is no other data.
    fn ignore_own_output(&mut self) {
        let (outputs, data): (Vec<&Member>, Vec<&Member>) =
            self.members.iter().partition(|member| is_own_output(member));
        if !outputs.is_empty() && !data.is_empty() {
            let paths: Vec<&str> = outputs.iter().map(|member| member.path.as_str()).collect();
            notice(format!("{}: did not read what looks like output of sentsh: {}.", self.name, list(&paths, 6)));
            self.members = data;
        }
    }

    /// If there is a train file, a file whose name has no split is either not data or a copy of all the rows.
    fn ignore_files_outside_splits(&mut self) {
        if self.members.iter().any(|member| member.split == Some(0)) {
            self.ignore(|member| member.split.is_none());
        }
    }

    /// `train.csv` and `train.jsonl` hold the same rows.
    fn ignore_copies(&mut self) {
        let mut stems = foldhash::HashSet::default();
        self.ignore(|member| member.is_table() && !stems.insert(member.path.rsplit_once('.').map(|(stem, _)| stem)));
    }

    /// Reads the names of numbered labels, from lines such as `0<TAB>negative`.
    fn read_mapping(&mut self) -> Result<()> {
        for member in self.take(Member::is_mapping) {
            let content = member.input.read_to_string(None)?;
            for (line, number) in content.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
                let Some((left, right)) = line.trim().split_once(['\t', ' ', ',', ':', '=']) else {
                    bail!("{}, line {number}: expected a number and a name", member.input);
                };
                let (class, name) = if right.trim().parse::<i64>().is_ok() { (right, left) } else { (left, right) };
                self.rows.label_names.insert(label::canonical(class), name.into());
            }
            notice(format!("{}: the names of the labels come from {}.", self.name, member.path));
        }
        Ok(())
    }

    /// Reads folders that are named for a label and hold a file for each text.
    fn read_documents(&mut self) -> Result<()> {
        let layout = format!("{}, which has a folder for each label", self.name);
        self.options.refuse(&["text", "label", "separator", "header"], layout)?;
        let mut documents = Documents::default();
        let encoding = self.options.charset()?;
        for member in self.take(Member::could_be_document) {
            cancel::check()?;
            let label = member.folder.as_deref().unwrap_or_default();
            let get_location = || member.input.to_string();
            if paths::is_unlabelled(label) {
                self.rows.leave_out(1, UNLABELLED, get_location);
                continue;
            }
            let (text, detected) = documents.read(&member.input, encoding)?;
            self.rows.check_encoding(&member.input, detected)?;
            report_encoding(self.name, detected);
            // One text may be called `test.txt`, so only the folders name the split.
            let split = member.path.rsplit('/').skip(1).find_map(names::split_of);
            self.rows.file = Some(get_location().into());
            self.rows.add(split.unwrap_or(0), trimmed(&text), label, None, 0, get_location)?;
        }
        notice(format!("{}: each file is one text, and the name of its folder is its label.", self.name));
        self.ignore(|_| true);
        Ok(())
    }

    /// Reads pairs of files such as `val_text.txt` and `val_labels.txt`.
    fn read_parallel_files(&mut self) -> Result<()> {
        for labels in self.members.clone().into_iter().filter(|member| member.holds_labels()) {
            let holds_texts = |member: &&Member| !member.holds_labels() && member.pairing_key() == labels.pairing_key();
            let Some(texts) = self.members.iter().copied().find(holds_texts) else { continue };
            self.take(|member| member.path == texts.path || member.path == labels.path);
            parallel::collect(texts, labels, self.options, self.rows)?;
            notice(format!("{}: the texts are in {}, and their labels in {}.", self.name, texts.path, labels.path));
        }
        Ok(())
    }

    /// Reads the remaining files. Their labels are in a column, or else in their paths.
    fn read_tables(&mut self) -> Result<()> {
        let mut members = std::mem::take(&mut self.members);
        members.sort_by_key(|member| member.split.unwrap_or(0));
        let path_labels = paths::labels(&members);
        let mut first: Option<(Shape, Roles)> = None;
        let mut unlabelled = Vec::new();
        let mut without_text = None;
        for (member, label) in members.into_iter().zip(path_labels) {
            let grid = read_table(member, self.options)?;
            let Some(mut roles) = self.choose_roles(&grid, first.as_ref())? else {
                self.ignored.push(&member.path);
                without_text.get_or_insert(grid);
                continue;
            };
            if !roles.label_is_certain && paths::is_sentiment(&label) {
                roles.label = None;
            }
            if roles.label.is_none() {
                unlabelled.push(Unlabelled { member, label, grid, roles });
                continue;
            }
            labelled::collect(&grid, &roles, member.split.unwrap_or(0), None, self.rows)?;
            if first.as_ref().is_none_or(|(shape, _)| shape.names != grid.shape.names) {
                roles.announce(&grid.shape, self.options);
                first.get_or_insert((grid.shape, roles));
            }
        }
        self.label_by_path(unlabelled, first.is_some())?;
        if let Some(grid) = without_text.filter(|_| self.rows.is_empty()) {
            Roles::require(&grid, self.options)?;
        }
        Ok(())
    }

    /// The roles in `grid`: those of the `first` labelled table where it has the same columns, or else new guesses.
    fn choose_roles(&self, grid: &Grid, first: Option<&(Shape, Roles)>) -> Result<Option<Roles>> {
        if grid.is_empty() {
            return Ok(None);
        }
        match first.and_then(|(shape, roles)| roles.transfer(shape, &grid.shape)) {
            Some(roles) if roles.label.is_some() => Ok(Some(roles)),
            // The label column may have another name here, or the table may have no labels.
            Some(roles) => {
                let new_guess = Roles::choose(grid, self.options).ok().flatten();
                Ok(new_guess.filter(|new_guess| new_guess.label_is_certain).or(Some(roles)))
            }
            None => Roles::choose(grid, self.options),
        }
    }

    fn label_by_path(&mut self, files: Vec<Unlabelled>, others_have_labels: bool) -> Result<()> {
        let is_label = |name: &str| {
            !name.is_empty() && !paths::is_unlabelled(name) && (!others_have_labels || paths::is_sentiment(name))
        };
        let labels: BTreeSet<&str> =
            files.iter().map(|file| file.label.as_str()).filter(|name| is_label(name)).collect();
        ensure!(
            labels.len() <= MAX_NAMED_LABELS,
            "{}: no labels were found in its {}. If each file is one text, put the files in a folder for each label",
            self.name,
            counted(files.len(), "file")
        );
        paths::check_distinct(&labels).context(self.name)?;
        // A name such as `2024.csv` is not the label if a column could be.
        let could_have_labels = |file: &&Unlabelled| {
            !paths::is_sentiment(&file.label) && Guess::new(&file.grid).could_have_labels(file.roles.text)
        };
        if self.rows.is_empty()
            && let Some(file) = files.iter().find(|file| labels.is_empty() || could_have_labels(file))
        {
            Roles::require(&file.grid, self.options)?;
        }
        let mut descriptions = Vec::new();
        for Unlabelled { member, label, grid, roles } in &files {
            let label = Some(label.as_str()).filter(|name| is_label(name));
            labelled::collect(grid, roles, member.split.unwrap_or(0), label, self.rows)?;
            if let Some(label) = label {
                descriptions.push(format!("`{label}` for {}", member.path));
                if grid.shape.format != Format::Lines {
                    roles.announce(&grid.shape, self.options);
                }
            }
        }
        if !descriptions.is_empty() {
            notice(format!("{}: the labels come from the file names: {}.", self.name, list(&descriptions, 6)));
        }
        Ok(())
    }
}
