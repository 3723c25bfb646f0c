//! Index algebra and range proofs, against plain arithmetic on random expressions.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use stormdrop::workload::{Atom, BinaryOp, Index, Var, parse};

const VARS: [Var; 3] = [Var { id: 0, extent: 4 }, Var { id: 1, extent: 7 }, Var { id: 2, extent: 12 }];

/// An expression as text, in simplified form, and as its plain value at each of the [`points`].
struct Sample {
    text: String,
    index: Index,
    values: Vec<i64>,
}

fn points() -> impl Iterator<Item = [i64; 3]> {
    (0..4).flat_map(|i| (0..7).flat_map(move |j| (0..12).map(move |k| [i, j, k])))
}

fn constant(value: i64) -> Sample {
    Sample { text: value.to_string(), index: value.into(), values: points().map(|_| value).collect() }
}

fn combine(symbol: &str, a: Sample, b: Sample) -> Sample {
    let (index, plain): (Index, fn(i64, i64) -> i64) = match symbol {
        "+" => (a.index + b.index, |a, b| a + b),
        "-" => (a.index - b.index, |a, b| a - b),
        "*" => (Index::binary(BinaryOp::Mul, a.index, b.index), |a, b| a * b),
        "/" => (Index::binary(BinaryOp::Div, a.index, b.index), i64::div_euclid),
        "%" => (Index::binary(BinaryOp::Mod, a.index, b.index), i64::rem_euclid),
        "min" => (Index::binary(BinaryOp::Min, a.index, b.index), i64::min),
        _ => (Index::binary(BinaryOp::Max, a.index, b.index), i64::max),
    };
    let text = match symbol {
        "min" | "max" => format!("{symbol}({}, {})", a.text, b.text),
        _ => format!("({} {symbol} {})", a.text, b.text),
    };
    Sample { text, index, values: a.values.iter().zip(b.values).map(|(&a, b)| plain(a, b)).collect() }
}

fn random(rng: &mut Xoshiro256PlusPlus, depth: u32) -> Sample {
    if depth == 0 {
        let id = rng.random_range(0..4);
        let Some(&var) = VARS.get(id) else { return constant(rng.random_range(-9..10)) };
        return Sample {
            text: format!("v{id}"),
            index: var.into(),
            values: points().map(|at| at[id]).collect(),
        };
    }
    let symbol = ["+", "+", "+", "-", "*", "*", "/", "/", "%", "%", "min", "max"][rng.random_range(0..12)];
    let (a, shallower) = (random(rng, depth - 1), rng.random_range(0..depth));
    let b = match (symbol, rng.random_bool(0.85)) {
        ("*", true) => constant([-4, -1, 0, 2, 3, 4, 8, 12][rng.random_range(0..8)]),
        ("/" | "%", true) => constant([1, 2, 3, 4, 6, 8, 12, 24][rng.random_range(0..8)]),
        ("/" | "%", false) => combine("max", random(rng, shallower), constant(1)),
        _ => random(rng, shallower),
    };
    combine(symbol, a, b)
}

fn evaluate(index: &Index, point: [i64; 3]) -> i64 {
    let terms = index.terms().iter().map(|(atom, factor)| match atom {
        Atom::Length(_) => unreachable!("no size is ranged"),
        Atom::Var(var) => factor * point[var.id as usize],
        Atom::Op(op, operands) => {
            factor * op.of_indices(evaluate(&operands[0], point), evaluate(&operands[1], point))
        }
        Atom::Gather(_) => unreachable!(),
    });
    index.offset() + terms.sum::<i64>()
}

fn values(index: &Index) -> Vec<i64> {
    points().map(|point| evaluate(index, point)).collect()
}

