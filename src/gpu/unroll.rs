//! Unrolls the loops that a shader marks with `@unroll`.
//!
//! naga adds a counter to every loop so that it must end, and drivers then leave the loop rolled. The arrays that it
//! indexes move from registers to scratch memory. So
//!
//! ```text
//! @unroll for (var i = 0u; i < 2u; i++) { BODY }
//! ```
//!
//! becomes `{ const i = 0u; BODY } { const i = 1u; BODY }`. The step may also be `i += N`. Bounds and steps are sums
//! and products, without brackets, of literals, constants and the variables of outer unrolled loops.
//!
//! Shaders are part of the program, and a test translates each. A loop of another form is therefore a panic.

use std::collections::HashMap;

const MARK: &str = "@unroll";

type Values<'a> = HashMap<&'a str, i64>;

/// The source without its comments and its marked loops.
pub fn unroll(source: &str) -> String {
    let lines: Vec<&str> = source.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code)).collect();
    let mut values = Values::new();
    for line in &lines {
        let definition = line.strip_prefix("const ").and_then(|rest| rest.split_once('='));
        let Some((name, expression)) = definition else { continue };
        if let Some(value) = evaluate(expression.trim_end().trim_end_matches(';'), &values) {
            values.insert(name.split(':').next().unwrap_or(name).trim(), value);
        }
    }
    let mut out = String::new();
    expand(&lines.join("\n"), &values, &mut out);
    out
}

fn expand<'a>(mut text: &'a str, values: &Values<'a>, out: &mut String) {
    while let Some((before, marked)) = text.split_once(MARK) {
        out.push_str(before);
        let Some(found) = Loop::parse(marked, values) else {
            panic!("cannot unroll `{}`", marked.lines().next().unwrap_or_default().trim());
        };
        let mut inner = values.clone();
        for value in found.values.step_by(found.step) {
            inner.insert(found.variable, value);
            out.push_str(&format!("{{ const {} = {value}{};", found.variable, found.suffix));
            expand(found.body, &inner, out);
            out.push_str("}\n");
        }
        text = found.rest;
    }
    out.push_str(text);
}

struct Loop<'a> {
    variable: &'a str,
    /// `u`, unless the loop starts from a signed literal.
    suffix: char,
    values: std::ops::Range<i64>,
    step: usize,
    body: &'a str,
    /// The text after it.
    rest: &'a str,
}

impl<'a> Loop<'a> {
    fn parse(text: &'a str, values: &Values) -> Option<Self> {
        let (header, text) = text.trim_start().strip_prefix("for (var ")?.split_once(") {")?;
        let mut clauses = header.split(';').map(str::trim);
        let (variable, start) = clauses.next()?.split_once(" = ")?;
        let end = clauses.next()?.strip_prefix(variable)?.strip_prefix(" < ")?;
        let step = match clauses.next()?.strip_prefix(variable)? {
            "++" => 1,
            other => evaluate(other.strip_prefix(" += ")?, values)?,
        };
        let is_signed = start.trim_end_matches('i').parse::<i32>().is_ok();

        let length = closing_brace(text)?;
        let body = &text[..length];
        // Once this loop is gone, a jump would leave the loop around it.
        let has = |words: &[&str]| words.iter().any(|word| body.contains(word));
        if has(&["break;", "continue;"]) && !has(&["for (", "while ", "loop {", "switch "]) {
            return None;
        }
        Some(Self {
            variable,
            suffix: if is_signed { 'i' } else { 'u' },
            values: evaluate(start, values)?..evaluate(end, values)?,
            step: usize::try_from(step).ok()?,
            body,
            rest: &text[length + 1..],
        })
    }
}

/// Where the block ends that the text starts within.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 1;
    text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })
}

fn evaluate(expression: &str, values: &Values) -> Option<i64> {
    // The last of the weakest operators is applied last.
    let Some(place) = expression.rfind(['+', '-']).or_else(|| expression.rfind(['*', '/'])) else {
        let word = expression.trim();
        return values.get(word).copied().or_else(|| word.trim_end_matches(['u', 'i']).parse().ok());
    };
    let left = evaluate(&expression[..place], values)?;
    let right = evaluate(&expression[place + 1..], values)?;
    match expression.as_bytes()[place] {
        b'+' => left.checked_add(right),
        b'-' => left.checked_sub(right),
        b'*' => left.checked_mul(right),
        _ => left.checked_div(right),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_loops_see_constants_and_outer_variables() {
        let source = "const N = 7u;\nconst M = N - 2u * 2u; // {
            @unroll for (var i = 1u; i < M; i++) { @unroll for (var j = i; j < i + 3u; j += 2u) { if a { f(); } } } end";
        let inner = |j: u32| format!("{{ const j = {j}u; if a {{ f(); }} }}");
        let outer = |i: u32| format!("{{ const i = {i}u; {} {} }}", inner(i), inner(i + 2));
        let words = unroll(source).split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words, format!("const N = 7u; const M = N - 2u * 2u; {} {} end", outer(1), outer(2)));
    }

    #[test]
    #[should_panic(expected = "cannot unroll")]
    fn a_jump_out_of_an_unrolled_loop_is_refused() {
        unroll("@unroll for (var i = 0u; i < 2u; i++) { if a { break; } }");
    }
}
