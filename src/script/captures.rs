//! Workarounds for how Rhai's closures capture variables and functions.

use std::any::TypeId;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::LazyLock;

use rhai::{
    AST, ASTFlags, BinaryExpr, Dynamic, Engine, EvalContext, Expr, FnCallExpr, FnCallHashes, NativeCallContext,
    OptimizationLevel, Position, Shared, Stmt,
};

use super::syntax_tree;

/// The functions of arrays and maps that do not need to read the whole collection. `x in items` calls `contains`.
const COLLECTION_FUNCTIONS: [&str; 12] =
    ["append", "contains", "extract", "get", "index_of", "insert", "is_empty", "len", "pop", "push", "remove", "set"];

/// The name of [`create_closure`] in the engine.
const CREATE_CLOSURE: &str = "__create_closure";

/// A call to [`CREATE_CLOSURE`] with a placeholder argument. Only Rhai's parser can compute the hashes that a call needs.
static CREATE_CLOSURE_CALL: LazyLock<FnCallExpr> = LazyLock::new(|| {
    let mut engine = Engine::new_raw();
    engine.set_optimization_level(OptimizationLevel::None);
    let ast = engine.compile_expression(format!("{CREATE_CLOSURE}(0)")).expect("the call is valid");
    match ast.statements() {
        [Stmt::Expr(expression)] if let Expr::FnCall(call, _) = &**expression => FnCallExpr::clone(call),
        other => unreachable!("a call was parsed as {other:?}"),
    }
});

/// Registers the function that the result of [`rewrite`] calls.
pub fn register(engine: &mut Engine) {
    engine.register_raw_fn(CREATE_CLOSURE, [TypeId::of::<ClosureLiteral>()], |context, args| {
        Ok(create_closure(&context, &args[0].take().cast()))
    });
}

/// Rewrites the expressions that would take quadratic time or exponential memory.
///
/// `user_functions` are the names of the functions that scripts have defined. Calls to these are not changed.
pub fn rewrite(ast: &AST, user_functions: &HashSet<String>) -> AST {
    syntax_tree::rewrite(ast, &|expression| match expression {
        Expr::FnCall(call, position) if may_copy_collection(call) && !user_functions.contains(&*call.name) => {
            *expression = as_method_call(call, *position);
        }
        Expr::DynamicConstant(value, position) if value.is_fnptr() => {
            let position = *position;
            *expression = call_create_closure(expression.take(), position);
        }
        _ => (),
    })
}

/// Rhai copies the first argument of `contains(items, x)` if it is a captured variable, a constant, or part of another
/// collection. It never copies the receiver of `items.contains(x)`.
fn may_copy_collection(call: &FnCallExpr) -> bool {
    COLLECTION_FUNCTIONS.contains(&call.name.as_str())
        && !call.is_qualified()
        && !call.capture_parent_scope
        && matches!(call.args.first(), Some(Expr::Variable(..) | Expr::Dot(..) | Expr::Index(..)))
}

/// Turns `f(a, b)` into `a.f(b)`.
fn as_method_call(call: &FnCallExpr, position: Position) -> Expr {
    let mut method = call.clone();
    method.hashes = FnCallHashes::from_native_only(call.hashes.native());
    method.op_token = None;
    let mut receiver = method.args.remove(0);
    append_to_chain(&mut receiver, Expr::MethodCall(method.into(), position));
    receiver
}

/// Appends `.method(..)` to `chain`. Rhai nests chains to the right: `a.b[i].f()` is `a.(b[i.f()])`.
fn append_to_chain(chain: &mut Expr, method: Expr) {
    match chain {
        // BREAK marks an index that ends its chain.
        Expr::Index(pair, flags, _) if flags.contains(ASTFlags::BREAK) => {
            flags.remove(ASTFlags::BREAK);
            pair.rhs = dot(pair.rhs.take(), method);
        }
        Expr::Index(pair, ..) | Expr::Dot(pair, ..) => append_to_chain(&mut pair.rhs, method),
        last => *last = dot(last.take(), method),
    }
}

fn dot(lhs: Expr, rhs: Expr) -> Expr {
    let position = rhs.position();
    Expr::Dot(BinaryExpr { lhs, rhs }.into(), ASTFlags::empty(), position)
}

/// A closure literal that has not been evaluated yet.
#[derive(Clone)]
struct ClosureLiteral(Shared<Expr>);

fn call_create_closure(literal: Expr, position: Position) -> Expr {
    let mut call = CREATE_CLOSURE_CALL.clone();
    call.args[0] = Expr::DynamicConstant(Dynamic::from(ClosureLiteral(literal.into())).into(), position);
    Expr::FnCall(call.into(), position)
}

