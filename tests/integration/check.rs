//! The checker passes what a correct kernel may compute, and nothing that a broken one does.

use stormdrop::check::Checker;
use stormdrop::device_check::random_workload;
use stormdrop::program::POISON;
use stormdrop::trial::{Failure, FailureKind, Verdict};
use stormdrop::workload::{Array, DType, EXAMPLES, Interpreter, parse};

fn example(name: &str) -> &'static str {
    EXAMPLES.iter().find(|(other, _)| *other == name).unwrap().1
}

fn checker(text: &str, seed: u64) -> Checker {
    Checker::new(&parse(text, &[]).unwrap(), seed)
}

/// Runs a kernel with one output on every case.
fn judge(checker: &mut Checker, kernel: impl Fn(&[Array]) -> Array) -> Result<Verdict, Failure> {
    let mut verdict = Verdict::Unchecked;
    for case in 0..checker.cases().len() {
        let output = kernel(&checker.cases()[case].inputs);
        verdict = checker.judge(case, &[output])?;
    }
    Ok(verdict)
}

fn floats(array: &Array) -> &[f32] {
    let Array::F32(data) = array else { panic!("expected f32") };
    data
}

/// A kernel that computes each row of its first input to one f32.
fn by_rows(length: usize, row: impl Fn(&[f32]) -> f32) -> impl Fn(&[Array]) -> Array {
    move |inputs| Array::F32(floats(&inputs[0]).chunks(length).map(&row).collect())
}

/// A kernel that computes another workload exactly.
fn interpreted(text: &str) -> impl Fn(&[Array]) -> Array + use<> {
    let workload = parse(text, &[]).unwrap();
    move |inputs| Interpreter::new(&workload, inputs).outputs().remove(0)
}

/// Adds in f32, dealing the terms out to so many accumulators.
fn sum_in_lanes(terms: impl Iterator<Item = f32>, lanes: usize) -> f32 {
    let mut sums = vec![0.0; lanes];
    terms.zip((0..lanes).cycle()).for_each(|(term, lane)| sums[lane] += term);
    sums.iter().sum()
}

#[track_caller]
fn assert_wrong(result: Result<Verdict, Failure>) -> String {
    let failure = result.expect_err("a wrong result");
    assert_eq!(failure.kind, FailureKind::WrongResult);
    failure.message
}

#[test]
fn a_long_sum_passes_in_any_order_but_not_without_its_last_terms() {
    const N: usize = 262_144;
    for seed in 0..5 {
        let mut checker = checker(example("row_sum"), seed);
        for dropped in 1..=4 {
            assert_wrong(judge(&mut checker, by_rows(N, |row| row[..N - dropped].iter().sum())));
        }
        for lanes in [1, 4, 256] {
            let kernel = by_rows(N, |row| sum_in_lanes(row.iter().copied(), lanes));
            assert_eq!(judge(&mut checker, kernel), Ok(Verdict::Passed));
        }
        assert_eq!(judge(&mut checker, by_rows(N, |row| row.iter().rev().sum())), Ok(Verdict::Passed));
    }
}

#[test]
fn sums_whose_roundings_do_not_cancel_raise_no_false_alarm() {
    const N: usize = 200_000;
    type Term = fn(&[f32], usize) -> f32;
    let table: [(&str, Term); 5] = [
        ("X[r, 0]", |row, _| row[0]),
        ("X[r, n] * X[r, n]", |row, n| row[n] * row[n]),
        ("(1 - 2 * (n % 2)) * abs(X[r, n])", |row, n| [1.0, -1.0][n % 2] * row[n].abs()),
        ("X[r, n] + (n - 100000)", |row, n| row[n] + (n as f32 - 1e5)),
        (
            "if n == 0 then 1000000 else abs(X[r, n]) / 64",
            |row, n| if n == 0 { 1e6 } else { row[n].abs() / 64.0 },
        ),
    ];
    for (seed, (text, term)) in table.into_iter().enumerate() {
        let text = format!("input X[3, {N}]\noutput y[r < 3] = sum[n < {N}]({text})");
        let mut checker = checker(&text, seed as u64);
        for lanes in [1, 2, 4, 64] {
            let kernel = by_rows(N, |row| sum_in_lanes((0..N).map(|n| term(row, n)), lanes));
            assert_eq!(judge(&mut checker, kernel), Ok(Verdict::Passed), "{text} in {lanes} lanes");
        }
    }
}

