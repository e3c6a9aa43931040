//! Operators for strings that contain numbers, such as star ratings and ids.
//!
//! Labels are always strings. In plain Rhai, `"4" > 3` is false, `"10" < "9"` is true, `"4" - "2"` is `"4"` and
//! `"4" + 1` is `"41"`. The operators here give the numeric result, or an error if the intention is unclear.

use std::any::TypeId;
use std::cmp::Ordering;

use rhai::{Dynamic, Engine, ImmutableString, NativeCallContext};
use sentsh_runtime::text::excerpt;
use sentsh_runtime::{Error, Result, bail, ensure, failure};

use super::convert::Outcome;

/// From this magnitude on, a float comparison cannot tell neighbouring whole numbers apart.
const FLOAT_PRECISION_LIMIT: f64 = 1.0 / f64::EPSILON;

/// Whether a comparison is true, given the order of its operands.
type Test = fn(Ordering) -> bool;

const EQUALITIES: [(&str, Test); 2] = [("==", Ordering::is_eq), ("!=", Ordering::is_ne)];
const INEQUALITIES: [(&str, Test); 4] =
    [("<", Ordering::is_lt), ("<=", Ordering::is_le), (">", Ordering::is_gt), (">=", Ordering::is_ge)];
const ARITHMETIC: [&str; 5] = ["-", "*", "/", "%", "**"];

/// Replaces Rhai's operators for strings, and its comparisons of an integer with a float.
pub fn register(engine: &mut Engine) {
    // With fast operators, Rhai ignores overloads for its built-in types.
    engine.set_fast_operators(false);
    let string = TypeId::of::<ImmutableString>();
    let int = TypeId::of::<i64>();
    let float = TypeId::of::<f64>();

    for types in [[string, int], [string, float], [int, string], [float, string], [int, float], [float, int]] {
        for (symbol, test) in EQUALITIES.into_iter().chain(INEQUALITIES) {
            engine.register_raw_fn(symbol, types, move |_, args| Ok(compare(symbol, test, args[0], args[1])?));
        }
    }
    for (symbol, test) in INEQUALITIES {
        engine.register_fn(symbol, move |left: &str, right: &str| test(order_strings(left, right)));
    }
    for types in [[string, string], [string, int], [string, float], [int, string], [float, string]] {
        for symbol in ARITHMETIC {
            engine.register_raw_fn(symbol, types, move |context, args| calculate(&context, symbol, args[0], args[1]));
        }
        engine.register_raw_fn("+", types, |_, args| {
            check_concatenation(args[0], args[1])?;
            Ok(format!("{}{}", args[0], args[1]))
        });
    }
    engine.register_raw_fn("-", [string], |context, args| calculate(&context, "-", &Dynamic::ZERO, args[0]));

    // Rhai expands the other compound assignments to the operators above. For these two it has its own versions.
    engine.register_raw_fn("-=", [string, string], |context, args| {
        *args[0] = calculate(&context, "-", args[0], args[1])?;
        Ok(())
    });
    for right in [string, int, float] {
        engine.register_raw_fn("+=", [string, right], |_, args| {
            check_concatenation(args[0], args[1])?;
            let suffix = args[1].to_string();
            *args[0].write_lock::<ImmutableString>().expect("the overload is for strings") += suffix;
            Ok(())
        });
    }
}

/// The value of an operand. Whole numbers are kept exactly, because ids have more digits than a float can hold.
#[derive(Clone, Copy)]
enum Number {
    Whole(i128),
    Float(f64),
}

impl Number {
    fn parse(text: &str) -> Option<Number> {
        let text = text.trim();
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
        // pandas writes a column of ids with missing values as "570306133677760513.0".
        let digits = match text.strip_suffix(".0") {
            Some(digits) if float.abs() >= FLOAT_PRECISION_LIMIT => digits,
            _ => text,
        };
        Some(digits.parse().map_or(Number::Float(float), Number::Whole))
    }

    fn of(value: &Dynamic) -> Option<Number> {
        if let Ok(whole) = value.as_int() {
            Some(Number::Whole(whole.into()))
        } else if let Ok(float) = value.as_float() {
            Some(Number::Float(float))
        } else {
            Number::parse(&value.as_immutable_string_ref().ok()?)
        }
    }

    fn to_float(self) -> f64 {
        match self {
            Number::Whole(whole) => whole as f64,
            Number::Float(float) => float,
        }
    }

