//! The order in which a recurrent layer reads a batch of texts of different lengths, without padding.
//!
//! The texts are packed one after another, with one row for each token. They are sorted longest first, so at any time
//! step the texts that have not ended are the first ones.

/// The texts of a batch, and the direction in which they are read.
#[derive(Debug, Clone, Copy)]
pub struct Sequences<'a> {
    /// The index of each text's first token, followed by the end of the last text. No text is empty.
    pub starts: &'a [usize],
    /// Whether each text is read from its last token to its first.
    pub reverse: bool,
}

impl<'a> Sequences<'a> {
    pub(super) fn texts(self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn tokens(self) -> usize {
        self.starts[self.texts()] - self.starts[0]
    }

    pub(super) fn length(self, text: usize) -> usize {
        self.starts[text + 1] - self.starts[text]
    }

    /// The token that is read at this time step, for each text that has not ended.
    pub(super) fn tokens_at(self, time: usize) -> impl Iterator<Item = usize> + 'a {
        let unfinished = self.starts.windows(2).take_while(move |text| text[0] + time < text[1]);
        unfinished.map(move |text| if self.reverse { text[1] - 1 - time } else { text[0] + time })
    }

    /// For each token, the token that is read just before it, if there is one.
    pub fn previous_tokens(self) -> impl Iterator<Item = Option<usize>> + 'a {
        self.starts.windows(2).flat_map(move |text| {
            (text[0]..text[1]).map(move |token| {
                if self.reverse {
                    (token + 1 < text[1]).then_some(token + 1)
                } else {
                    (token > text[0]).then(|| token - 1)
                }
            })
        })
    }

    /// The tokens in time-major order, and for each time step its first row and its number of rows in that order.
    pub fn time_major(self) -> (Vec<u32>, Vec<(usize, usize)>) {
        let mut tokens = Vec::new();
        let mut steps = Vec::new();
        for time in 0..self.length(0) {
            let start = tokens.len();
            tokens.extend(self.tokens_at(time).map(|token| token as u32));
            steps.push((start, tokens.len() - start));
        }
        (tokens, steps)
    }
}
