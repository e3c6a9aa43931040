//! Rows with suspect labels in the terminal.

use std::fmt::{self, Display, Formatter};

use sentsh_runtime::text::{MAX_LINES, counted, excerpt, percent, table, with_commas, write_omitted};

use crate::experiment::{Suspect, Suspects};

impl Display for Suspects {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let model = excerpt(&self.model, 60);
        let checked = counted(self.checked, "row");
        if self.rows.is_empty() {
            return write!(f, "No label looks wrong: {model} agrees with all {checked}.");
        }
        writeln!(
            f,
            "{} most likely to have a wrong label, of {} that {model} disagrees with among {checked}.\n\
             The model can be wrong too, so read each text before you change its label.\n",
            counted(self.rows.len(), "row"),
            with_commas(self.disagreements)
        )?;
        let line = |suspect: &Suspect| {
            vec![
                suspect.row.line.map(|line| line.to_string()).unwrap_or_default(),
                excerpt(&suspect.row.label, 20),
                excerpt(&suspect.suggested, 20),
                percent(suspect.confidence.into()) + "%",
                suspect.row.text.to_string(),
            ]
        };
        let header = ["line", "label", "suggested", "confidence", "text"].map(String::from).to_vec();
        let lines = [header].into_iter().chain(self.rows.iter().take(MAX_LINES).map(line));
        f.write_str(&table(lines, |column| column == 0 || column == 3))?;
        write_omitted(f, self.rows.len(), "row")
    }
}