/// Evaluates a closure literal, with duplicates removed from the modules that it captures.
///
/// A closure captures the stacks of function libraries and imports, and calling it pushes them onto the same stacks. So
/// in plain Rhai, each level of a recursion through `map`, `filter` or `call` doubles both stacks.
fn create_closure(context: &NativeCallContext, literal: &ClosureLiteral) -> Dynamic {
    let current = context.global_runtime_state();
    let mut captured = context.engine().new_global_runtime_state();
    captured.constants = current.constants.clone();
    captured.lib.extend(last_occurrences(current.lib.iter(), |library| Shared::as_ptr(library)).cloned());
    for (alias, module) in last_occurrences(current.scan_imports_raw(), |(alias, _)| *alias) {
        captured.push_import(alias.clone(), module.clone());
    }
    literal.0.get_literal_value(Some(&captured)).expect("a constant has a value")
}

/// Keeps the last item with each key, in order. Rhai searches a stack from its end, so lookups find the same item.
fn last_occurrences<T, K: Eq + Hash>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> impl Iterator<Item = T> {
    let mut kept: Vec<T> = items.collect();
    let mut seen = foldhash::HashSet::default();
    kept.reverse();
    kept.retain(|item| seen.insert(key(item)));
    kept.into_iter().rev()
}

/// Lets a closure use the value whose method it is passed to: `data.labels.map(|label| data.train.len)`.
///
/// Rhai locks a captured variable during a method call, and would report a data race. Values of sentsh's types are
/// immutable, so the closure can use a copy instead, unless a script assigns to the variable.
pub fn capture_by_value(engine: &mut Engine, is_assigned: impl Fn(&str) -> bool + Send + Sync + 'static) {
    // The name of every crate of the workspace starts with `sentsh`.
    let is_captured_sentsh_value =
        |value: &Dynamic| value.is_shared() && !value.is_locked() && value.type_name().contains("sentsh");
    engine.on_var(move |name: &str, _, mut context: EvalContext| {
        if context.scope().get(name).is_some_and(is_captured_sentsh_value)
            && !is_assigned(name)
            && let Some(value) = context.scope_mut().get_mut(name)
        {
            *value = value.flatten_clone();
        }
        Ok(None)
    });
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::script::bindings;

    fn evaluate(engine: &Engine, code: &str) -> String {
        let ast = rewrite(&engine.compile(code).unwrap(), &HashSet::new());
        engine.eval_ast::<Dynamic>(&ast).unwrap_or_else(|error| panic!("{code}: {error}")).to_string()
    }

    /// A value that counts how often it is copied.
    struct CopyCounter(Arc<AtomicUsize>);

    impl Clone for CopyCounter {
        fn clone(&self) -> Self {
            self.0.fetch_add(1, Ordering::Relaxed);
            CopyCounter(self.0.clone())
        }
    }

    #[test]
    fn a_lookup_does_not_copy_the_collection() {
        let copies = Arc::new(AtomicUsize::new(0));
        let counter = CopyCounter(copies.clone());
        let mut engine = bindings::new_engine().unwrap();
        engine.register_fn("counter", move || CopyCounter(counter.0.clone()));
        let set_up = r#"
            let seen = #{ a: 1, counter: counter() };
            let items = ["a", counter()];
            let nested = #{ seen: #{ a: 1, counter: counter() }, lists: [["a", counter()]] };
            const FIXED = #{ a: 1, counter: counter() };"#;
        for lookup in [
            "word in seen",
            "!(word !in seen)",
            "word in items",
            "word in FIXED",
            "word in nested.seen",
            "word in nested[\"seen\"]",
            "word in nested.lists[seen.a - 1]",
            "word in nested[\"lists\"][0]",
            "contains(seen, word) && get(seen, word) == 1 && len(items) == 2 && !is_empty(items)",
            "index_of(items, word) == 0 && extract(items, 0, 1) == [word]",
            "seen.contains(word) && seen.get(word) == seen[word] && items.len == 2 && items[0] == word",
            "{ push(items, 1); let grew = len(items) == 3; pop(items); grew }",
            "switch 1 { 1 => `${word in seen}` == \"true\" }",
        ] {
            let count_copies = |rows: usize| {
                let code = format!("{set_up} let rows = []; rows.pad({rows}, \"a\"); rows.filter(|word| {lookup}).len");
                assert_eq!(evaluate(&engine, &code), rows.to_string(), "{lookup}");
                copies.swap(0, Ordering::Relaxed)
            };
            assert_eq!(count_copies(1), count_copies(20), "{lookup}");
        }
    }

    #[test]
    fn recursion_through_a_closure_adds_one_library_for_each_level() {
        let mut engine = bindings::new_engine().unwrap();
        engine.register_fn("libraries", |context: NativeCallContext| context.iter_namespaces().count() as i64);
        for step in [
            "[n].map(|n| descend(n - 1))[0]",
            "[n].reduce(|_sum, n| descend(n - 1))",
            "[n].find_map(|n| descend(n - 1))",
            "[n].zip([1], |n, one| descend(n - one))[0]",
            "#{ a: n }.map(|_key, n| descend(n - 1)).a",
            "{ let found = 0; [n].sorted(|n| { found = descend(n - 1); 0 }); found }",
            "{ let next = || descend(n - 1); next.call() }",
        ] {
            let code = format!("fn descend(n) {{ if n == 0 {{ return libraries(); }} {step} }} descend(12)");
            assert_eq!(evaluate(&engine, &code), "13", "{step}");
        }
    }
}
