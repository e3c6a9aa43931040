//! Chooses the best model of a table on dev.

use sentsh_models::{FitOptions, Model};
use sentsh_runtime::{Context, Error, Result, bail};
use sentsh_statistics::mean;

use super::{DatasetInfo, ModelInfo, Results};

impl Results {
    /// The model that scored best on the dataset's dev split. For a `best_of`, it is the candidate that won.
    ///
    /// If the dataset has no dev split, models that needed none have no dev score yet. They are trained again here, with
    /// the dev split that the other models set aside.
    pub fn best(&self, dataset: &str) -> Result<Model> {
        let dataset = self.dataset(dataset)?;
        if self.is_shard() {
            // The best model may belong to another shard.
            return Err(Error::Finished);
        }
        let mut best: Option<(f64, &ModelInfo)> = None;
        for info in &self.models {
            if let Some(score) = self.dev_score(info, dataset).context(&info.name)?
                && best.is_none_or(|(highest, _)| score > highest)
            {
                best = Some((score, info));
            }
        }
        let Some((_, info)) = best else { bail!("no model was trained on {}", dataset.name) };
        let Some(model) = &info.model else {
            bail!(
                "{} has the best dev score, but a results file does not contain models. Build it again from its \
                 recipe: {}",
                info.name,
                info.recipe
            )
        };
        let chosen: Vec<_> = self.runs_of(&info.name, &dataset.name).map(|run| run.chosen.get("hash")).collect();
        let won_every_run = |candidate: &&Model| {
            chosen.iter().all(|hash| hash.is_some_and(|hash| *hash == candidate.digest().to_string()))
        };
        Ok(model.candidates().iter().find(won_every_run).unwrap_or(model).named(&info.name))
    }

    /// The model's mean score on dev. `None` if it was not trained: it failed, or it is another system's predictions.
    fn dev_score(&self, info: &ModelInfo, dataset: &DatasetInfo) -> Result<Option<f64>> {
        if info.model.as_ref().is_some_and(|model| model.recipe.external_predictions().is_some()) {
            return Ok(None);
        }
        let mut scores = Vec::new();
        for run in self.runs_of(&info.name, &dataset.name) {
            let training = dataset.trainings.get(run.fold.map_or(0, |fold| fold - 1));
            match (run.dev_score, &info.model, training) {
                (Some(score), _, _) => scores.push(score),
                (None, Some(model), Some(training)) => {
                    let options = FitOptions {
                        seed: Some(run.seed),
                        metric: self.metric,
                        run: self.run_settings,
                        ..Default::default()
                    };
                    scores.extend(model.train(&training.with_dev()?, &options)?.report().dev_score);
                }
                _ => bail!("it has no dev score, and a results file does not have the rows to compute one"),
            }
        }
        Ok((!scores.is_empty()).then(|| mean(scores)))
    }
}
