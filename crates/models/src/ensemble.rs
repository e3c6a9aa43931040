//! Ensembles: a weighted mean of several models' probabilities.

use std::fmt;

use ndarray::Array2;
use sentsh_data::{Row, Training};
use sentsh_runtime::archive::{Writer, field};
use sentsh_runtime::{Result, ensure};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::context::{FitOptions, RunContext};
use crate::data_size::DataSize;
use crate::family::{Family, Fit, Model, Parts, Properties};
use crate::fitted::{Fitted, Loader, any_known};
use crate::report::Report;

/// The name of this family in a saved classifier.
pub(super) const KIND: &str = "ensemble";

/// Each member starts with a pseudo-count of this many dev rows, so that a small dev split cannot give it zero weight.
const PRIOR_ROWS: f32 = 5.0;
/// The number of iterations of expectation maximisation.
const ITERATIONS: usize = 100;

/// A recipe for an ensemble.
#[derive(Debug)]
struct Ensemble {
    members: Parts,
    /// The weight of each member. If there are none yet, they are fitted on dev.
    weights: Option<Vec<f32>>,
}

impl Model {
    /// The mean of the members' probabilities, with weights that are fitted on dev.
    pub fn ensemble(members: Vec<Model>) -> Result<Model> {
        Ok(Model::new(Ensemble { members: Parts::new("ensemble", members)?, weights: None }))
    }
}

impl Family for Ensemble {
    fn properties(&self) -> Properties<'_> {
        let members = self.members.combine_properties("Ensemble");
        Properties { needs_dev: self.weights.is_none() || members.needs_dev, ..members }
    }

    fn fit(&self, training: &Training, options: &FitOptions, context: &RunContext) -> Result<Fit> {
        let dev_texts = training.dev.texts();
        let dev_classes = training.classes_of(&training.dev);
        let mut members = Vec::new();
        let mut tuned_members = Vec::new();
        let mut chosen_by_members = Vec::new();
        let mut dev_probabilities = Vec::new();
        for member in self.parts() {
            let fit = member.recipe.fit(training, options, context)?;
            dev_probabilities.push(fit.fitted.probabilities(&dev_texts, context)?);
            members.push(fit.fitted);
            tuned_members.push(fit.tuned);
            chosen_by_members.push(fit.report.chosen);
        }
        let weights = self.weights.clone().unwrap_or_else(|| fit_weights(&dev_probabilities, &dev_classes));

        let mut report =
            Report::on_dev(&dev_classes, &weighted_sum(dev_probabilities, &weights), options.metric, &training.labels);
        let rounded_weights = weights.iter().map(|weight| (f64::from(*weight) * 1e3).round() / 1e3);
        report.chosen.insert("weights".into(), rounded_weights.collect());
        report.chosen.insert("members".into(), chosen_by_members.into());
        let tuned = Model::new(Ensemble { members: Parts(tuned_members), weights: Some(weights.clone()) });
        Ok(Fit { fitted: Box::new(FittedEnsemble { members, weights }), report, tuned })
    }

    fn estimated_memory(&self, size: &DataSize) -> usize {
        self.members.estimated_memory_of_each(size).sum()
    }

    fn precompute(&self, rows: &[&Row]) -> Result<Model> {
        Ok(Model::new(Ensemble { members: self.members.precomputed(rows)?, weights: self.weights.clone() }))
    }

    fn parts(&self) -> &[Model] {
        &self.members.0
    }
}

impl Serialize for Ensemble {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.members, &self.weights).serialize(serializer)
    }
}

impl fmt::Display for Ensemble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ensemble({})", self.members)
    }
}

/// A trained ensemble.
pub(super) struct FittedEnsemble {
    pub members: Vec<Box<dyn Fitted>>,
    pub weights: Vec<f32>,
}

impl Fitted for FittedEnsemble {
    fn probabilities(&self, texts: &[&str], context: &RunContext) -> Result<Array2<f32>> {
        let of_each = self.members.iter().map(|member| member.probabilities(texts, context));
        Ok(weighted_sum(of_each.collect::<Result<_>>()?, &self.weights))
    }

    fn has_known_word(&self, text: &str) -> Option<bool> {
        any_known(self.members.iter().map(|member| member.has_known_word(text)))
    }

    fn parameters(&self) -> usize {
        self.members.iter().map(|member| member.parameters()).sum()
    }

    fn estimate_cost(&self) -> f64 {
        self.members.iter().map(|member| member.estimate_cost()).sum()
    }

    fn has_classes(&self, classes: usize) -> bool {
        self.members.iter().all(|member| member.has_classes(classes))
    }

    fn store<'a>(&'a self, writer: &mut Writer<'a>) -> Result<Value> {
        let members = self.members.iter().map(|member| member.store(writer)).collect::<Result<Vec<_>>>()?;
        Ok(json!({ "kind": KIND, "model": members, "weights": self.weights }))
    }
}

pub(super) fn restore(content: &Value, loader: &Loader) -> Result<Box<dyn Fitted>> {
    let stored_members = content["model"].as_array().into_iter().flatten();
    let members = stored_members.map(|member| loader.restore(member)).collect::<Result<Vec<_>>>()?;
    let weights: Vec<f32> = field(content, "weights")?;
    ensure!(!members.is_empty() && members.len() == weights.len(), "the ensemble needs one weight for each member");
    Ok(Box::new(FittedEnsemble { members, weights }))
}

/// The weighted sum of the members' probabilities.
fn weighted_sum(members: Vec<Array2<f32>>, weights: &[f32]) -> Array2<f32> {
    let weighted = members.into_iter().zip(weights).map(|(probabilities, &weight)| probabilities * weight);
    weighted.reduce(|sum, more| sum + more).expect("an ensemble has members")
}

/// The mixture weights that maximise the likelihood of the true classes, found by expectation maximisation.
fn fit_weights(members: &[Array2<f32>], true_classes: &[Option<usize>]) -> Vec<f32> {
    let mut weights = vec![1.0 / members.len() as f32; members.len()];
    let mut likelihoods = vec![0.0; members.len()];
    for _ in 0..ITERATIONS {
        let mut counts = vec![PRIOR_ROWS; members.len()];
        for (row, class) in true_classes.iter().enumerate() {
            let Some(class) = *class else { continue };
            for (member, probabilities) in members.iter().enumerate() {
                likelihoods[member] = weights[member] * probabilities[(row, class)] + 1e-30;
            }
            let total: f32 = likelihoods.iter().sum();
            for (count, likelihood) in counts.iter_mut().zip(&likelihoods) {
                *count += likelihood / total;
            }
        }
        let total: f32 = counts.iter().sum();
        weights = counts.iter().map(|count| count / total).collect();
    }
    weights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_better_member_gets_most_of_the_weight() {
        let member =
            |right: f32| Array2::from_shape_fn((200, 2), |(_, class)| if class == 0 { right } else { 1.0 - right });
        let weights = fit_weights(&[member(0.9), member(0.3)], &[Some(0); 200]);
        assert!(weights[0] > 0.9 && (weights[0] + weights[1] - 1.0).abs() < 1e-6);
    }
}
