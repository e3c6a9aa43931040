//! Wraps a script's closure as a Rust function that computes features, a label, a layer or a loss. It can be called after the script has ended.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rhai::{Dynamic, Engine, EvalAltResult, FnPtr, NativeCallContext};
use sentsh_models::Model;
use sentsh_models::features::{ComputedOptions, Features, Values};
use sentsh_models::network::{Function, Layer, RecurrentOptions, Symbol};
use sentsh_runtime::{Result, ensure, failure};

use crate::script::convert::{as_number, into_array, type_name};
use crate::script::diagnostic;
use crate::script::help::Index;
use crate::script::state::SessionState;

/// How many levels of closures that capture other closures are copied.
const MAX_DEPTH: usize = 8;

/// The engine that runs stored closures. A binding cannot keep the engine that called it, which it only borrows.
static ENGINE: LazyLock<Result<Engine>> = LazyLock::new(super::new_engine);
/// Numbers the closures, so that two models that differ only in their closure have different names.
static CLOSURE_COUNT: AtomicUsize = AtomicUsize::new(0);

pub fn features(context: &NativeCallContext, closure: FnPtr, options: ComputedOptions) -> Result<Features> {
    let name = name_of(&closure);
    let call = keep(context, closure);
    Features::computed(&name, options, move |text| feature_values(&call(vec![text.into()])?))
}

pub fn rule(context: &NativeCallContext, closure: FnPtr) -> Model {
    let name = name_of(&closure);
    let call = keep(context, closure);
    Model::rule(&name, move |text| {
        let output = call(vec![text.into()])?;
        if output.is_unit() {
            return Ok(None);
        }
        ensure!(
            output.is_string() || output.is_char() || as_number(&output).is_some(),
            "the closure of rule(..) must return a label, or () for none, but it returned a value of the type {}",
            type_name(output.type_name())
        );
        Ok(Some(output.to_string()))
    })
}

pub fn layer(context: &NativeCallContext, closure: FnPtr) -> Layer {
    let call = keep(context, closure);
    Layer::from_function(move |x| returned_symbol(call(vec![Dynamic::from(x.clone())])?))
}

pub fn recurrent(
    context: &NativeCallContext,
    units: Vec<usize>,
    cell: FnPtr,
    options: &RecurrentOptions,
) -> Result<Layer> {
    let call = keep(context, cell);
    Layer::recurrent(units, options, move |x, states| {
        let output = call([x].into_iter().chain(states).cloned().map(Dynamic::from).collect())?;
        into_array(output).into_iter().map(returned_symbol).collect()
    })
}

/// A loss, or the network of SSWE. An error of `check`, which is given the result, points to the closure.
pub fn function<const N: usize>(
    context: &NativeCallContext,
    closure: FnPtr,
    check: fn(Symbol) -> Result<Symbol>,
) -> Function<N> {
    let name = name_of(&closure);
    let parameter_count = closure.curry().len() + N;
    let definition =
        context.iter_namespaces().find_map(|module| module.get_script_fn(closure.fn_name(), parameter_count));
    let position = definition.map_or(context.call_position(), |definition| definition.body.start_position());
    let sources = SessionState::of(context).sources;
    let index = Index::new(context);
    let call = keep(context, closure);
    Function::new(&name, move |arguments| {
        let output = call(arguments.map(Dynamic::from).into())?;
        returned_symbol(output).and_then(check).map_err(|error| {
            let error = EvalAltResult::ErrorRuntime(error.to_string().into(), position);
            diagnostic::explain(&error, &sources, &BTreeMap::new(), &index)
        })
    })
}

fn returned_symbol(output: Dynamic) -> Result<Symbol> {
    output.flatten().try_cast_result().map_err(|output| {
        let advice = match type_name(output.type_name()) {
            "()" => ". Check that its last statement is an expression",
            "Layer" => ". Write x.apply(layer)",
            "array" => ". To join several values, write concat([a, b])",
            _ => "",
        };
        failure!(
            "the closure must return a value that is computed from its input, but it returned a value of the type {}{advice}",
            type_name(output.type_name())
        )
    })
}

fn name_of(closure: &FnPtr) -> String {
    if closure.is_anonymous() {
        format!("closure {}", CLOSURE_COUNT.fetch_add(1, Ordering::Relaxed) + 1)
    } else {
        closure.fn_name().to_owned()
    }
}

/// A function that calls `closure` with some arguments.
fn keep(context: &NativeCallContext, mut closure: FnPtr) -> impl Fn(Vec<Dynamic>) -> Result<Dynamic> + use<> {
    copy_captured_variables(&mut closure, 0);
    let stored_context = context.store_data();
    move |arguments| {
        let context = stored_context.create_context(ENGINE.as_ref().map_err(Clone::clone)?);
        let output = closure.call_raw(&context, None, arguments).map_err(|error| {
            let sources = SessionState::of(&context).sources;
            diagnostic::explain(&error, &sources, &BTreeMap::new(), &Index::new(&context))
        })?;
        Ok(output.flatten())
    }
}

/// Gives a closure its own copy of the variables that it captured, because a model must not change once it is built.
fn copy_captured_variables(closure: &mut FnPtr, depth: usize) {
    for captured in closure.iter_curry_mut() {
        let mut copy = captured.flatten_clone();
        if depth < MAX_DEPTH
            && let Some(mut inner) = copy.write_lock::<FnPtr>()
        {
            copy_captured_variables(&mut inner, depth + 1);
        }
        // An unshared value would be copied again on every call.
        *captured = copy.into_shared();
    }
}

fn feature_values(output: &Dynamic) -> Result<Values> {
    let values = if let Ok(map) = output.as_map_ref() {
        let pairs = map.iter().map(|(name, value)| Some((name.as_str().into(), as_number(value)? as f32)));
        pairs.collect::<Option<_>>().map(Values::Named)
    } else if let Ok(items) = output.as_array_ref() {
        values_from_items(&items)
    } else {
        values_from_items(std::slice::from_ref(output))
    };
    values.ok_or_else(|| {
        let found = if output.is_array() {
            "an array with other items"
        } else if output.is_map() {
            "a map with other values"
        } else {
            type_name(output.type_name())
        };
        failure!(
            "the closure of features(..) must return a number, an array of numbers, an array of strings or a map of \
             numbers, but it returned {found}"
        )
    })
}

fn values_from_items(items: &[Dynamic]) -> Option<Values> {
    if items.iter().all(|item| item.is_string() || item.is_char()) {
        Some(Values::Named(items.iter().map(|name| (name.to_string().into(), 1.0)).collect()))
    } else {
        items.iter().map(|item| Some(as_number(item)? as f32)).collect::<Option<_>>().map(Values::Numbers)
    }
}
