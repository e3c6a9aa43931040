//! The losses of linear models, as functions of the scores z = x·W + b.

use ndarray::{Array2, s};
use sentsh_compute::simd::{dot, sigmoid, softmax, vectorised};
use serde::Serialize;

/// The loss of one training row.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Loss {
    /// −ln softmax(z) at the true label.
    Logistic,
    /// Σ max(0, 1 − y·z)², with y = 1 for the true label and −1 for the others.
    SquaredHinge,
}

/// The labels of the training rows, and the loss that compares scores with them.
pub struct Targets {
    pub loss: Loss,
    /// How many scores a row has: one if there are two labels, and otherwise one for each label.
    pub width: usize,
    /// For each score, 1 if it belongs to the row's true label, and otherwise 0. In distillation it is a probability.
    pub one_hot: Vec<f32>,
    /// For each score, the sample weight of its row.
    pub weights: Vec<f32>,
}

impl Targets {
    pub fn new(loss: Loss, classes: Vec<usize>, labels: usize, weights: Vec<f32>) -> Self {
        let scored_classes = if labels == 2 { 1..2 } else { 0..labels };
        let width = scored_classes.len();
        let mut one_hot = Vec::with_capacity(classes.len() * width);
        for class in classes {
            one_hot.extend(scored_classes.clone().map(|scored| f32::from(scored == class)));
        }
        let weights = weights.iter().flat_map(|&weight| std::iter::repeat_n(weight, width)).collect();
        Targets { loss, width, one_hot, weights }
    }

    /// The targets of a student: a row of the teacher's `probabilities` for each text. Only the primal solver takes them.
    pub fn from_probabilities(probabilities: &Array2<f32>) -> Self {
        let scored = probabilities.slice(s![.., usize::from(probabilities.ncols() == 2)..]);
        let one_hot: Vec<f32> = scored.iter().copied().collect();
        Targets { loss: Loss::Logistic, width: scored.ncols(), weights: vec![1.0; one_hot.len()], one_hot }
    }

    /// The second derivative of a typical row's loss.
    pub fn typical_curvature(&self) -> f64 {
        match self.loss {
            Loss::Logistic => 0.15,
            Loss::SquaredHinge => 1.4,
        }
    }

    fn is_multinomial(&self) -> bool {
        self.loss == Loss::Logistic && self.width > 1
    }

    /// The weighted sum of the losses of all rows.
    pub fn total_loss(&self, scores: &[f32]) -> f64 {
        if self.is_multinomial() {
            let mut probabilities = scores.to_vec();
            softmax(&mut probabilities, self.width);
            return self.weighted_sum(&probabilities, |p, target| {
                if target > 0.0 { -target * p.max(f32::MIN_POSITIVE).ln() } else { 0.0 }
            });
        }
        match self.loss {
            Loss::Logistic => self.weighted_sum(scores, |z, target| {
                (1.0 - target) * z.max(0.0) + target * (-z).max(0.0) + softplus(-z.abs())
            }),
            Loss::SquaredHinge => self.weighted_sum(scores, |z, target| {
                let sign = 2.0 * target - 1.0;
                (1.0 - sign * z).max(0.0).powi(2)
            }),
        }
    }

    /// Σ weight · `term`(value, one-hot target).
    fn weighted_sum(&self, values: &[f32], term: impl Fn(f32, f32) -> f32) -> f64 {
        let mut sum = 0.0;
        for ((&value, &target), weight) in values.iter().zip(&self.one_hot).zip(&self.weights) {
            sum += f64::from(weight * term(value, target));
        }
        sum
    }

    /// Replaces `scores` with the gradient of the loss at them. Returns the second derivative along `direction`.
    pub fn differentiate(&self, scores: &mut [f32], direction: &[f32]) -> f64 {
        // The Hessian of the multinomial loss is diag(p) − p·pᵀ. This is the part that comes from p·pᵀ.
        let mut outer_product_term = 0.0;
        if self.is_multinomial() {
            softmax(scores, self.width);
            let rows = scores.chunks_exact(self.width).zip(direction.chunks_exact(self.width));
            for ((probabilities, direction), weight) in rows.zip(self.weights.iter().step_by(self.width)) {
                let projection: f32 = probabilities.iter().zip(direction).map(|(p, d)| p * d).sum();
                outer_product_term += f64::from(weight * projection.powi(2));
            }
        }
        // The diagonal part of the Hessian, times `direction`.
        let mut products = vec![0.0; scores.len()];
        vectorised! {
            let terms = scores.iter_mut().zip(&mut products).zip(direction).zip(&self.one_hot).zip(&self.weights);
            for ((((z, product), d), target), weight) in terms {
                let (derivative, second_derivative) = match (self.loss, self.width) {
                    (Loss::Logistic, 1) => (sigmoid(*z) - target, sigmoid(*z) * (1.0 - sigmoid(*z))),
                    // The softmax above has already turned z into a probability.
                    (Loss::Logistic, _) => (*z - target, *z),
                    (Loss::SquaredHinge, _) => {
                        let sign = 2.0 * target - 1.0;
                        if sign * *z < 1.0 { (2.0 * (*z - sign), 2.0) } else { (0.0, 0.0) }
                    }
                };
                *z = weight * derivative;
                *product = weight * second_derivative * d;
            }
        }
        (dot(&products, direction) - outer_product_term).max(0.0)
    }
}

/// ln(1 + eᶻ), without overflow.
pub fn softplus(z: f32) -> f32 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}
