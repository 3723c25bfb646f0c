//! The `.drop` language: what programs mean, which are refused, and what the refusals say.

use stormdrop::workload::{Array, DType, EXAMPLES, Error, Interpreter, Role, limits, parse};

/// The last output, where element `n` of every input holds `n + 1`.
fn evaluate(text: &str) -> Vec<f64> {
    let workload = parse(text, &[]).unwrap_or_else(|error| panic!("{}", error.render("test", text)));
    let given = workload.tensors.iter().filter(|tensor| tensor.definition.is_none());
    let inputs: Vec<Array> = given
        .map(|tensor| Array::from_values(tensor.dtype, (1..=tensor.elements()).map(|n| n as f64)))
        .collect();
    let output = Interpreter::new(&workload, &inputs).outputs().pop().unwrap();
    (0..output.len()).map(|at| output.get(at)).collect()
}

/// A workload with `body` over `i < 4`.
fn row(body: &str) -> String {
    format!("size N = 4\ninput X[N], A[2, N], ids[N]: i32\noutput Y[i < N] = {body}")
}

#[track_caller]
fn assert_row(body: &str, expected: [f64; 4]) {
    assert_eq!(evaluate(&row(body)), expected, "{body}");
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) -> Error {
    let error = parse(text, &[]).expect_err(cause);
    assert!(error.message.contains(cause), "`{}` lacks `{cause}`", error.message);
    error
}

#[test]
fn the_examples_are_the_files_and_all_parse() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    let files =
        files.filter(|file| file.as_ref().unwrap().path().extension().is_some_and(|end| end == "drop"));
    assert_eq!(files.count(), EXAMPLES.len());
    for (name, text) in EXAMPLES {
        assert_eq!(parse(text, &[]).err(), None, "{name}");
    }
}

#[test]
fn declarations_keep_their_order_roles_and_types() {
    let text = "input A[2, 3]: f16, n[]: i32\nweight w[3]\nt[] = n[]\noutput Y[i < 2]: i32 = A[i, 0] + t[]";
    let workload = parse(text, &[]).unwrap();
    let tensors: Vec<_> = workload.tensors.iter().map(|t| (&*t.name, t.role, t.dtype, &*t.shape)).collect();
    let expected: [(&str, Role, DType, &[i64]); 5] = [
        ("A", Role::Input, DType::F16, &[2, 3]),
        ("n", Role::Input, DType::I32, &[]),
        ("w", Role::Weight, DType::F32, &[3]),
        ("t", Role::Temporary, DType::F32, &[]),
        ("Y", Role::Output, DType::I32, &[2]),
    ];
    assert_eq!(tensors, expected);
}

#[test]
fn a_matrix_product_has_the_right_values_and_work() {
    let text = "input A[2, 3], B[3, 2]\noutput C[i < 2, j < 2] = sum[k < 3](A[i, k] * B[k, j])";
    assert_eq!(evaluate(text), [22.0, 28.0, 49.0, 64.0]);
    assert_eq!(parse(text, &[]).unwrap().operations(), 24.0);
}

#[test]
fn operators_have_the_usual_precedence() {
    assert_row("1 + 2 * X[i] - 6 / 3 - 1", [0.0, 2.0, 4.0, 6.0]);
    assert_row("-X[i] * -2 / 4 / 2", [0.25, 0.5, 0.75, 1.0]);
    assert_row("i == 0 || i > 1 && !(i == 3)", [1.0, 0.0, 1.0, 0.0]);
    assert_row("1 + if i < 2 then 10 else 20 + 5", [11.0, 11.0, 26.0, 26.0]);
    assert_row("if i == 0 then 1.5e1 else if i == 1 then .5 else 2.", [15.0, 0.5, 2.0, 2.0]);
}