/// `conv3x3` at full size, without the taps for which `skips(input row, input column)`.
fn convolution(skips: impl Fn(usize, usize) -> bool) -> impl Fn(&[Array]) -> Array {
    move |inputs| {
        let [image, filters, bias] = [0, 1, 2].map(|input| floats(&inputs[input]));
        let mut padded = vec![0.0; 64 * 58 * 58 + 2];
        for (at, &pixel) in image.iter().enumerate().filter(|(at, _)| !skips(at / 56 % 56, at % 56)) {
            padded[at / (56 * 56) * 58 * 58 + (at / 56 % 56 + 1) * 58 + at % 56 + 1] = pixel;
        }
        let mut output = Vec::new();
        for (filter, bias) in filters.chunks(64 * 9).zip(bias) {
            let mut sums = vec![0.0; 56 * 58];
            for (tap, weight) in filter.iter().enumerate() {
                let shifted = &padded[tap / 9 * 58 * 58 + tap / 3 % 3 * 58 + tap % 3..];
                sums.iter_mut().zip(shifted).for_each(|(sum, pixel)| *sum += weight * pixel);
            }
            output.extend(sums.chunks(58).flat_map(|row| &row[..56]).map(|sum| (sum + bias).max(0.0)));
        }
        Array::F32(output)
    }
}

#[test]
fn a_convolution_that_misses_a_border_tap_is_caught() {
    for seed in 0..3 {
        let mut checker = checker(example("conv3x3"), seed);
        assert_wrong(judge(&mut checker, convolution(|_, column| column == 55)));
        assert_eq!(judge(&mut checker, convolution(|_, _| false)), Ok(Verdict::Passed));
        assert_wrong(judge(&mut checker, convolution(|row, column| (row, column) == (0, 23))));
    }
}

#[test]
fn an_extreme_that_skips_an_end_or_starts_from_zero_is_caught() {
    const N: usize = 50_000;
    type Pick = fn(f32, f32) -> f32;
    type Term = fn(f32) -> f32;
    let table: [(&str, Pick, f32, &str, Term); 4] = [
        ("max", f32::max, f32::MIN, "X[r, n]", |x| x),
        ("min", f32::min, f32::MAX, "X[r, n]", |x| x),
        ("max", f32::max, f32::MIN, "X[r, n] * -3", |x| x * -3.0),
        ("max", f32::max, f32::MIN, "log(X[r, n])", f32::ln),
    ];
    for (seed, (op, pick, start, text, term)) in table.into_iter().enumerate() {
        let text = format!("input X[2, {N}]\noutput y[r < 2] = {op}[n < {N}]({text})");
        let mut checker = checker(&text, seed as u64);
        let kernel = |from: usize, to: usize, start: f32| {
            by_rows(N, move |row| row[from..to].iter().map(|&x| term(x)).fold(start, pick))
        };
        assert_wrong(judge(&mut checker, kernel(0, N - 1, start)));
        assert_wrong(judge(&mut checker, kernel(1, N, start)));
        if !text.contains("log") {
            assert_wrong(judge(&mut checker, kernel(0, N, 0.0)));
        }
        assert_eq!(judge(&mut checker, kernel(0, N, start)), Ok(Verdict::Passed), "{text}");
    }
}

#[test]
fn broken_pooling_is_caught() {
    let (text, read) = (example("max_pool").replace("C = 64", "C = 2"), "X[c, 2 * y + r, 2 * x + s]");
    for seed in 0..5 {
        let mut checker = checker(&text, seed);
        for flawed in [format!("max({read}, 0)"), format!("if r + s < 4 then {read} else -9")] {
            assert_wrong(judge(&mut checker, interpreted(&text.replace(read, &flawed))));
        }
        assert_eq!(judge(&mut checker, interpreted(&text)), Ok(Verdict::Passed));
    }
}

#[test]
fn ramps_are_added_only_where_they_can_show_something() {
    // Softmax and attention subtract a maximum, but their results do not depend on it.
    for (name, text) in EXAMPLES {
        assert_eq!(checker(text, 1).cases().len(), if name == "max_pool" { 2 } else { 1 }, "{name}");
    }
}