    /// The order of two numbers, or `None` if one is NaN. As in Rhai, floats are equal up to a rounding error.
    fn order(self, other: Number) -> Result<Option<Ordering>> {
        if let (Number::Whole(left), Number::Whole(right)) = (self, other) {
            return Ok(Some(left.cmp(&right)));
        }
        let left = self.to_float();
        let right = other.to_float();
        let magnitude = left.abs().max(right.abs());
        let is_close = magnitude.is_finite() && (left - right).abs() <= magnitude * f64::EPSILON;
        if !is_close {
            return Ok(left.partial_cmp(&right));
        }
        ensure!(
            magnitude < FLOAT_PRECISION_LIMIT,
            "{left:e} has too many digits to be compared exactly with a float. Write a long id as a string, in quotes"
        );
        Ok(Some(Ordering::Equal))
    }
}

/// Compares two operands as numbers. A string that is not a number is unequal to every number, and has no order.
fn compare(symbol: &str, test: Test, left: &Dynamic, right: &Dynamic) -> Result<bool> {
    let order = match (Number::of(left), Number::of(right)) {
        (Some(left), Some(right)) => left.order(right)?,
        _ if matches!(symbol, "==" | "!=") => None,
        (None, _) => return Err(not_a_number(symbol, left)),
        (_, None) => return Err(not_a_number(symbol, right)),
    };
    Ok(order.map_or(symbol == "!=", test))
}

/// A total order of strings, in which only identical strings are equal.
fn order_strings(left: &str, right: &str) -> Ordering {
    let order = to_sort_key(left).partial_cmp(&to_sort_key(right));
    order.expect("`Number::parse` returns only finite numbers").then_with(|| left.cmp(right))
}

/// The position of `text` in alphabetical order, its value as a float, and its exact value as an integer.
///
/// A string that is a number, or starts with digits, has the position of "0". The value then orders it among the others.
fn to_sort_key(text: &str) -> (&str, f64, i128) {
    let digit_count = text.bytes().take_while(u8::is_ascii_digit).count();
    match Number::parse(text).or_else(|| Number::parse(&text[..digit_count])) {
        Some(Number::Whole(whole)) => ("0", whole as f64, whole),
        Some(Number::Float(float)) => ("0", float, float as i128),
        None => (text, 0.0, 0),
    }
}

/// Converts both operands to numbers, and applies Rhai's own operator to them.
fn calculate(context: &NativeCallContext, symbol: &str, left: &Dynamic, right: &Dynamic) -> Outcome<Dynamic> {
    context.call_native_fn(symbol, (operand(symbol, left)?, operand(symbol, right)?))
}

fn operand(symbol: &str, value: &Dynamic) -> Result<Dynamic> {
    match Number::of(value) {
        None => Err(not_a_number(symbol, value)),
        // A string does not say that it is an integer, and integer division would make `row.label / 5` zero.
        Some(number) if symbol == "/" => Ok(number.to_float().into()),
        Some(Number::Float(float)) => Ok(float.into()),
        Some(Number::Whole(whole)) => match i64::try_from(whole) {
            Ok(whole) => Ok(whole.into()),
            Err(_) => bail!("{whole} is too large for `{symbol}`: integers have at most 19 digits"),
        },
    }
}

/// Fails if `+` could mean either addition or concatenation.
fn check_concatenation(left: &Dynamic, right: &Dynamic) -> Result<()> {
    // "1." and "4 " are the start of a longer string, not numbers.
    let is_number = |value: &Dynamic| match value.as_immutable_string_ref() {
        Ok(text) => {
            text.ends_with(|c: char| c.is_ascii_digit())
                && !text.starts_with(char::is_whitespace)
                && Number::parse(&text).is_some()
        }
        Err(_) => true,
    };
    ensure!(
        !(is_number(right) && is_number(left)),
        "`+` could either add or join {} and {}. To add them, convert each string with parse_int or parse_float. \
         To join them, write `${{a}}${{b}}` in backticks",
        quoted(left),
        quoted(right)
    );
    Ok(())
}

fn not_a_number(symbol: &str, value: &Dynamic) -> Error {
    let advice = if symbol == "-" { ". To remove part of a string, write text.sub(pattern, \"\")" } else { "" };
    failure!("`{symbol}` needs numbers, but {} is not a number{advice}", quoted(value))
}

fn quoted(value: &Dynamic) -> String {
    let text = excerpt(&value.to_string(), 40);
    if value.is_string() { format!("{text:?}") } else { text }
}