#[test]
fn division_floors_between_integers_and_not_between_values() {
    assert_row("i / 2 + 1 / N", [0.25, 0.75, 1.25, 1.75]);
    assert_row("i / 2 == 1", [0.0, 0.0, 1.0, 1.0]);
    assert_row("i / 2 == 1.0", [0.0, 0.0, 1.0, 0.0]);
    assert_row("X[(i - 3) / 2 + 2]", [1.0, 2.0, 2.0, 3.0]);
    assert_row("X[(i - 1) % N]", [4.0, 1.0, 2.0, 3.0]);
    assert_row("X[i / -2 + 2]", [3.0, 2.0, 2.0, 1.0]);
    assert_row("i % -3", [0.0, -2.0, -1.0, 0.0]);
    assert_row("if i > 0 then X[3 / i] else 0", [0.0, 4.0, 2.0, 2.0]);
    assert_row("i + 16777216 == 16777217", [0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn comparisons_are_values_and_values_are_conditions() {
    assert_row("(X[i] >= 2) + (X[i] > 2) + (X[i] != 4)", [1.0, 2.0, 3.0, 2.0]);
    assert_row("if X[i] - 2 then 7 else 8", [7.0, 8.0, 7.0, 7.0]);
    assert_row("if i % 2 then 7 else !i", [1.0, 7.0, 0.0, 7.0]);
}

#[test]
fn a_fallback_binds_to_its_read() {
    assert_row("X[i - 1] ?? 5 * 2", [10.0, 2.0, 4.0, 6.0]);
    assert_row("-X[i + 1] ?? -9", [-2.0, -3.0, -4.0, 9.0]);
    assert_row("X[i - 2] ?? X[i - 1] ?? (i + 7)", [7.0, 1.0, 1.0, 2.0]);
    // The flat offset is in range, but the column is not.
    assert_row("A[0, i + 2] ?? 0", [3.0, 4.0, 0.0, 0.0]);
}

#[test]
fn reductions_nest_and_sit_side_by_side() {
    assert_row("max[r < 2](-A[r, i]) + min[r < 2](A[r, i] * 10)", [9.0, 18.0, 27.0, 36.0]);
    assert_row("sum[r < 2](max[k < N](if k <= i then A[r, k] else 0))", [6.0, 8.0, 10.0, 12.0]);
    assert_eq!(evaluate("input A[2, 3]\noutput total[] = sum[i < 2, j < 3](A[i, j])"), [21.0]);
}

#[test]
fn a_filter_chooses_the_terms_and_proves_their_reads_in_range() {
    assert_row("sum[k < N if k <= i](X[k])", [1.0, 3.0, 6.0, 10.0]);
    assert_row("max[k < N if k < i](X[k])", [f64::NEG_INFINITY, 1.0, 2.0, 3.0]);
    assert_row("sum[k < N if ids[k] == i](X[k] * 10)", [0.0, 10.0, 20.0, 30.0]);
    assert_row("sum[k < N if i + k < N](X[i + k])", [10.0, 9.0, 7.0, 4.0]);
    assert_refused(&row("sum[k < N if i + k <= N](X[i + k])"), "`X`");
}

#[test]
fn a_ranking_keeps_equal_values_in_order_and_needs_a_rank_in_range() {
    assert_row("argmax[k < N](X[k], i)", [3.0, 2.0, 1.0, 0.0]);
    assert_row("argmax[k < N](k % 2, i)", [1.0, 3.0, 0.0, 2.0]);
    assert_refused(&row("argmax[k < N](X[k], i + 1)"), "the rank `i + 1` must be from 0");
    assert_refused(&row("argmax[k < N](X[k], min(max(ids[i], 0), 3))"), "cannot be read from a tensor");
    assert_refused(&row("argmax[r < 2, k < N](A[r, k])"), "takes one variable");
}

#[test]
fn functions_have_their_usual_values() {
    let table = [
        ("exp(2)", 7.389056),
        ("log(3)", 1.098612),
        ("sqrt(6.25)", 2.5),
        ("rsqrt(4)", 0.5),
        ("tanh(0.5)", 0.462117),
        ("erf(0.5)", 0.520500),
        ("sigmoid(1)", 0.731059),
        ("sin(1)", 0.841471),
        ("cos(1)", 0.540302),
        ("abs(-3)", 3.0),
        ("floor(-1.5)", -2.0),
        ("pow(-2, 3)", -8.0),
        ("pow(0, 0)", 1.0),
        ("pow(9, 0.5)", 3.0),
        ("min(1, -2)", -2.0),
        ("max(1, -2)", 1.0),
    ];
    for (call, expected) in table {
        assert!((evaluate(&format!("output y[] = {call}"))[0] - expected).abs() < 1e-6, "{call}");
    }
}

#[test]
fn stores_round_to_f16_and_truncate_to_i32() {
    assert_eq!(evaluate("t[]: f16 = 0.1\noutput y[] = t[]"), [0.0999755859375]);
    assert_eq!(evaluate("t[i < 2]: i32 = i * 5.5 - 2.75\noutput y[i < 2] = t[i]"), [-2.0, 2.0]);
}

#[test]
fn arrays_are_little_endian() {
    let table: [(DType, &[u8]); 3] =
        [(DType::F32, &[0, 0, 0, 0xc0]), (DType::F16, &[0, 0xc0]), (DType::I32, &[0xfe, 0xff, 0xff, 0xff])];
    for (dtype, bytes) in table {
        assert_eq!(Array::from_values(dtype, [-2.0].into_iter()).to_bytes(), bytes);
        assert_eq!(Array::from_bytes(dtype, bytes).get(0), -2.0);
    }
}

#[test]
fn a_gather_needs_a_fallback_a_guard_or_a_clamp() {
    assert_row("X[ids[i]] ?? 0", [2.0, 3.0, 4.0, 0.0]);
    assert_row("X[min(max(ids[i], 0), N - 1)]", [2.0, 3.0, 4.0, 4.0]);
    assert_row("X[ids[i] % N]", [2.0, 3.0, 4.0, 1.0]);
    assert_row("if ids[i] >= 0 && ids[i] < N then X[ids[i]] else 9", [2.0, 3.0, 4.0, 9.0]);
    assert_row("X[ids[i - 1] ?? 3] ?? 0", [4.0, 2.0, 3.0, 4.0]);
    assert_row("ids[i] / 2", [0.5, 1.0, 1.5, 2.0]);
    assert_refused(&row("X[ids[i]]"), "a tensor can hold any value");
    assert_refused(&row("if ids[i] < N then X[ids[i]] else 0"), "runs from -2147483648 to 3");
    assert_refused(&row("X[ids[i + 1]] ?? 0"), "read of `ids` can go out of range");
    assert_refused(&row("X[X[i]] ?? 0"), "`X` is an `f32` tensor");
}

#[test]
fn guards_prove_reads_in_range() {
    assert_row("if i >= 1 then X[i - 1] else 0", [0.0, 1.0, 2.0, 3.0]);
    assert_row("if i < 2 then 0 else X[i - 2]", [0.0, 0.0, 1.0, 2.0]);
    assert_row("if i == 0 || i == N - 1 then 0 else X[i - 1] + X[i + 1]", [0.0, 4.0, 6.0, 0.0]);
    assert_row("if !(i == 3) && X[i] > 1 then X[i + 1] else 0", [0.0, 3.0, 4.0, 0.0]);
    assert_row("if i == 1 || i == 2 then X[2 * i - 1] else 0", [0.0, 2.0, 4.0, 0.0]);
    assert_row("sum[j < N](if j <= i then X[i - j] else 0)", [1.0, 3.0, 6.0, 10.0]);
    assert_row(
        "sum[r < 3](if i + r - 1 >= 0 && i + r - 1 < N then X[i + r - 1] else 0)",
        [3.0, 6.0, 9.0, 7.0],
    );
    assert_row("sum[r < 3](if 2 * i >= r then X[(2 * i - r) / 2] else 0)", [1.0, 4.0, 7.0, 10.0]);
    assert_row("if i % 2 == 1 then X[i - 1] else X[i + 1]", [2.0, 1.0, 4.0, 3.0]);
    assert_row("if N > 4 then X[4] else 6", [6.0; 4]);
}

#[test]
fn related_terms_need_no_guard() {
    assert_row("X[i - i % 3]", [1.0, 1.0, 1.0, 4.0]);
    assert_row("sum[j < N](X[max(i, j) - min(i, j)])", [10.0, 8.0, 8.0, 10.0]);
}

#[test]
fn guards_that_prove_too_little_are_refused() {
    for body in [
        "if i >= 1 then X[i - 2] else 0",
        "if i >= 1 then 0 else X[i - 1]",
        "if i >= 1 || X[i] > 0 then X[i - 1] else 0",
        "if i < 1 && X[i] > 0 then 0 else X[i - 1]",
        "if i >= 1.0 then X[i - 1] else 0",
        "if i != 1 then X[i - 1] else 0",
        "(if i >= 1 then 1 else 0) * X[i - 1]",
        "i >= 1 && X[i - 1] > 0",
        "sum[j < N](if j <= i + 1 then X[i - j] else 0)",
        "X[i] ?? X[i + 1]",
    ] {
        assert_refused(&row(body), "can go out of range");
    }
}

#[test]
fn an_out_of_range_read_names_the_tensor_the_dimension_and_the_range() {
    let text = row("A[1, i + 1]");
    let expected = "\
error: this read of `A` can go out of range: dimension 2 runs from 0 to 3, but the index `i + 1` runs from \
1 to 4; add a fallback with `??`, or put the read on the side of an `if` that guards it
  --> row.drop:3:24
  |
3 | output Y[i < N] = A[1, i + 1]
  |                        ^^^^^

";
    assert_eq!(parse(&text, &[]).unwrap_err().render("row.drop", &text), expected);
}

#[test]
fn mistakes_in_an_expression_are_named_and_placed() {
    let table = [
        ("X[j]", "j", "unknown name `j`"),
        ("X[n]", "n", "unknown name `n`; did you mean `N`?"),
        ("isd[i]", "isd", "unknown tensor `isd`; did you mean `ids`?"),
        ("Y[i]", "Y", "must be defined on an earlier line"),
        ("sigmod(1)", "sigmod", "unknown function `sigmod`; did you mean `sigmoid`?"),
        ("X(i)", "X", "read with square brackets"),
        ("X + 1", "X", "`X` is a tensor"),
        ("N[i]", "N", "`N` is a size, not a tensor"),
        ("A[i]", "A", "`A` has 2 dimensions, but is read with 1 index"),
        ("max(1)", "max", "`max` takes 2 arguments, not 1"),
        ("X[0.5]", "0.5", "expected an integer, found `0.5`"),
        ("X[i / (N - 4)]", "N - 4", "division by zero"),
        ("X[3 / i]", "i", "a divisor must be positive, but `i` runs from 0 to 3"),
        ("X[i * 2000000000] ?? 0", "i * 2000000000", "must fit a 32-bit integer"),
        ("X[ids[i] * 65536 * 65536] ?? 0", "ids[i] * 65536 * 65536", "must fit a 32-bit integer"),
        ("X[99999999999999999999]", "99999999999999999999", "must fit a 32-bit integer"),
        ("1e39", "1e39", "too large for an f32"),
        ("sum[k < i](1)", "i", "must be constant"),
        ("sum[i < 2](1)", "i", "`i` is already defined, as a variable"),
        ("sum[k](X[k])", "sum", "as in `sum[k < K](...)`"),
        ("sum[k < 2](1) + k", "k", "unknown name `k`"),
        ("sum[j < 65536](sum[k < 65536](1))", "65536", "this reduction is too large"),
        ("0 < i < 3", "<", "comparisons do not chain"),
        ("(X[i] + 1) ?? 0", "??", "must directly follow a read"),
        ("if i then 1", "", "expected `else`, found the end of the line"),
        ("1 +", "", "expected an expression"),
        ("1 2", "2", "expected the end of the line, found `2`"),
        ("2x", "2x", "`2x` is not a number"),
        ("(1 + 2", "(", "never closed"),
        ("X[i)", ")", "meets a `[` that is still open"),
        ("X[i] ^ 2", "X[i]", "`pow(x, y)`"),
        ("X[i] % 2", "X[i]", "`fmod(x, y)`"),
        ("ids[i] % 0", "0", "division by zero"),
        ("ids[i] & 4294967296", "4294967296", "must fit a 32-bit integer"),
        ("u32(X[i]) < ids[i]", "u32(X[i]) < ids[i]", "mixes a u32 with an integer that may be negative"),
        ("X[1 << ids[i]] ?? 0", "ids[i]", "shifts by 0 to 31"),
        ("i32(1, 2)", "i32", "`i32` takes 1 argument, not 2"),
    ];
    for (body, culprit, cause) in table {
        let text = row(body);
        let span = assert_refused(&text, cause).span.unwrap();
        assert_eq!((span.line, &text[span.start..span.end]), (3, culprit), "{body}");
    }
}

#[test]
fn mistakes_in_a_statement_are_named() {
    assert_refused("size N = 0\ninput X[N]", "dimension 1 of `X` has a size of zero: `N` must be at least 1");
    assert_refused("output y[i < 1 - 3] = 0", "the range of `i` has a negative size, -2");
    assert_refused("size N = 1, N = 2", "`N` is already defined, as a size");
    assert_refused("input X[1]\nX[i < 1] = 0", "`X` is already defined, as a tensor");
    assert_refused("input X[1]: f64", "expected a type");
    assert_refused("inptu X[1]", "did you mean `input`?");
    assert_refused("output y[i] = 0", "expected `<` and a bound");
    assert_refused("output y[] = 1\n + 2", "only while a bracket is open");
    assert_refused("input X[1]", "no output");
    assert_refused("", "no output");
}

#[test]
fn an_override_replaces_a_size_and_later_sizes_follow() {
    let text = "size N = 8, P = 0\nsize M = N / 2 + P\noutput Y[i < M] = i";
    let with = |name: &str, value: i64| parse(text, &[(name.into(), value.into())]);
    assert_eq!(
        with("N", 21).unwrap().sizes,
        [("N", 21), ("P", 0), ("M", 10)].map(|(name, size)| (name.into(), size.into()))
    );
    assert_eq!(with("M", 3).unwrap().tensors[0].shape, [3]);
    assert!(with("N", 0).unwrap_err().message.contains("a size of zero"));
    assert!(with("N", i64::MIN).unwrap_err().message.contains("must fit a 32-bit integer"));
    let unknown = with("K", 1).unwrap_err();
    assert_eq!(unknown.span, None);
    assert_eq!(unknown.to_string(), "there is no size `K` to override: the workload has N, P, M");
}

#[test]
fn only_if_then_and_else_are_reserved() {
    let text = "size size = 2
        input input[size], int[size], exp[size]
        weight weight[size]
        sum[main < size] = sum[max < size](input[max]) + exp(0) * exp[main]
        max[] = max[x < size](max(sum[x], 0))
        output kernel_run[int < size] = max[] + int[int] * weight[int]";
    assert_eq!(evaluate(text), [6.0, 9.0]);
    assert_refused("input then[1]", "expected the name of a tensor, found `then`");
}

#[test]
fn line_endings_marks_tabs_and_comments_are_ordinary() {
    let text = "\u{feff}# Größe 🌧\r\n\r\ninput\tX[2] # 入力\r\noutput y[] = sum[i < 2]( # é\r\n\tX[i])\r\n";
    assert_eq!(evaluate(text), [3.0]);
    assert_eq!(evaluate(&text.replace('\n', "")), [3.0]);
}

#[test]
fn spans_count_characters_for_people_and_utf16_for_editors() {
    let error = assert_refused("\u{feff}# 🌧\r\ninput\té[1]", "only comments may go beyond ASCII");
    let span = serde_json::to_string(&error.span).unwrap();
    assert_eq!(span, r#"{"line":2,"column":7,"start":13,"end":14}"#);
    assert!(assert_refused("\u{feff}@", "unexpected character").to_string().starts_with("1:1: "));
}

/// Runs with the stack that wasm has.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

const NESTINGS: [(&str, &str); 8] = [
    ("(", ")"),
    ("-", ""),
    ("!", ""),
    ("abs(", ")"),
    ("", "+1"),
    ("X[9]??", ""),
    ("ids[", "]??0"),
    ("if 0 then 0 else ", ""),
];

fn nested((before, after): (&str, &str), depth: usize) -> String {
    row(&format!("{}1{}", before.repeat(depth), after.repeat(depth)))
}

fn chain(stages: usize) -> String {
    let links = (1..=stages).map(|n| format!("t{n}[] = t{0}[] - t{0}[]\n", n - 1));
    format!("input t0[]\n{}output y[] = t{stages}[]", links.collect::<String>())
}

#[test]
fn the_deepest_workloads_allowed_fit_the_stack() {
    on_a_small_stack(|| {
        for nesting in NESTINGS {
            assert!(evaluate(&nested(nesting, limits::NESTING - 1))[0].is_finite(), "{nesting:?}");
        }
        // Without memoising, this would take 2^255 steps.
        assert_eq!(evaluate(&chain(limits::CHAIN_DEPTH / 2 - 1)), [0.0]);
    });
}

#[test]
fn what_is_past_a_limit_is_refused() {
    on_a_small_stack(|| {
        for nesting in NESTINGS {
            for depth in [limits::NESTING, 7000] {
                assert_refused(&nested(nesting, depth), "nested deeper than the limit of 256");
            }
        }
        assert_refused(&chain(300), "nested deeper than the limit of 512");
    });
    assert_refused(&" ".repeat(200_000), "the limit is 131072");
    assert_refused(&"n".repeat(65), "the limit of 64 characters");
    assert_refused(
        &(0..513).map(|n| format!("size N{n} = 1\n")).collect::<String>(),
        "limit of 512 sizes and",
    );
    assert_refused("input X[1, 1, 1, 1, 1, 1, 1, 1, 1]", "9 dimensions; the limit is 8");
    assert_refused("input X[65536, 65536, 65536, 65536, 65536]", "the limit is 2147483647 elements");
    assert_refused("output y[i < 1000000000] = sum[k < 1000000000](1)", "operations; the limit is 1e14");
}

#[test]
fn a_guard_with_countless_cases_gets_an_answer() {
    let unequal: Vec<String> = (0..120).map(|n| format!("i + {n} * j != {}", 7 * n + 3)).collect();
    let text =
        format!("input X[999]\noutput Y[i < 999, j < 999] = if {} then X[i - j] else 0", unequal.join("&&"));
    assert_refused(&text, "`i - j`");
}

#[test]
fn a_large_guarded_stencil_is_within_the_limit_on_proofs() {
    let row = |a, b| (-3..4).map(|c| format!("X[i + {a}, j + {b}, k + {c}]")).collect::<Vec<_>>().join(" + ");
    let rows: Vec<String> = (0..49).map(|n| format!("({})", row(n / 7 - 3, n % 7 - 3))).collect();
    let border = "i < 3 || i > 60 || j < 3 || j > 60 || k < 3 || k > 60";
    let head = "input X[64, 64, 64]\noutput Y[i < 64, j < 64, k < 64]";
    assert_eq!(parse(&format!("{head} = if {border} then 0 else {}", rows.join(" + ")), &[]).err(), None);
}

#[test]
fn a_proof_that_would_take_too_long_is_given_up() {
    let terms: Vec<String> = (2..200).map(|n| format!("(i + j) % {n}")).collect();
    let text = format!("input X[9]\noutput Y[i < 999, j < 999] = X[{}]", terms.join(" + "));
    assert_refused(&text, "past the limit on proofs");
}

#[test]
fn damaged_examples_are_parsed_or_refused_with_a_place_in_the_text() {
    for (_, text) in EXAMPLES {
        for at in 0..text.len() {
            let (before, after) = (&text[..at], &text[at + 1..]);
            for damaged in [before.into(), format!("{before}{after}"), format!("{before}\n{after}")] {
                if let Err(error) = parse(&damaged, &[]) {
                    assert!(error.render("damaged", &damaged).contains("--> damaged:"), "{damaged}");
                }
            }
        }
    }
}

#[test]
fn a_ranged_size_must_suit_every_length() {
    let ranged = |rest: &str| format!("size T = 1..=8\ninput X[T], Z[4]\n{rest}");
    assert_eq!(parse(&ranged("output Y[i < T] = X[T - 1 - i] + (Z[i] ?? 0)"), &[]).err(), None);
    for (rest, cause) in [
        ("output Y[i < T] = Z[i]", "out of range"),
        ("output Y[i < 4] = X[i]", "out of range"),
        ("output Y[i < T] = X[i + 1]", "out of range"),
        ("output Y[i < T - 1] = X[i]", "a size that can be 0"),
        ("weight W[T]\noutput Y[i < T] = W[i]", "cannot have a ranged size"),
        ("size U = 1..=T\noutput Y[i < U] = 0", "the ends of a range must be fixed"),
        ("size U = 0..=4\noutput Y[i < U] = 0", "a range starts at 1 or more"),
        ("size U = 5..=4\noutput Y[i < U] = 0", "ends no lower"),
    ] {
        assert_refused(&ranged(rest), cause);
    }
}

#[test]
fn a_promised_range_must_fit_a_small_integer_type() {
    for declared in ["", ": i32", ": u8", ": i4"] {
        assert_refused(
            &format!("weight W[4]{declared} in -9..=9\noutput Y[i < 4] = W[i]"),
            "can have a range",
        );
    }
}