#[test]
fn simplified_indices_keep_their_values_and_lie_in_their_ranges() {
    for seed in 0..5000 {
        let Sample { text, index, values: plain } = random(&mut Xoshiro256PlusPlus::seed_from_u64(seed), 4);
        assert_eq!(values(&index), plain, "{text}");
        let range = index.range();
        assert!(plain.iter().all(|value| (range.min..=range.max).contains(value)), "{text} leaves {range:?}");

        let divisor = 2 + seed as i64 % 11;
        let (quotient, remainder) = index.div_mod(divisor);
        assert_eq!(values(&(quotient * divisor + remainder).recombined()), plain, "{text} by {divisor}");
    }
}

#[test]
fn a_guard_without_its_division_holds_at_the_same_points() {
    let (mut rng, mut undivided) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
    for seed in 0..2000 {
        let quotient = random(&mut rng, 2).index.div_mod(2 + seed % 7).0;
        let guard = quotient * if seed % 2 == 0 { 1 } else { -1 } + random(&mut rng, 1).index;
        let Some(other) = guard.undivided(|_| true) else { continue };
        let holds = |index| Vec::from_iter(values(index).into_iter().map(|value| value >= 0));
        assert_eq!(holds(&other), holds(&guard), "{guard:?}");
        undivided += 1;
    }
    assert!(undivided > 200, "only {undivided} had a division");
}

#[test]
fn substitution_is_composition() {
    for seed in 0..2000 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (outer, inner) = (random(&mut rng, 3), combine("%", random(&mut rng, 2), constant(12)));
        let composed = outer.index.substitute(&|var| (var == VARS[2]).then(|| inner.index.clone()));
        let expected = points().zip(&inner.values).map(|([i, j, _], &k)| evaluate(&outer.index, [i, j, k]));
        assert_eq!(values(&composed), expected.collect::<Vec<_>>(), "{} of {}", outer.text, inner.text);
    }
}

/// A condition as text, and whether it holds at each point.
fn random_guard(rng: &mut Xoshiro256PlusPlus, depth: u32) -> (String, Vec<bool>) {
    if depth == 0 {
        let (a, b) = (random(rng, 2), random(rng, 1));
        let relation = ["<", "<=", ">", ">=", "==", "!="][rng.random_range(0..6)];
        let holds = a.values.iter().zip(&b.values).map(|(a, b)| match relation {
            "!=" => a != b,
            _ => relation.contains(['<', '=', '>'][(1 + (a - b).signum()) as usize]),
        });
        return (format!("{} {relation} {}", a.text, b.text), holds.collect());
    }
    let ((a, first), (b, second)) = (random_guard(rng, depth - 1), random_guard(rng, 0));
    let pairs = first.iter().zip(second);
    match rng.random_range(0..3) {
        0 => (format!("({a} && {b})"), pairs.map(|(a, b)| a & b).collect()),
        1 => (format!("({a} || {b})"), pairs.map(|(a, b)| a | b).collect()),
        _ => (format!("!({a} || {b})"), pairs.map(|(a, b)| !(a | b)).collect()),
    }
}

#[test]
fn a_guarded_read_is_never_accepted_out_of_range_and_mostly_accepted_within_it() {
    let (mut tried, mut accepted) = (0, 0);
    for seed in 0..1500 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (index, (guard, holds)) = (random(&mut rng, 2), random_guard(&mut rng, seed as u32 % 3));
        let reached =
            || index.values.iter().zip(&holds).filter(|(_, holds)| **holds).map(|(value, _)| *value);
        let (Some(min), Some(max)) = (reached().min(), reached().max()) else { continue };
        let accepts = |low: i64, extent: i64| {
            let body = format!("if {guard} then X[{} - {low}] else 0", index.text);
            parse(&format!("input X[{extent}]\noutput Y[v0 < 4, v1 < 7, v2 < 12] = {body}"), &[]).is_ok()
        };
        let extent = max - min + 1;
        assert!(!accepts(min + 1, extent) && !accepts(min - 1, extent), "{} where {guard}", index.text);
        tried += 1;
        accepted += usize::from(accepts(min, extent));
    }
    assert!(accepted * 10 >= tried * 8, "{accepted} of {tried}");
}
