// The layers that are written in Rhai. They use only what any script can call, so you can copy one and edit it.

/// A GRU (Cho et al. 2014), as PyTorch defines it.
///
/// Options: those of `nn::recurrent`.
fn gru(units, options) {
    let layer = nn::recurrent(units, |x, h| {
        let reset     = sigmoid(x.linear(units) + h.linear(units, #{ bias: false }));
        let update    = sigmoid(x.linear(units) + h.linear(units, #{ bias: false }));
        let candidate = tanh(x.linear(units) + reset * h.linear(units));
        candidate + update * (h - candidate)
    }, options);
    layer.named(if options.is_empty() { `nn::gru(${units})` } else { `nn::gru(${units}, ${options})` })
}
fn gru(units) { gru(units, #{}) }

/// A bidirectional GRU, with `units` in each direction.
fn bigru(units) { gru(units, #{ direction: "both" }).named(`nn::bigru(${units})`) }

/// Multi-head self-attention (Vaswani et al. 2017), with `units` columns in all heads together. Its output is as wide as
/// its input. Rotary positions let it see the order of the words.
///
/// Options: `heads: 4`, `rotary: true`.
///
/// ```rhai
/// network([nn::embed(32), nn::residual([nn::self_attention(32)]), nn::pool("mean")])
/// ```
fn self_attention(units, options) {
    let settings = options(#{ heads: 4, rotary: true }, options);
    let layer = nn::layer(|x| x.linear(units).attend(x.linear(units), x.linear(units), settings).linear(x.width));
    layer.named(`nn::self_attention(${units})`)
}
fn self_attention(units) { self_attention(units, #{}) }

/// A highway layer (Srivastava et al. 2015): a trained gate mixes a dense layer's output with its input. At the start,
/// the gate passes most of the input.
fn highway() {
    let layer = nn::layer(|x| {
        let gate = sigmoid(x.linear(x.width) - 2);
        x + gate * (relu(x.linear(x.width)) - x)
    });
    layer.named("nn::highway()")
}

/// Adds the output of `layers` to their input. Both must have the same width.
///
/// ```rhai
/// network([nn::embed(32), nn::residual([nn::bilstm(16)]), nn::pool("max")])
/// ```
fn residual(layers) {
    let layer = nn::layer(|x| {
        let y = x.apply(layers);
        if y.shape != x.shape { throw `the layers turn the shape ${x.shape} into ${y.shape}, so the two cannot be added`; }
        x + y
    });
    let names = (if type_of(layers) == "array" { layers } else { [layers] }).map(|inner| inner.to_string());
    layer.named(`nn::residual([${names.join(", ")}])`)
}
