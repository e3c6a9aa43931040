// The standard losses. They use only what any script can call, so you can copy one and edit it.
//
// A loss is given `logits` and `target`, which have a column for each label. `target` is a row of probabilities.

/// The cross-entropy, which is also the default.
fn cross_entropy() {
    named(|logits, target| -(target * logits.log_softmax()).sum_columns(), "loss::cross_entropy()")
}

/// The focal loss (Lin et al. 2017): the cross-entropy, times (1 − p) to the power `gamma`, so that easy rows count less.
/// `gamma` is 2 by default.
///
/// ```rhai
/// network([nn::embed(16), nn::pool("mean")], #{ loss: loss::focal(2) })
/// ```
fn focal(gamma) {
    let compute = |logits, target| {
        let log_p = logits.log_softmax();
        // With a `gamma` below 1, the power has no gradient at 0.
        let factor = (1 - log_p.exp()).clamp(1e-6, 1) ** gamma;
        -(target * factor * log_p).sum_columns()
    };
    named(compute, `loss::focal(${gamma})`)
}
fn focal() { focal(2) }

/// The multi-class hinge loss (Crammer and Singer 2001): the true label's logit should exceed every other by `margin`,
/// which is 1 by default.
fn hinge(margin) {
    let compute = |logits, target| (logits + margin * (1 - target)).max_columns() - (logits * target).sum_columns();
    named(compute, `loss::hinge(${margin})`)
}
fn hinge() { hinge(1) }

/// For ordered labels, the squared earth mover's distance (Hou et al. 2016), which is also the ranked probability score:
/// the sum of the squared differences between the cumulative probabilities. A distant label costs more than a near one.
fn ordinal() {
    named(|logits, target| ((logits.log_softmax().exp() - target).cumsum_columns() ** 2).sum_columns(), "loss::ordinal()")
}