const DOUBLING: &str = "input X[1000, 1000]\noutput Y[i < 1000, j < 1000] = 2 * X[i, j]";

/// A kernel for [`DOUBLING`] with one element replaced.
fn doubling_except(at: usize, value: Option<f32>) -> impl Fn(&[Array]) -> Array {
    move |inputs| {
        let mut output: Vec<f32> = floats(&inputs[0]).iter().map(|x| 2.0 * x).collect();
        output[at] = value.unwrap_or(output[at]);
        Array::F32(output)
    }
}

#[test]
fn one_wrong_element_in_a_million_is_found_and_named() {
    let mut checker = checker(DOUBLING, 1);
    assert_wrong(judge(&mut checker, doubling_except(123_456, Some(f32::NAN))));
    assert_eq!(judge(&mut checker, doubling_except(0, None)), Ok(Verdict::Passed));
    let expected = 2.0 * floats(&checker.cases()[0].inputs[0])[123_456];
    let message = assert_wrong(judge(&mut checker, doubling_except(123_456, Some(7.0))));
    assert!(message.starts_with(&format!("Y[123, 456] is 7.0, expected {expected} with a tolerance of ")));
}

#[test]
fn a_wrong_kernel_that_slipped_past_the_sample_does_not_condemn_right_ones() {
    let mut checker = checker(DOUBLING, 1);
    assert_eq!(judge(&mut checker, doubling_except(123_456, Some(7.0))), Ok(Verdict::Passed));
    assert_eq!(judge(&mut checker, doubling_except(0, None)), Ok(Verdict::Passed));
    assert_wrong(judge(&mut checker, doubling_except(123_456, Some(7.0))));
}

#[test]
fn poison_is_found_in_every_type_even_where_nothing_else_is_known() {
    for (name, dtype) in [("f32", DType::F32), ("f16", DType::F16), ("i32", DType::I32)] {
        let mut checker = checker(&format!("input x[]\noutput y[i < 4]: {name} = log(-abs(x[]))"), 1);
        let mut bytes = vec![0; dtype.bytes_of(4) as usize];
        assert_eq!(checker.judge(0, &[Array::from_bytes(dtype, &bytes)]), Ok(Verdict::Unchecked));
        bytes[dtype.bytes_of(2) as usize..][..4].copy_from_slice(&POISON.to_le_bytes());
        assert_eq!(
            assert_wrong(checker.judge(0, &[Array::from_bytes(dtype, &bytes)])),
            "y[2] was never written"
        );
    }
}

#[test]
fn outputs_of_the_wrong_number_length_or_type_fail() {
    let mut checker = checker("output y[i < 2] = i", 1);
    for outputs in [vec![], vec![Array::F32(vec![0.0])], vec![Array::I32(vec![0, 1])]] {
        assert_wrong(checker.judge(0, &outputs));
    }
}

#[test]
fn inputs_are_redrawn_to_stay_finite_and_normal() {
    let range = |body: &str| {
        let checker = checker(&format!("input X[500]\noutput Y[i < 500] = {body}"), 1);
        let values = floats(&checker.cases()[0].inputs[0]).iter();
        values.fold((f32::MAX, f32::MIN), |(min, max), &x| (min.min(x), max.max(x)))
    };
    assert!(matches!(range("X[i]"), (-2.0..-1.9, 1.9..2.0)));
    assert!(matches!(range("log(X[i])"), (0.25..0.3, 1.9..2.0)));
    assert!(matches!(range("exp(100 * X[i])"), (-0.25..-0.2, 0.2..0.25)));
    assert!(matches!(range("exp(-100 * abs(X[i]))"), (-0.25..-0.2, 0.2..0.25)));
}

#[test]
fn a_seed_fixes_the_inputs() {
    let inputs = |seed| checker("input X[9]\noutput y[] = X[0]", seed).cases()[0].inputs.clone();
    assert_eq!(inputs(1), inputs(1));
    assert_ne!(inputs(1), inputs(2));
}

