//! Generates the bindings that follow a pattern: properties, and the overloads that omit `options`.

use std::any::TypeId;

use rhai::{Dynamic, Engine, FuncMetadata, FuncRegistration, Map, Module, NativeCallContext, RhaiFunc, Shared};

/// Defines `register_properties`. Each entry is a doc comment and `name: Type = expression;`. The expression can use `?`.
macro_rules! properties {
    ($($receiver:ident: $receiver_type:ty {
        $($(#[doc = $doc:literal])+ $name:ident: $type:ty = $value:expr;)+
    })+) => {
        #[allow(clippy::needless_question_mark)]
        pub fn register_properties(engine: &mut Engine) {
            $($(rhai::FuncRegistration::new_getter(stringify!($name))
                .with_comments([$(concat!("///", $doc)),+])
                .with_params_info([stringify!($receiver: $receiver_type), stringify!($type)])
                .register_into_engine(engine, |$receiver: &mut $receiver_type| -> Outcome<$type> { Ok($value) });)+)+
        }
    };
}
pub(super) use properties;

/// Makes `options` optional in every global function that has it as its last parameter. An explicit overload is kept.
pub fn register_default_options(engine: &mut Engine) {
    let functions =
        engine.collect_fn_metadata(None, |info| info.namespace.is_empty().then(|| info.metadata.clone()), false);
    let mut overloads = Module::new();
    for function in &functions {
        if let Some((_, types)) = function.param_types.split_last()
            && function.params_info.last().is_some_and(|last| last.trim_start_matches("mut ") == "options: Map")
            && !functions.iter().any(|other| other.name == function.name && other.param_types[..] == *types)
        {
            add_overload(&mut overloads, function, types);
        }
    }
    engine.register_global_module(overloads.into());
}

/// Adds an overload with the parameter `types`, which calls `function` with an empty map after its own arguments.
fn add_overload(module: &mut Module, function: &FuncMetadata, types: &[TypeId]) {
    let name = function.name.clone();
    let func = Shared::new(move |context: Option<NativeCallContext>, arguments: &mut [&mut Dynamic]| {
        let mut options = Dynamic::from_map(Map::new());
        let mut arguments: Vec<_> = arguments.iter_mut().map(|argument| &mut **argument).collect();
        arguments.push(&mut options);
        context.expect("`has_context` is set").call_native_fn_raw(&name, false, &mut arguments)
    });
    let overload = RhaiFunc::Pure { func, has_context: true, is_pure: true, const_compat: false, is_volatile: true };
    FuncRegistration::new(function.name.clone())
        .with_params_info(function.params_info[..types.len()].iter().chain([&function.return_type]))
        .set_into_module_raw(module, types, overload);
}
