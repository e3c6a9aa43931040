//! The table that a printed network shows: each layer's output shape and number of parameters.

use sentsh_runtime::text::{excerpt, with_commas};

use super::Network;
use super::graph::{Rows, Shape};
use super::input::InputRecipe;
use super::layers::{self, Parameter};

impl Network {
    pub(super) fn summary(&self) -> String {
        let mut rows = vec![["layer", "output", "parameters"].map(String::from)];
        let mut shape = self.input.get_shape();
        if let InputRecipe::Encoder(encoder) = &self.input {
            rows.push([excerpt(&encoder.to_string(), 60), shape.to_string(), with_commas(encoder.count_parameters())]);
        }
        for embed in self.get_embeddings() {
            let shape = Shape { rows: Rows::Words, width: embed.dim };
            let frozen = if embed.options.frozen { ", frozen" } else { "" };
            rows.push([
                embed.to_string(),
                shape.to_string(),
                format!("{} for each word{frozen}", with_commas(embed.dim)),
            ]);
        }
        for layer in &self.layers {
            let count = layer.module().parameters(shape.width).iter().map(Parameter::size).sum();
            shape = layers::output_shape(layer, shape).expect("the layers have been checked");
            rows.push([excerpt(&layer.to_string(), 60), shape.to_string(), with_commas(count)]);
        }
        rows.push(["softmax".into(), "labels".into(), format!("{} for each label", with_commas(shape.width + 1))]);

        let column_width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let name_width = column_width(0);
        let shape_width = column_width(1);
        let lines =
            rows.iter().map(|[name, shape, count]| format!("  {name:name_width$}  {shape:shape_width$}  {count}"));
        Vec::from_iter(lines).join("\n")
    }
}