#[test]
fn gathered_indices_cover_the_table_and_sometimes_leave_it() {
    for lookup in [
        "output y[i < 800] = table[ids[i]] ?? 0",
        "t[i < 800]: i32 = ids[i]\noutput y[i < 800] = table[t[i]] ?? 0",
    ] {
        let checker = checker(&format!("input ids[800]: i32, table[50]\n{lookup}"), 1);
        let Array::I32(ids) = &checker.cases()[0].inputs[0] else { panic!("expected i32") };
        assert_eq!(ids.iter().filter(|id| (0..50).contains(*id)).count(), 700);
        assert!((-1..=50).all(|id| ids.contains(&id)));
    }
}

#[test]
fn at_a_threshold_either_side_passes_and_away_from_it_only_one() {
    let table = [
        ("y[] = floor(x[] / x[])", [true, true, false]),
        ("y[] = floor(x[] / x[] + 0.5)", [false, true, false]),
        ("y[]: i32 = x[] / x[]", [true, true, false]),
        ("y[] = x[] / 3 * 3 == x[]", [true, true, false]),
        ("y[] = x[] == x[]", [false, true, false]),
        ("y[] = x[] / 3 * 3 < x[] && 1 < 0", [true, false, false]),
        ("y[] = sum[i < 9](i % 8 == 0) - 1", [false, true, false]),
    ];
    for (definition, allowed) in table {
        let mut checker = checker(&format!("input x[]\noutput {definition}"), 1);
        let dtype = if definition.contains("i32") { DType::I32 } else { DType::F32 };
        let passes =
            [0.0, 1.0, 3.0].map(|y| checker.judge(0, &[Array::from_values(dtype, [y].into_iter())]).is_ok());
        assert_eq!(passes, allowed, "{definition}");
    }
}

#[test]
fn functions_may_be_as_far_off_as_wgsl_allows_and_not_much_further() {
    type Kernel = fn(f32) -> f32;
    let table: [(&str, Kernel); 9] = [
        ("exp(X[i])", |x| x.exp() * (1.0 + 2.5 * f32::EPSILON)),
        ("log(X[i])", |x| x.ln() + 4e-7),
        ("sqrt(X[i])", |x| 1.0 / (1.0 / x.sqrt())),
        ("tanh(X[i])", |x| x.tanh() - 1e-5),
        ("erf(X[i])", |x| libm::erff(x) + 6e-7),
        ("sigmoid(X[i])", |x| 1.0 / (1.0 + (-x).exp())),
        ("sin(X[i])", |x| x.sin() + 4.8e-4),
        ("pow(X[i], 7)", |x| (7.0 * x.abs().log2()).exp2().copysign(x)),
        ("1 / X[i]", |x| (1.0 + 2.0 * f32::EPSILON) / x),
    ];
    for (body, function) in table {
        let mut checker = checker(&format!("input X[999]\noutput Y[i < 999] = {body}"), 1);
        assert_eq!(judge(&mut checker, by_rows(1, |x| function(x[0]))), Ok(Verdict::Passed), "{body}");
        assert_wrong(judge(&mut checker, by_rows(1, |x| function(x[0]) * 1.001)));
    }
}

#[test]
fn an_f16_store_may_round_either_way_but_no_further() {
    let mut checker = checker("input X[999]\noutput Y[i < 999]: f16 = X[i]", 1);
    let stored = |change: fn(f32) -> f32| {
        move |inputs: &[Array]| {
            Array::from_values(DType::F16, floats(&inputs[0]).iter().map(|&x| change(x).into()))
        }
    };
    assert_eq!(judge(&mut checker, stored(|x| x)), Ok(Verdict::Passed));
    assert_eq!(judge(&mut checker, stored(|x| f32::from_bits(x.to_bits() & !0x1fff))), Ok(Verdict::Passed));
    assert_wrong(judge(&mut checker, stored(|x| x * 1.002)));
}

#[test]
fn an_element_too_costly_to_interpret_is_unchecked() {
    let mut checker = checker("output y[] = max[i < 2000000000](1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)", 1);
    assert_eq!(judge(&mut checker, |_| Array::F32(vec![8.0])), Ok(Verdict::Unchecked));
}

