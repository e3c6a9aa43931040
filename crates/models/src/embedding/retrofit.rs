//! Retrofitting (Faruqui et al. 2015): moves each vector towards those of its neighbours in a lexicon.
//!
//! Vectors are scaled to unit length. Then, in each iteration, a word with neighbours in the vocabulary becomes
//! (α · original + β · mean of the neighbours) / (α + β), using the neighbours' vectors from the previous iteration.
//!
//! Antonyms add the repelling constraint of counter-fitting (Mrkšić et al. 2016), that their cosine is at most 0. After each
//! iteration, each pair that violates it is rotated apart by the smallest equal angles that satisfy it.

use indexmap::IndexSet;
use schemars::JsonSchema;
use sentsh_compute::Sparse;
use sentsh_compute::device::{Hardware, Work};
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::simd::{dot, normalise};
use sentsh_data::Lexicon;
use sentsh_runtime::options::{ignore_value, within};
use sentsh_runtime::{Options, Result, RunSettings, cancel, ensure, threads};
use serde::{Deserialize, Serialize, Serializer};

use super::Vectors;

/// How many rows one thread normalises at a time.
const ROWS_PER_TASK: usize = 4096;

pub(super) type RowSet = IndexSet<usize, foldhash::fast::RandomState>;

/// The options of [`retrofit`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetrofitOptions {
    /// How many times every word moves towards its neighbours.
    pub iterations: usize,
    /// The weight of a word's original vector.
    pub alpha: f32,
    /// The weight of the mean of its neighbours' vectors.
    pub beta: f32,
    /// A lexicon of antonyms. They are moved apart until their cosine similarity is at most 0 (counter-fitting).
    #[serde(deserialize_with = "ignore_value", serialize_with = "serialize_name")]
    #[schemars(with = "Option<String>")]
    pub antonyms: Option<Lexicon>,
    /// Only the device is used. Scripts get it from the command line.
    #[serde(skip)]
    pub run: RunSettings,
}

fn serialize_name<S: Serializer>(lexicon: &Option<Lexicon>, serializer: S) -> Result<S::Ok, S::Error> {
    lexicon.as_ref().map(|lexicon| &lexicon.name).serialize(serializer)
}

impl Default for RetrofitOptions {
    fn default() -> Self {
        RetrofitOptions { iterations: 10, alpha: 1.0, beta: 1.0, antonyms: None, run: RunSettings::default() }
    }
}

impl Options for RetrofitOptions {
    fn check(&self) -> Result<()> {
        within("alpha", self.alpha, 0.0..=1_000_000.0)?;
        within("beta", self.beta, 0.0..=1_000_000.0)?;
        ensure!(self.alpha + self.beta > 0.0, "`alpha` and `beta` cannot both be 0");
        within("iterations", self.iterations, 0..=10_000)
    }
}

/// Retrofits `vectors` to `lexicon`. Every word keeps its row.
pub fn retrofit(vectors: &Vectors, lexicon: &Lexicon, options: &RetrofitOptions) -> Result<Vectors> {
    options.check()?;
    // The rows of `vectors` that can move. The edges refer to them by their index here.
    let mut rows = RowSet::default();
    let mut neighbours = list_edges(vectors, lexicon, &mut rows)?;
    let antonyms = options.antonyms.as_ref().map(|antonyms| list_edges(vectors, antonyms, &mut rows)).transpose()?;
    neighbours.resize(rows.len(), Vec::new());
    let update = build_update_matrix(&neighbours, options);
    let dim = vectors.dim();
    let mut matrix = vectors.matrix().clone();
    let values = flat_mut(&mut matrix);
    threads::map(values.chunks_mut(dim * ROWS_PER_TASK), |chunk| {
        for vector in chunk.chunks_mut(dim) {
            normalise(vector, 1.0);
        }
    });

    // The current vectors of the lexicon's words, followed by their original vectors.
    let mut state = Vec::with_capacity(2 * rows.len() * dim);
    for row in &rows {
        state.extend_from_slice(&values[row * dim..][..dim]);
    }
    state.extend_from_within(..);
    let ops = options.run.device.ops(Work::Light)?;
    let mut state = ops.tensor(state, dim)?;
    for _ in 0..options.iterations {
        cancel::check()?;
        ops.assign(&state, &ops.sparse_matmul(&update, &state)?)?;
        if let Some(antonyms) = &antonyms {
            let mut current = ops.values(&state)?;
            repel_antonyms(&mut current, dim, antonyms);
            state = ops.tensor(current, dim)?;
        }
    }
    let state = ops.values(&state)?;
    for (row, vector) in rows.iter().zip(state.chunks(dim)) {
        values[row * dim..][..dim].copy_from_slice(vector);
    }
    let mut retrofitted = vectors.derive(format!("retrofit({})", vectors.name), matrix)?;
    retrofitted.sources.extend([lexicon].into_iter().chain(&options.antonyms).map(Lexicon::as_source));
    Ok(retrofitted)
}

