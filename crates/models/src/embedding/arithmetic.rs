//! Arithmetic on whole tables of vectors. A result has the words of its first operand.

use ndarray::{Array2, Axis};
use sentsh_compute::matmul::flat_mut;
use sentsh_compute::ops::Binary;
use sentsh_compute::simd::{add_scaled, normalise};
use sentsh_data::Lexicon;
use sentsh_data::related::SeenRows;
use sentsh_runtime::{Result, bail, ensure};

use super::Vectors;
use super::retrofit::{RowSet, list_edges};

impl Vectors {
    /// `function` of each vector and of the same word's vector in `other`, which is zero if it has none. If one of the two
    /// has the dimension 1, that value is repeated.
    pub fn combine(&self, function: Binary, other: &Vectors) -> Result<Vectors> {
        self.derive_from_both(other, combine_matrices(self.matrix(), function, &self.align(other))?)
    }

    /// `function` of each vector and of `row`, which is a vector or a single number.
    pub fn combine_row(&self, function: Binary, row: &[f32]) -> Result<Vectors> {
        let row = ndarray::aview1(row).insert_axis(Axis(0)).to_owned();
        self.derive(self.name.clone(), combine_matrices(self.matrix(), function, &row)?)
    }

    /// The vectors of all `parts` side by side. A word that a later part lacks has zeros there.
    pub fn concat(parts: &[Vectors]) -> Result<Vectors> {
        let [first, others @ ..] = parts else { bail!("there must be at least one value to concatenate") };
        others.iter().try_fold(first.clone(), |joined, part| {
            joined.derive_from_both(part, ndarray::concatenate![Axis(1), *joined.matrix(), joined.align(part)])
        })
    }

    /// The sum of each vector's values, as vectors of the dimension 1.
    pub fn sum_columns(&self) -> Result<Vectors> {
        self.derive(self.name.clone(), self.matrix().sum_axis(Axis(1)).insert_axis(Axis(1)))
    }

    /// The mean of all vectors.
    pub fn compute_mean(&self) -> Vec<f32> {
        let mut sums = vec![0.0; self.dim()];
        for row in self.matrix().rows() {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        sums.into_iter().map(|sum| (sum / self.len() as f64) as f32).collect()
    }

    /// The vectors, scaled to length 1.
    pub fn normalise(&self) -> Result<Vectors> {
        let mut matrix = self.matrix().clone();
        flat_mut(&mut matrix).chunks_mut(self.dim()).for_each(|vector| normalise(vector, 1.0));
        self.derive(self.name.clone(), matrix)
    }

    /// For each word, the mean of the vectors of its neighbours in `lexicon`. A word that has none keeps its own.
    pub fn average_neighbours(&self, lexicon: &Lexicon) -> Result<Vectors> {
        let mut rows = RowSet::default();
        let edges = list_edges(self, lexicon, &mut rows)?;
        let mut matrix = self.matrix().clone();
        for (row, neighbours) in rows.iter().zip(edges).filter(|(_, neighbours)| !neighbours.is_empty()) {
            let mean = &mut flat_mut(&mut matrix)[row * self.dim()..][..self.dim()];
            mean.fill(0.0);
            for &neighbour in &neighbours {
                add_scaled(mean, 1.0 / neighbours.len() as f32, self.row(rows[neighbour as usize]));
            }
        }
        let mut means = self.derive(self.name.clone(), matrix)?;
        means.add_sources([lexicon.as_source()]);
        Ok(means)
    }

    /// The vectors of `other`, in the order of these words.
    fn align(&self, other: &Vectors) -> Array2<f32> {
        if std::ptr::eq(self.words(), other.words()) {
            return other.matrix().clone();
        }
        let mut matrix = Array2::zeros((self.len(), other.dim()));
        for (word, vector) in self.words().iter().zip(flat_mut(&mut matrix).chunks_mut(other.dim())) {
            if let Some(row) = other.find(word) {
                vector.copy_from_slice(other.row(row));
            }
        }
        matrix
    }

    fn derive_from_both(&self, other: &Vectors, matrix: Array2<f32>) -> Result<Vectors> {
        let mut vectors = self.derive(self.name.clone(), matrix)?;
        vectors.add_sources(other.origins());
        vectors.labelled_by = SeenRows::union([&self.labelled_by, &other.labelled_by]);
        Ok(vectors)
    }

    fn add_sources(&mut self, sources: impl IntoIterator<Item = sentsh_data::Source>) {
        for source in sources {
            if self.sources.iter().all(|known| known.hash != source.hash) {
                self.sources.push(source);
            }
        }
    }
}

fn combine_matrices(a: &Array2<f32>, function: Binary, b: &Array2<f32>) -> Result<Array2<f32>> {
    let shape = (a.nrows(), a.ncols().max(b.ncols()));
    let (Some(left), Some(right)) = (a.broadcast(shape), b.broadcast(shape)) else {
        bail!(
            "cannot combine vectors of the dimensions {} and {}. They must be equal, or one must be 1",
            a.ncols(),
            b.ncols()
        )
    };
    let mut result = left.as_standard_layout().into_owned();
    function.apply(flat_mut(&mut result), right.as_standard_layout().as_slice().expect("the layout is standard"));
    ensure!(function != Binary::Divide || result.iter().all(|it| it.is_finite()), "a vector was divided by zero");
    Ok(result)
}