#[test]
fn random_workloads_pass_when_right_and_fail_when_wrong() {
    for seed in 0..300 {
        let text = random_workload(seed);
        let workload = parse(&text, &[]).unwrap();
        let mut checker = Checker::new(&workload, seed);
        for case in 0..checker.cases().len() {
            let mut outputs = Interpreter::new(&workload, &checker.cases()[case].inputs).outputs();
            assert_eq!(checker.judge(case, &outputs), Ok(Verdict::Passed), "{text}");
            if case == 0 {
                let last = outputs.pop().unwrap();
                let shifted = (0..last.len()).map(|at| last.get(at) + 2.0 + last.get(at).abs() / 2.0);
                outputs.push(Array::from_values(last.dtype(), shifted));
                assert!(checker.judge(case, &outputs).is_err(), "{text}");
            }
        }
    }
}

#[test]
fn an_integer_that_went_through_a_float_fails_on_wide_inputs() {
    let mut checker = checker("input x[50]: i32\noutput y[i < 50]: i32 = x[i]", 1).with_wide_integers(1);
    let verdicts = [0, 1].map(|case| {
        let given = &checker.cases()[case].inputs[0];
        let rounded = Array::from_values(DType::I32, (0..50).map(|at| f64::from(given.get(at) as f32)));
        checker.judge(case, &[rounded])
    });
    assert!(matches!(verdicts, [Ok(Verdict::Passed), Err(_)]), "{verdicts:?}");
}

#[test]
fn mistakes_in_scans_scatters_rankings_and_attention_are_caught() {
    let scan = "input X[300]\noutput Y[i < 300] = sum[k < 300 if k <= i](X[k])";
    let histogram = "input ids[500]: i32, W[500]\noutput H[b < 37] = sum[i < 500 if ids[i] == b](W[i])";
    let sparse = "input starts[41]: i32, V[400]\n\
                  output y[i < 40] = sum[k < 400 if starts[i] <= k && k < starts[i + 1]](V[k])";
    let top = "input X[4, 900]: u8\noutput top[r < 4, p < 8]: i32 = argmax[k < 900](X[r, k], p)";
    let first = "input X[3, 500]\noutput at[r < 3]: i32 = argmin[k < 500](X[r, k])";
    let phases = "input X[20], W[4]\n\
                  output Y[t < 42] = sum[s < 4 if (t - s) % 2 == 0]((X[(t - s) / 2] ?? 0) * W[s])";
    let attention = "input S[40, 40], V[40, 8]\n\
                     s[i < 40, j < 40] = if j <= i then S[i, j] else -inf\n\
                     e[i < 40, j < 40] = exp(s[i, j] - max[k < 40](s[i, k]))\n\
                     output O[i < 40, d < 8] = sum[j < 40](e[i, j] * V[j, d]) / sum[j < 40](e[i, j])";
    for (text, right, wrong) in [
        (scan, "k <= i", "k < i"),
        (scan, "k <= i", "k <= i && (i < 288 || k >= 16)"),
        (histogram, "i < 500", "i < 499"),
        (histogram, "ids[i] == b", "min(max(ids[i], 0), 36) == b"),
        (sparse, "k < starts[i + 1]", "k <= starts[i + 1]"),
        (sparse, "starts[i] <= k", "starts[i] + (i == 20) <= k"),
        (top, "argmax[k < 900](X[r, k], p)", "899 - argmax[k < 900](X[r, 899 - k], p)"),
        (top, ", p)", ", min(p, 6))"),
        (first, "k < 500", "k < 499"),
        (first, "X[r, k]", "if k == 0 then X[r, 499] else X[r, k]"),
        (phases, "s < 4", "s < 3"),
        (attention, "j <= i", "j <= i + 1"),
        (attention, "e[i, j] * V", "e[i, j] * (if j < 16 && i >= 16 then 1.01 else 1) * V"),
    ] {
        for seed in 0..3 {
            let mut checker = checker(text, seed);
            assert_eq!(judge(&mut checker, interpreted(text)), Ok(Verdict::Passed), "{text}");
            let verdict = judge(&mut checker, interpreted(&text.replace(right, wrong)));
            assert!(
                verdict.is_err_and(|failure| failure.kind == FailureKind::WrongResult),
                "{wrong}, seed {seed}"
            );
        }
    }
}
