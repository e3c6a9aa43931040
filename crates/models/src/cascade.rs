//! A fast student that passes the texts it is unsure of to a slow teacher.

use std::sync::Arc;

use ndarray::Array2;
use sentsh_runtime::Result;
use sentsh_runtime::archive::{Writer, field};
use sentsh_statistics::Calibration;
use serde_json::{Value, json};

use crate::fitted::{Loader, predict_rows};
use crate::{Fitted, RunContext};

/// The name of this family in a saved classifier.
pub(super) const KIND: &str = "cascade";

pub(super) struct Cascade {
    pub student: Box<dyn Fitted>,
    pub teacher: Arc<dyn Fitted>,
    /// It is applied to the teacher's probabilities only. The student has learned the calibrated ones.
    pub calibration: Option<Calibration>,
    /// The student answers if its [margin](compute_margins) is at least this.
    pub min_margin: f32,
    /// The share of held-out texts that went to the teacher.
    pub teacher_share: f64,
}

/// For each text, the lead of its most probable label over the next. It is 0 if `student` knows none of the words.
pub(super) fn compute_margins(student: &dyn Fitted, texts: &[&str], probabilities: &Array2<f32>) -> Vec<f32> {
    let margins = texts.iter().zip(probabilities.rows()).map(|(text, row)| {
        let (first, second) = row
            .fold((0.0, 0.0), |(first, second): (f32, f32), &value| (first.max(value), second.max(first.min(value))));
        if student.has_known_word(text) == Some(false) { 0.0 } else { first - second }
    });
    margins.collect()
}

impl Fitted for Cascade {
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let mut probabilities = self.student.probabilities(texts, context)?;
        let margins = compute_margins(&*self.student, texts, &probabilities);
        let unsure: Vec<usize> = (0..texts.len()).filter(|&index| margins[index] < self.min_margin).collect();
        predict_rows(texts, &unsure, &mut probabilities, |texts| {
            let mut probabilities = self.teacher.probabilities(texts, context)?;
            if let Some(calibration) = &self.calibration {
                for row in probabilities.rows_mut() {
                    calibration.apply(row.into_slice().expect("rows are contiguous"));
                }
            }
            Ok(probabilities)
        })?;
        Ok(probabilities)
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        self.teacher.has_known_word(text)
    }

    fn parameters(&self) -> usize {
        self.student.parameters() + self.teacher.parameters()
    }

    fn estimate_cost(&self) -> f64 {
        self.student.estimate_cost() + self.teacher_share * self.teacher.estimate_cost()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.student.has_classes(classes) && self.teacher.has_classes(classes)
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        Ok(json!({
            "kind": KIND,
            "student": self.student.store(writer)?,
            "teacher": self.teacher.store(writer)?,
            "calibration": self.calibration,
            "min_margin": self.min_margin,
            "teacher_share": self.teacher_share,
        }))
    }
}

pub(super) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let calibration: Option<Calibration> = field(content, "calibration")?;
    calibration.as_ref().map_or(Ok(()), Calibration::check)?;
    Ok(Box::new(Cascade {
        student: loader.restore(&content["student"])?,
        teacher: loader.restore(&content["teacher"])?.into(),
        calibration,
        min_margin: field(content, "min_margin")?,
        teacher_share: field(content, "teacher_share")?,
    }))
}
