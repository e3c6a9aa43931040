//! The functions that scripts call. Each one converts its arguments and calls one library function.
//!
//! Their doc comments become the reference. Of a function's overloads, only the one with the most parameters has one.
//! A global function whose last parameter is `options: Map` can also be called without it.

mod classifier;
mod closure;
mod custom;
mod dataset;
mod decisions;
mod encoder;
mod experiment;
mod general;
mod model;
mod nn;
mod objective;
mod registration;
mod summary;
mod symbol;
mod table;
mod text;
mod vectors;

use std::fmt::Display;
use std::io::Write;

use rhai::{Dynamic, Engine, Module, OptimizationLevel, Scope, exported_module};
use sentsh_data::{Corpus, Dataset, Lexicon, Split};
use sentsh_models::embedding::Vectors;
use sentsh_models::features::Features;
use sentsh_models::network::{Layer, Loss, Symbol};
use sentsh_models::{Classifier, Explanation, Model, Scores};
use sentsh_runtime::text::{counted, printable};
use sentsh_runtime::{Result, cancel, failure};
use sentsh_statistics::Breakdown;

use super::stdlib::STDLIB;
use super::{captures, operators, output};
use crate::experiment::{Audit, Suspects};
use crate::summary::Summary;

/// Creates an engine that has sentsh's functions, prints to standard output and stops on Ctrl-C.
pub(super) fn new_engine() -> Result<Engine> {
    let mut engine = Engine::new();
    engine.set_fail_on_invalid_map_property(true).set_max_call_levels(128).set_max_expr_depths(256, 256);
    // The optimiser hides mistakes: it removes an unknown variable whose value is unused, and turns a missing key into `()`.
    engine.set_optimization_level(OptimizationLevel::None);
    engine.on_print(output::print_from_script);
    engine.on_debug(|line, _, _| {
        writeln!(std::io::stderr(), "{}", printable(line)).ok();
    });
    engine.on_progress(|_| cancel::check().and_then(|()| output::check_failed_write_count()).err().map(Dynamic::from));
    operators::register(&mut engine);
    captures::register(&mut engine);
    register(&mut engine)?;
    Ok(engine)
}

/// Adds sentsh's functions, types and standard library to `engine`.
pub fn register(engine: &mut Engine) -> Result<()> {
    register_functions(engine);
    // Rhai's limits in a debug build are too low for the standard library.
    engine.set_max_expr_depths(engine.max_expr_depth().max(128), engine.max_function_expr_depth().max(128));
    engine.set_max_call_levels(engine.max_call_levels().max(32));
    for library in STDLIB {
        engine.register_static_module(library.name, native_part(library.name).into());
        let mut module = Module::eval_ast_as_new(Scope::new(), &library.compile(engine)?, engine)
            .map_err(|error| failure!("{}: {error}", library.path()))?;
        module.combine(native_part(library.name));
        engine.register_static_module(library.name, module.into());
    }
    Ok(())
}

fn register_functions(engine: &mut Engine) {
    for module in [
        exported_module!(general::functions),
        exported_module!(text::functions),
        exported_module!(table::functions),
        exported_module!(custom::functions),
        exported_module!(dataset::functions),
        exported_module!(vectors::functions),
        exported_module!(model::functions),
        exported_module!(symbol::functions),
        exported_module!(encoder::functions),
        exported_module!(objective::functions),
        exported_module!(classifier::functions),
        exported_module!(decisions::functions),
        exported_module!(experiment::functions),
        exported_module!(summary::functions),
    ] {
        engine.register_global_module(module.into());
    }
    registration::register_default_options(engine);
    dataset::register_properties(engine);
    model::register_properties(engine);
    classifier::register_properties(engine);
    decisions::register_properties(engine);
    experiment::register_properties(engine);
    summary::register_properties(engine);
    symbol::register_operators(engine);
    vectors::register_operators(engine);
    let mut iterators = Module::new();
    iterators.set_iter(std::any::TypeId::of::<Split>(), dataset::iterate_rows);
    engine.register_global_module(iterators.into());

    register_type::<Dataset>(engine, "Dataset");
    register_type::<Split>(engine, "Split");
    register_type::<Audit>(engine, "Audit");
    register_type::<Corpus>(engine, "Corpus");
    register_type::<Lexicon>(engine, "Lexicon");
    register_type::<Vectors>(engine, "Vectors");
    register_type::<Features>(engine, "Features");
    register_type::<Layer>(engine, "Layer");
    register_type::<Symbol>(engine, "Symbol");
    register_type::<Loss>(engine, "Loss");
    register_type::<Model>(engine, "Model");
    register_type::<Classifier>(engine, "Classifier");
    register_type::<Scores>(engine, "Scores");
    register_type::<Breakdown>(engine, "Breakdown");
    register_type::<Summary>(engine, "Summary");
    register_type::<Suspects>(engine, "Suspects");
    register_type::<Explanation>(engine, "Explanation");
    register_type::<experiment::Results>(engine, "Results");
    engine.register_fn("to_debug", |results: experiment::Results| {
        format!(
            "<Results: {} on {}>",
            counted(results.models.len(), "model"),
            counted(results.datasets.len(), "dataset")
        )
    });
}

/// The native functions of the standard library's module `name`.
fn native_part(name: &str) -> Module {
    if name == "nn" { exported_module!(nn::functions) } else { Module::new() }
}

/// Gives a type its name in scripts, and makes it printable.
fn register_type<T: Display + Clone + Send + Sync + 'static>(engine: &mut Engine, name: &str) {
    engine.register_type_with_name::<T>(name);
    engine.register_fn("to_string", |value: T| value.to_string());
    // Inside an array or a map, only the first line of a value is printed.
    engine.register_fn("to_debug", |value: T| format!("<{}>", value.to_string().lines().next().unwrap_or_default()));
}
