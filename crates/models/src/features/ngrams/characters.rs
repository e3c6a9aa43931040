//! The character n-grams of the training texts, as the product of two sparse matrices.
//!
//! A text's n-grams are those of its tokens, and most tokens occur many times. So a text's row is the scaled sum of its
//! tokens' rows, plus a correction for each n-gram that occurs more than once in the text. The two factors have several
//! times fewer entries than their product, which matters because the solver reads them hundreds of times.

use sentsh_compute::Sparse;
use sentsh_data::Vocabulary;
use sentsh_runtime::{Result, cancel};

use super::trie::{self, Trie};
use super::{Extractor, NgramOptions, value_counts};
use crate::features::matrix::Matrix;

/// A cache of the character n-grams of each token seen so far.
#[derive(Default)]
pub struct TokenNgrams {
    tokens: Vocabulary,
    /// The ids of each token's n-grams.
    ngrams: Vec<Vec<u32>>,
}

impl TokenNgrams {
    /// Calls `found` with the id and the n-grams of each token of `text`. For `extend`, see [`trie::walk`].
    #[inline]
    pub fn for_each_token(
        &mut self,
        options: &NgramOptions,
        text: &str,
        mut extend: impl FnMut(u32, u32) -> Option<u32>,
        mut found: impl FnMut(u32, &[u32]),
    ) {
        let lengths = options.chars.expect("these are n-grams of characters");
        options.tokenizer.each(text, |token| {
            let id = self.tokens.intern(token);
            if id as usize == self.ngrams.len() {
                let padded: Vec<u32> = [' '].into_iter().chain(token.chars()).chain([' ']).map(u32::from).collect();
                let mut grams = Vec::new();
                trie::walk(&padded, lengths, &mut extend, |gram| grams.push(gram));
                self.ngrams.push(grams);
            }
            found(id, &self.ngrams[id as usize]);
        });
    }
}

/// Learns the n-grams of `texts`, and returns the features of these texts too.
pub fn fit(options: &NgramOptions, texts: &[&str]) -> Result<(Extractor, Matrix)> {
    let mut trie = Trie::default();
    let mut cache = TokenNgrams::default();
    let mut tokens_by_text = Sparse::new(0);
    let mut tokens = Vec::new();
    for text in texts {
        cancel::check()?;
        tokens.clear();
        cache.for_each_token(options, text, |gram, symbol| Some(trie.intern(gram, symbol)), |id, _| tokens.push(id));
        tokens_by_text.push(value_counts(&mut tokens));
    }
    let mut grams_by_token = Sparse::new(trie.count as usize);
    for grams in &cache.ngrams {
        grams_by_token.push(grams.iter().map(|&gram| (gram, 1.0)));
    }
    let mut document_frequencies = vec![0; trie.count as usize];
    tokens_by_text.product_rows(&grams_by_token, |_, grams| {
        for &(gram, _) in grams {
            document_frequencies[gram as usize] += 1;
        }
    });
    let (extractor, new_ids) = Extractor::new(options, Vocabulary::default(), trie, document_frequencies, texts.len())?;
    grams_by_token.renumber(&new_ids, extractor.columns());
    cancel::check()?;

    let (outer, squared_norms) = outer_factor(&extractor, &tokens_by_text, &grams_by_token);
    let inner = inner_factor(&extractor, grams_by_token);
    Ok((extractor, Matrix::Factored { outer, inner, squared_norms }))
}

/// A row for each text. Its columns are the tokens, and then the n-grams, which hold the corrections. Also returns
/// the squared norm of each text's features.
fn outer_factor(extractor: &Extractor, tokens_by_text: &Sparse, grams_by_token: &Sparse) -> (Sparse, Vec<f32>) {
    let first_correction = grams_by_token.len();
    let mut outer = Sparse::new(first_correction + extractor.columns());
    let mut features = Vec::new();
    let mut squared_norms = Vec::with_capacity(tokens_by_text.len());
    tokens_by_text.product_rows(grams_by_token, |token_counts, gram_counts| {
        gram_counts.clone_into(&mut features);
        let scale = extractor.apply_weighting(&mut features);
        squared_norms.push(features.iter().map(|(_, value)| value * value).sum());
        // The sum of the tokens' rows is linear in an n-gram's count, but binary and TF-IDF features are not.
        let repeated = gram_counts.iter().zip(&features).filter(|((_, count), _)| *count > 1.0);
        let corrections = repeated.map(|(&(gram, count), (_, feature))| {
            (first_correction as u32 + gram, feature / extractor.column_weight(gram) - scale * count)
        });
        let scaled_tokens = token_counts.iter().map(|&(token, count)| (token, scale * count));
        outer.push(scaled_tokens.chain(corrections).filter(|&(_, value)| value != 0.0));
    });
    (outer, squared_norms)
}

/// A row for each token, and then a row for each n-gram by itself. Its columns are the n-grams.
fn inner_factor(extractor: &Extractor, grams_by_token: Sparse) -> Sparse {
    let mut inner = grams_by_token;
    for gram in 0..extractor.columns() as u32 {
        inner.push([(gram, 1.0)]);
    }
    inner.change_rows(|row| {
        for (gram, value) in row {
            *value = extractor.column_weight(*gram);
        }
    });
    inner
}
