//! Compares the solver with scikit-learn, and checks what happens when it does not converge.
//!
//! `tests/oracles/linear.py` prints the expected objectives.

use ndarray::Array2;
use sentsh_compute::matmul::flat;
use sentsh_compute::{Ops, Sparse};
use sentsh_data::Dataset;
use sentsh_statistics::Metric;

use super::design::Design;
use super::dual::DualSolver;
use super::loss::Targets;
use super::solver::{MAX_ITERATIONS, Solver, Status};
use super::*;
use crate::features::{Extractor, Matrix, NgramOptions, Weight};

/// A fixed pseudo-random number from 0 to 1.
fn pseudo_random(i: usize, j: usize) -> f32 {
    ((i * 7919 + j * 104_729 + i * j * 31) % 1009) as f32 / 1009.0
}

/// 300 rows whose 20 columns differ in scale and have positive means, as word vectors do. Two thirds of the values are 0.
fn problem(labels: usize) -> (Array2<f32>, Vec<usize>) {
    let value = |(i, j)| if pseudo_random(j, i) < 0.33 { pseudo_random(i, j) * (1 + j % 4) as f32 } else { 0.0 };
    let x = Array2::from_shape_fn((300, 20), value);
    let class = |i: usize| ((x[(i, 0)] + x[(i, 1)] + x[(i, 5)] + pseudo_random(i, 99)) * 1.5) as usize;
    let classes = (0..300).map(|i| class(i).min(labels - 1)).collect();
    (x, classes)
}

fn sparse(x: &Array2<f32>) -> Matrix {
    Matrix::Sparse(Sparse::from_dense(flat(x), x.ncols(), usize::MAX).unwrap())
}

/// The objective at which the solver reports convergence.
fn minimum(block: Matrix, targets: &Targets, c: f64) -> f64 {
    let design = Design::new(vec![block], &[], targets).unwrap();
    match Solver::new(&design, targets, MAX_ITERATIONS).minimise(c).unwrap() {
        Status::Converged { objective } => objective,
        Status::NotConverged => panic!("no convergence for C = {c}"),
    }
}

#[test]
fn all_kinds_of_block_reach_scikit_learns_objective() {
    for (loss, labels, c, expected) in [
        (Loss::Logistic, 2, 0.01, 1.785416),
        (Loss::SquaredHinge, 2, 0.01, 2.099587),
        (Loss::Logistic, 2, 1.0, 121.281680),
        (Loss::SquaredHinge, 2, 1.0, 135.504235),
        (Loss::Logistic, 2, 30.0, 2937.693696),
        (Loss::SquaredHinge, 2, 30.0, 3860.351825),
        (Loss::Logistic, 4, 0.01, 3.791034),
        (Loss::SquaredHinge, 4, 0.01, 7.163251),
        (Loss::Logistic, 4, 1.0, 234.916897),
        (Loss::SquaredHinge, 4, 1.0, 548.511497),
        (Loss::Logistic, 4, 30.0, 5005.874616),
        (Loss::SquaredHinge, 4, 30.0, 16006.088083),
    ] {
        let (x, classes) = problem(labels);
        let targets = Targets::new(loss, classes, labels, vec![1.0; 300]);
        let on_device = Matrix::Dense(x.clone()).into_device(&Ops::portable()).unwrap();
        for block in [sparse(&x), Matrix::Dense(x), on_device] {
            let reached = minimum(block, &targets, c);
            assert!(
                (reached / expected - 1.0).abs() < 1e-4,
                "{loss:?}, {labels} labels, C = {c}: {reached} against {expected}"
            );
        }
    }
}

fn objective(Problem { blocks, targets }: &Problem, extractors: &[Extractor], solution: &Solution) -> f64 {
    let (weights, intercepts) = flat(&solution.weights).split_at(solution.weights.len() - targets.width);
    let scales = naive_bayes::scales(blocks, extractors, targets).unwrap_or(vec![1.0; weights.len()]);
    let parameters =
        weights.iter().zip(scales).filter(|(_, scale)| *scale != 0.0).map(|(weight, scale)| weight / scale);
    let penalty: f64 = parameters.map(|parameter| f64::from(parameter).powi(2) / 2.0).sum();
    penalty + solution.c * targets.total_loss(&design::scores(blocks, weights, intercepts).unwrap())
}

