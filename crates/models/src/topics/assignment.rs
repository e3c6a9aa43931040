//! Assigns points to topics. Every point has length 1, so a dot product is a cosine.

use ndarray::{Array2, ArrayView1, Axis};
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use sentsh_compute::Sparse;
use sentsh_compute::matmul::{flat, into_matrix, product};
use sentsh_compute::simd::row_products;
use sentsh_runtime::random::{self, Generator};
use sentsh_runtime::{Result, cancel, threads};
use sentsh_statistics::argmax;

use super::space::normalise_rows;

/// k-means runs this often from other random starts, and the best result is kept.
const RESTART_COUNT: u64 = 8;
const MAX_ITERATIONS: usize = 30;
/// A text fits no cluster if its cosine with each centre is below this.
const MIN_CLUSTER_SIMILARITY: f32 = 0.12;
/// A text fits no name if neither it nor its neighbours have at least this cosine with the best one.
const MIN_NAME_SIMILARITY: f32 = 0.05;
/// Neighbours are sought among at most this many texts. Each text has this share of them as its neighbours.
const MAX_NEIGHBOUR_CANDIDATES: usize = 4096;
const NEIGHBOUR_SHARE: f64 = 0.025;
const ROWS_PER_TASK: usize = 256;

/// The topic of one text.
pub struct Assignment {
    /// It is `None` if the text fits no topic.
    pub topic: Option<usize>,
    /// How typical of its topic it is.
    pub similarity: f32,
}

/// The dot product of each of `points` with each of a few `centres`.
fn compute_similarities(points: &Array2<f32>, centres: &Array2<f32>) -> Array2<f32> {
    let mut similarities = vec![0.0; points.nrows() * centres.nrows()];
    row_products(&mut similarities, flat(points), flat(centres), points.ncols());
    into_matrix((points.nrows(), centres.nrows()), similarities)
}

fn find_nearest(similarities: ArrayView1<f32>) -> (usize, f32) {
    let index = argmax(similarities);
    (index, similarities[index])
}

/// Spherical k-means (Dhillon and Modha 2001), fitted on the points at the indices `sample`.
pub fn cluster(points: &Array2<f32>, cluster_count: usize, sample: &[usize], seed: u64) -> Result<Vec<Assignment>> {
    let sample = points.select(Axis(0), sample);
    let runs =
        threads::map(0..RESTART_COUNT, |run| fit_centres(&sample, cluster_count, random::stream(seed, "k-means", run)));
    let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
    let (centres, _) = runs.iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are runs");
    let assign =
        |(topic, similarity)| Assignment { topic: (similarity >= MIN_CLUSTER_SIMILARITY).then_some(topic), similarity };
    Ok(compute_similarities(points, centres).rows().into_iter().map(find_nearest).map(assign).collect())
}

/// The centres, and the sum of each point's cosine with its own.
fn fit_centres(points: &Array2<f32>, cluster_count: usize, mut generator: Generator) -> Result<(Array2<f32>, f32)> {
    // k-means++: each further centre is a point that is drawn in proportion to its squared distance from the others.
    let mut seeds = vec![generator.random_range(0..points.nrows())];
    let mut distances = vec![f32::MAX; points.nrows()];
    while seeds.len() < cluster_count {
        let similarities = compute_similarities(points, &points.select(Axis(0), &seeds[seeds.len() - 1..]));
        for (distance, similarity) in distances.iter_mut().zip(similarities) {
            *distance = distance.min((1.0 - similarity).max(1e-9));
        }
        seeds.push(generator.sample(WeightedIndex::new(&distances).expect("the distances are positive")));
    }
    let mut centres = points.select(Axis(0), &seeds);
    let mut total = f32::MIN;
    for _ in 0..MAX_ITERATIONS {
        cancel::check()?;
        let nearest: Vec<_> = compute_similarities(points, &centres).rows().into_iter().map(find_nearest).collect();
        let previous_total = std::mem::replace(&mut total, nearest.iter().map(|(_, similarity)| similarity).sum());
        if total <= previous_total + 1e-4 * previous_total.abs() {
            break;
        }
        let membership = Sparse::one_hot(cluster_count, nearest.iter().map(|&(cluster, _)| cluster)).transposed();
        centres = normalise_rows(into_matrix(centres.dim(), membership.product(flat(points), points.ncols())));
    }
    Ok((centres, total))
}

/// Gives each text the name that its neighbours among `points` are nearest to, on average. That is more accurate than the
/// name nearest to the text itself, because a short name seldom has the wording of a text.
pub fn assign_to_names(
    points: &Array2<f32>,
    embeddings: &Array2<f32>,
    names: &Array2<f32>,
    sample: &[usize],
) -> Result<Vec<Assignment>> {
    let candidates = &sample[..sample.len().min(MAX_NEIGHBOUR_CANDIDATES)];
    let neighbour_count = (NEIGHBOUR_SHARE * candidates.len() as f64).ceil() as usize;
    let candidate_points = points.select(Axis(0), candidates);
    let to_names = compute_similarities(embeddings, names);
    let assign = |text: usize, similarities: ArrayView1<f32>| {
        let mut neighbours: Vec<(f32, usize)> = similarities.iter().copied().zip(candidates.iter().copied()).collect();
        neighbours.select_nth_unstable_by(neighbour_count - 1, |a, b| b.0.total_cmp(&a.0));
        let mut votes = ndarray::Array1::zeros(names.nrows());
        neighbours[..neighbour_count].iter().for_each(|&(_, neighbour)| votes += &to_names.row(neighbour));
        let (topic, sum) = find_nearest(votes.view());
        let similarities = [sum / neighbour_count as f32, to_names[(text, topic)]];
        let topic = similarities.iter().any(|&similarity| similarity >= MIN_NAME_SIMILARITY).then_some(topic);
        Assignment { topic, similarity: similarities.iter().sum() }
    };
    let chunks = threads::map(points.axis_chunks_iter(Axis(0), ROWS_PER_TASK).enumerate(), |(index, chunk)| {
        cancel::check()?;
        let similarities = product(chunk, candidate_points.t());
        Ok((index * ROWS_PER_TASK..).zip(similarities.rows()).map(|(text, row)| assign(text, row)).collect::<Vec<_>>())
    });
    Ok(chunks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