/// Adds the rows of the words of `lexicon` to `rows`. Returns the sorted neighbours of each of `rows`, as indices into it.
pub(super) fn list_edges(vectors: &Vectors, lexicon: &Lexicon, rows: &mut RowSet) -> Result<Vec<Vec<u32>>> {
    let (words, neighbours) = lexicon.graph();
    let nodes = Vec::from_iter(words.iter().map(|word| vectors.find(word).map(|row| rows.insert_full(row).0 as u32)));
    let mut edges = vec![Vec::new(); rows.len()];
    for (node, others) in nodes.iter().zip(neighbours) {
        if let Some(node) = node {
            edges[*node as usize].extend(others.iter().filter_map(|&other| nodes[other as usize]));
        }
    }
    for others in &mut edges {
        others.sort_unstable();
        others.dedup();
    }
    ensure!(edges.iter().any(|it| !it.is_empty()), "no word of {} has a neighbour in {}", vectors.name, lexicon.name);
    Ok(edges)
}

/// The sparse matrix that does one iteration. For n words its shape is n × 2n: it is multiplied with the current vectors
/// followed by the original ones.
fn build_update_matrix(neighbours: &[Vec<u32>], options: &RetrofitOptions) -> Sparse {
    let share = options.beta / (options.alpha + options.beta);
    let mut update = Sparse::new(2 * neighbours.len());
    for (others, original) in neighbours.iter().zip(neighbours.len() as u32..) {
        let original_term = (original, if others.is_empty() { 1.0 } else { 1.0 - share });
        update.push(others.iter().map(|&other| (other, share / others.len() as f32)).chain([original_term]));
    }
    update
}

/// Makes each pair of `antonyms` orthogonal if its cosine c is positive. The unit vectors u and v become u − t·v and
/// v − t·u, with t = c / (1 + √(1 − c²)), and keep their former lengths.
fn repel_antonyms(values: &mut [f32], dim: usize, antonyms: &[Vec<u32>]) {
    for (word, others) in antonyms.iter().enumerate() {
        for &other in others {
            let [first, second] = [word, other as usize].map(|row| row * dim..(row + 1) * dim);
            let Ok([u, v]) = values.get_disjoint_mut([first, second]) else { continue };
            let [u_length, v_length] = [dot(u, u), dot(v, v)].map(|square| square.sqrt() as f32);
            let cosine = dot(u, v) as f32 / (u_length * v_length);
            // Parallel vectors have no direction in which to move apart.
            if cosine > 0.0 && cosine < 0.999_999 {
                let step = cosine / (1.0 + (1.0 - cosine * cosine).sqrt());
                for (u, v) in u.iter_mut().zip(v.iter_mut()) {
                    (*u, *v) = (*u / u_length - step * *v / v_length, *v / v_length - step * *u / u_length);
                }
                normalise(u, u_length);
                normalise(v, v_length);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alpha_and_beta_weigh_the_original_and_the_neighbours() {
        let vectors = Vectors::random("a b c", 19).normalise().unwrap();
        let lexicon = Lexicon::new("test", ["a b c", "b a"].map(str::split_whitespace));
        let options = RetrofitOptions { iterations: 1, alpha: 3.0, beta: 1.0, ..Default::default() };
        let row = |index| vectors.matrix().row(index).to_owned();
        let expected = 0.75 * row(0) + 0.125 * (row(1) + row(2));
        let found = retrofit(&vectors, &lexicon, &options).unwrap();
        assert!(expected.iter().zip(found.row(0)).all(|(x, y)| (x - y).abs() < 1e-6));
    }

    #[test]
    fn antonyms_become_orthogonal_and_their_synonyms_follow() {
        let vectors =
            Vectors::random("good bad fine other", 19).combine_row(sentsh_compute::ops::Binary::Add, &[1.0]).unwrap();
        let synonyms = Lexicon::new("synonyms", ["fine good"].map(str::split_whitespace));
        let antonyms = Some(Lexicon::new("antonyms", ["good bad"].map(str::split_whitespace)));
        let plain = retrofit(&vectors, &synonyms, &Default::default()).unwrap();
        let fitted = retrofit(&vectors, &synonyms, &RetrofitOptions { antonyms, ..Default::default() }).unwrap();
        assert!(
            plain.similarity("good", "bad").unwrap() > 0.6 && fitted.similarity("good", "bad").unwrap().abs() < 1e-5
        );
        assert!(fitted.similarity("fine", "bad").unwrap() < plain.similarity("fine", "bad").unwrap() - 0.2);
        assert_eq!(fitted.row(3), plain.row(3));
    }

    #[test]
    fn follows_the_formula() {
        let vectors = Vectors::random("a b c alone", 19);
        let lexicon = Lexicon::new("test", ["a b c missing", "b a", "missing alone"].map(str::split_whitespace));
        let unit = |word| vectors.matrix().row(word).to_owned() / vectors.matrix().row(word).pow2().sum().sqrt();
        let mut a = unit(0);
        let mut b = unit(1);
        for _ in 0..3 {
            (a, b) = ((2.0 * unit(0) + &b + unit(2)) / 4.0, (unit(1) + &a) / 2.0);
        }
        let retrofitted =
            retrofit(&vectors, &lexicon, &RetrofitOptions { iterations: 3, ..Default::default() }).unwrap();
        for (row, expected) in [a, b, unit(2), unit(3)].iter().enumerate() {
            assert!(expected.iter().zip(retrofitted.row(row)).all(|(x, y)| (x - y).abs() < 1e-6));
        }
    }
}