/// The primal solver is the oracle: it is checked against scikit-learn above.
#[test]
fn the_dual_search_reaches_the_same_objective_as_the_primal_one() {
    let ngrams = |words, chars, weight| Features::ngrams(NgramOptions { words, chars, weight, ..Default::default() });
    let cases = [
        (Loss::Logistic, ngrams(Some([1, 2]), Some([2, 4]), Weight::Tfidf), vec![0.01, 3.0]),
        (Loss::Logistic, ngrams(None, None, Weight::Count), vec![1.0]),
        (Loss::SquaredHinge, ngrams(Some([1, 2]), None, Weight::Nb), vec![0.03]),
        (Loss::SquaredHinge, ngrams(None, Some([2, 3]), Weight::Tfidf), vec![0.001, 0.3, 0.3001]),
    ];
    let context = RunContext::for_new_texts(Default::default());
    let mut widths = Vec::new();
    for name in ["sample-products", "sample-transit", "sample-books"] {
        let training = Dataset::load(name, &Default::default()).unwrap().training().unwrap().with_dev().unwrap();
        for (loss, features, values) in cases.clone() {
            let options = LinearOptions { c: InverseRegularisation::Several(values), balanced: true };
            let linear = Linear { loss, features: features.unwrap(), options, inverse_temperature: None };
            let (extractors, problem) = Problem::new(&linear, &training, &context).unwrap();
            let dev = DevSet {
                features: transform(&extractors, &training.dev.texts(), &context).unwrap(),
                classes: training.classes_of(&training.dev),
                labels: training.labels.clone(),
                metric: Metric::Accuracy,
            };
            let Problem { blocks, targets } = &problem;
            widths.push(targets.width);
            let solver = DualSolver::new(blocks, targets, naive_bayes::scales(blocks, &extractors, targets));
            let progress = Progress::new("Fitting", 3);
            let dual = linear.search_in_dual(solver, &dev, &progress).unwrap().unwrap();
            let (_, same_problem) = Problem::new(&linear, &training, &context).unwrap();
            let primal = linear.with_c(dual.c).search(same_problem, &extractors, &dev, &progress).unwrap();
            let [dual, primal] = [dual, primal].map(|solution| objective(&problem, &extractors, &solution));
            assert!((dual / primal - 1.0).abs() < 1e-3, "{linear} on {name}: {dual} against {primal}");
        }
    }
    assert!(widths.contains(&1) && widths.contains(&3), "{widths:?}");
}

#[test]
fn a_search_ends_at_a_peak_and_not_on_a_plateau_before_it() {
    for scores in [&[0.8, 0.79][..], &[0.7, 0.8, 0.801], &[0.5, 0.5, 0.8, 0.8]] {
        assert!(search::has_peaked(scores), "{scores:?}");
    }
    for scores in [&[0.5][..], &[0.5, 0.499], &[0.5, 0.5, 0.501], &[0.7, 0.8, 0.81]] {
        assert!(!search::has_peaked(scores), "{scores:?}");
    }
}

/// The intercept is not penalised, so adding a constant to a column does not change the minimum.
#[test]
fn a_column_with_a_large_mean_reaches_the_same_objective() {
    for (loss, expected) in [(Loss::Logistic, 234.916897), (Loss::SquaredHinge, 548.511497)] {
        let (mut x, classes) = problem(4);
        x.column_mut(1).mapv_inplace(|value| value + 2000.0);
        x.push_column(ndarray::aview1(&[1e6; 300])).unwrap();
        let x = x.as_standard_layout().into_owned();
        let reached = minimum(sparse(&x), &Targets::new(loss, classes, 4, vec![1.0; 300]), 1.0);
        assert!((reached / expected - 1.0).abs() < 1e-4, "{loss:?}: {reached} against {expected}");
    }
}

/// With more columns than rows the classes are separable, and the SVM at a large C is very ill-conditioned.
#[test]
fn slow_progress_is_not_mistaken_for_convergence() {
    let value = |(i, j): (usize, usize)| match j {
        0 => 1000.0 * pseudo_random(i, 0),
        _ => f32::from(pseudo_random(j, i % 190) < 0.6 / (j as f32).powf(0.7)),
    };
    let x = Array2::from_shape_fn((200, 400), value);
    let classes = (0..200).map(|i| (3.0 * pseudo_random(i, 99)) as usize).collect();
    let targets = Targets::new(Loss::SquaredHinge, classes, 3, vec![1.0; 200]);
    for (c, expected) in [(10.0, 132.783219), (1000.0, 4236.211601)] {
        let reached = minimum(sparse(&x), &targets, c);
        assert!((reached / expected - 1.0).abs() < 1e-3, "C = {c}: {reached} against {expected}");
    }
}

#[test]
fn a_value_of_c_that_does_not_converge_is_never_chosen() {
    let (x, classes) = problem(4);
    let targets = Targets::new(Loss::Logistic, classes.clone(), 4, vec![1.0; 300]);
    let design = Design::new(vec![sparse(&x)], &[], &targets).unwrap();
    let dev = DevSet {
        features: vec![sparse(&x)],
        classes: classes.into_iter().map(Some).collect(),
        labels: Vec::new(),
        metric: Metric::Accuracy,
    };
    let chosen = |values: &[f64], max_iterations: usize| {
        let options = LinearOptions { c: InverseRegularisation::Several(values.to_vec()), balanced: false };
        let features = Features::ngrams(Default::default()).unwrap();
        let linear = Linear { loss: Loss::Logistic, features, options, inverse_temperature: None };
        let solver = Solver::new(&design, &targets, max_iterations);
        linear.search_in_primal(solver, &dev, &Progress::new("Fitting", 2)).map(|solution| solution.c)
    };
    assert_eq!(chosen(&[0.001, 1000.0], MAX_ITERATIONS), Ok(1000.0));
    assert_eq!(chosen(&[0.001, 1000.0], 9), Ok(0.001));
    let message = chosen(&[1000.0, 2000.0], 9).unwrap_err().to_string();
    assert!(message.contains("did not converge") && message.contains("c: 1000"), "{message}");
}
