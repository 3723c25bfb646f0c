//! Workloads under random schedules against the interpreter, for any target.

use std::collections::BTreeSet;
use std::iter::once;

use pollster::block_on;
use rand::SeedableRng;
use stormdrop::device_check::random_workload;
use stormdrop::hardware::Hardware;
use stormdrop::kernel_space::KernelSpace;
use stormdrop::measure::Measurer;
use stormdrop::space::{Parameters, Rng, Space, Value};
use stormdrop::subject::Problem;
use stormdrop::trial::Verdict;
use stormdrop::workload::{self, EXAMPLES, Size, Sizes, Workload};

pub struct Subject {
    pub text: String,
    pub workload: Workload,
    pub seed: u64,
    schedules: usize,
    /// Which random schedules are wanted.
    suits: fn(&Parameters) -> bool,
}

/// As a count, each workload of a list once.
pub const ALL: u64 = u64::MAX;

pub type AssertRight<'a> = &'a dyn Fn(&Subject);

fn subject(text: &str, sizes: &Sizes, seed: u64, schedules: usize) -> Subject {
    let workload = workload::parse(text, sizes).unwrap_or_else(|error| panic!("{error}\n{text}"));
    Subject { text: text.into(), workload, seed, schedules, suits: |_| true }
}

/// Checks the default schedule for `hardware`, random ones, and the likeliest of the rewritten forms.
pub fn assert_schedules_pass(subject: &Subject, measurer: &mut impl Measurer, hardware: &Hardware) {
    let Subject { text, workload, seed, schedules, suits } = subject;
    let context = format!("seed {seed}, sizes {:?}\n{text}", workload.sizes);
    let space =
        KernelSpace::with_winograd(workload, hardware).unwrap_or_else(|cause| panic!("{cause}\n{context}"));
    let mut rng = Rng::seed_from_u64(*seed);
    // Where nearly all of a space is invalid, the default's relatives have to do.
    let drawn = (0..2000).map(|draw| {
        let parent = if draw < 1000 { space.sample(&mut rng) } else { space.default_point() };
        space.mutate(&parent, &mut rng)
    });
    let valid = drawn.filter(|point| suits(&space.parameters(point)) && space.describe(point).is_some());
    let mut points: Vec<_> = once(space.default_point()).chain(valid.take(*schedules)).collect();
    assert_eq!(points.len(), 1 + schedules);
    points.extend(space.rewrites());
    let programs: Vec<_> = points.iter().map(|point| space.program(point).unwrap()).collect();
    block_on(measurer.precompile(&programs.iter().collect::<Vec<_>>())).unwrap();
    for (point, program) in points.iter().zip(&programs) {
        assert_eq!(space.point(&program.schedule).as_ref(), Some(point), "{context}");
        let verdict = block_on(async {
            let mut kernel = measurer.load(program, None).await?;
            measurer.check(&mut kernel).await
        });
        assert_eq!(
            verdict,
            Ok(Verdict::Passed),
            "{context}\n{:?}\n{}",
            program.schedule,
            space.explain(point).unwrap()
        );
    }
}

/// `STORMDROP_SEEDS=100..200` tries others.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    std::env::var("STORMDROP_SEEDS").map_or(usual, |range| {
        let (start, end) = range.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    })
}

pub fn random_workloads(assert_right: AssertRight, count: u64) {
    for seed in seeds(0..count) {
        assert_right(&subject(&random_workload(seed), &[], seed, 4));
    }
}

/// Those of a file, and then random workloads in which some extents have become ranges.
pub fn ranged_workloads(assert_right: AssertRight, count: u64) {
    let written = Vec::from_iter(include_str!("../../common/ranged_workloads.txt").split("\n\n"));
    for seed in seeds(0..count) {
        let random = || (seed << 8..).find_map(|seed| with_ranges(&random_workload(seed), seed)).unwrap();
        assert_right(&subject(
            &written.get(seed as usize % 16).map_or_else(random, |&text| text.into()),
            &[],
            seed,
            4,
        ));
    }
}

/// `None` if the workload relies on the extents that it had.
fn with_ranges(text: &str, seed: u64) -> Option<String> {
    let (shape, mut text) = (workload::parse(text, &[]).unwrap().tensors.remove(0).shape, text.to_string());
    let extents = BTreeSet::from_iter(shape.into_iter().filter(|&extent| extent > 2));
    for (name, extent) in ["First", "Second"].into_iter().zip(extents.into_iter().rev()) {
        let line = |line: &str| {
            let is_given = line.starts_with("input") || line.starts_with("weight");
            let starts: &[_] = if is_given { &["[", " "] } else { &["< "] };
            let ends = starts.iter().flat_map(|start| [(start, ','), (start, ']')]).cycle().take(8);
            let ranged = ends.fold(line.to_string(), |line, (start, end)| {
                line.replace(&format!("{start}{extent}{end}"), &format!("{start}{name}{end}"))
            });
            if ranged == line { ranged } else { ranged.replacen("weight", "input", 1) }
        };
        let (least, lines) =
            ([1, extent / 2, extent - 1][seed as usize % 3], Vec::from_iter(text.lines().map(line)));
        text = format!("size {name} = {least}..={extent}\n{}", lines.join("\n"));
    }
    workload::parse(&text, &[]).ok()?.ranged_text
}

pub fn examples_at_awkward_sizes(assert_right: AssertRight, count: u64) {
    let shapes = [[3, 8, 13, 24], [16, 7, 12, 37], [1, 20, 9, 64]];
    for (seed, (_, text)) in seeds(0..count).zip(EXAMPLES.iter().cycle()) {
        let names = workload::parse(text, &[]).unwrap().sizes.into_iter().rev().map(|(name, _)| name);
        let sizes: Vec<_> =
            names.zip(shapes[(seed + seed / 12) as usize % 3].map(Size::from).into_iter().rev()).collect();
        assert_right(&subject(text, &sizes, seed + seed / 12, 4));
    }
}

pub fn awkward_workloads(assert_right: AssertRight) {
    let terms = |count, term: &dyn Fn(usize) -> String, between| {
        (0..count).map(term).collect::<Vec<_>>().join(between)
    };
    let workloads = [
        format!("input X[8]: i32\noutput Y[i < 8] = {}i{}", "X[".repeat(40), "] ?? 1".repeat(40)),
        // Each fused permutation would triple the size of the index.
        format!(
            "input s0[1001]\n{}\noutput Y[i < 1001] = s16[i]",
            terms(
                16,
                &|n| format!("s{}[i < 1001] = s{n}[i % 7 * 143 + i / 7 % 11 * 13 + i / 77] * 1.5", n + 1),
                "\n"
            )
        ),
        // More inputs than one kernel may bind.
        format!(
            "input {}\noutput Y[i < 80] = {} ?? 0",
            terms(10, &|n| format!("X{n}[8]"), ", "),
            terms(10, &|n| format!("X{n}[i - {}]", 8 * n), " ?? ")
        ),
        format!(
            "input {}\noutput Y[i < 8] = if {} then X9[i] * X10[i] else X11[i]",
            terms(12, &|n| format!("X{n}[8]"), ", "),
            terms(9, &|n| format!("X{n}[i] > 0.5"), " || ")
        ),
        format!(
            "input {}\noutput Y[i < 8] = {}",
            terms(40, &|n| format!("X{n}[8]"), ", "),
            terms(40, &|n| format!("X{n}[i]"), " + ")
        ),
        // Inlined naively, these chains would grow exponentially.
        format!(
            "input s0[16]\n{}\noutput Y[i < 16] = s60[i]",
            terms(60, &|n| format!("s{}[i < 16] = (s{n}[i] + s{n}[i]) * 0.5", n + 1), "\n")
        ),
        format!(
            "input s0[50]\n{}\noutput Y[i < 50] = s20[i]",
            terms(
                20,
                &|n| format!("s{}[i < 50] = ((s{n}[i - 1] ?? 0) + (s{n}[i + 1] ?? 0)) * 0.5", n + 1),
                "\n"
            )
        ),
    ];
    let written = include_str!("../../common/awkward_workloads.txt").split("\n\n").map(String::from);
    for (seed, text) in (1..).zip(written.chain(workloads)) {
        assert_right(&subject(&text, &[], seed, 3));
    }
}

/// Sums that Winograd's transform rewrites, with partial tiles, and then a transposition.
pub fn convolutions(assert_right: AssertRight, count: u64) {
    let workloads = [
        "input X[16, 11, 18]\nweight K[19, 16, 3, 3], bias[19]\n\
         output Y[f < 19, y < 11, x < 18] = max(bias[f] + sum[c < 16, r < 3, s < 3](\n\
             (X[c, y + r - 1, x + s - 1] ?? 0) * K[f, c, r, s]), 0)",
        "input X[2, 9, 8, 17], skip[2, 7, 6, 32]\nweight K[3, 3, 17, 32]: f16\nR[n < 2, y < 9, x < 8, c < 17] = abs(X[n, y, x, c])\n\
         output Y[n < 2, y < 7, x < 6, f < 32] = skip[n, y, x, f] + sum[r < 3, s < 3, c < 17](K[r, s, c, f] * R[n, y + r, x + s, c])",
        "input X[2, 32, 37]: f16\nweight K[2, 16, 32, 5]\n\
         output Y[g < 2, f < 16, t < 37]: f16 = sum[c < 32, s < 5]((X[g, c, t + s - 2] ?? 1) * K[g, f, c, s])",
        "input X[8, 12, 16]\nweight A[3, 3, 16, 16], B[3, 16, 16]\n\
         H[y < 8, x < 12, f < 16] = sum[r < 3, s < 3, c < 16]((X[y + r - 1, x + s - 1, c] ?? 0) * A[r, s, c, f])\n\
         output Y[f < 16, y < 8, x < 12] = sum[r < 3, c < 16]((H[y + r - 1, x, c] ?? 0) * B[r, c, f])",
        "input X[48, 35]\noutput Y[j < 35, i < 48] = (X[i - 1, j + 2] ?? 3) + sum[k < 35](X[i, k] * X[j, k])",
    ];
    for (seed, text) in seeds(0..count).zip(workloads.iter().cycle()) {
        assert_right(&subject(text, &[], seed, 4));
    }
}

/// On a vector's lanes and on a scalar, over wide ranges and in each type.
pub fn every_function(assert_right: AssertRight) {
    let values = [
        "exp(80 * x)",
        "log(pow(abs(x), 20) + 1e-30)",
        "sqrt(abs(x))",
        "rsqrt(abs(x) + 0.1)",
        "tanh(x * x * x * 20)",
        "erf(5 * x)",
        "sigmoid(100 * x)",
        "sin(300 * x)",
        "cos(300 * x)",
        "floor(9 * x)",
        "round(9 * x)",
        "log1p(abs(x) - 0.9)",
        "expm1(x * x * x)",
        "fmod(1000 * x, 0.7)",
        "sin(1e9 * floor(x))",
        "pow(x, floor(3 * abs(x)))",
        "pow(abs(x) + 0.1, 5 * x)",
    ];
    let output = |(at, value): (usize, &&str)| {
        let [lanes, scalar] =
            ["X[i]", "X[0]"].map(|x| value.replace("exp", "EXP").replace('x', x).replace("EXP", "exp"));
        format!("output V{at}[i < 500] = {lanes}\noutput S{at}[] = {scalar}\n")
    };
    let types = "output H[i < 500]: f16 = pow(X[i], 7) * 1000 + (G[I[i] ?? 0] ?? 0) * 1e-5\noutput N[i < 500]: i32 = X[i] * 1000 + I[499 - i]";
    let outputs: String = values.iter().enumerate().map(output).collect();
    assert_right(&subject(&format!("input X[500], G[500]: f16, I[500]: i32\n{outputs}{types}"), &[], 1, 1));
}

/// Each type of integer is loaded, staged, reduced, used as an index and stored.
pub fn integers(assert_right: AssertRight, count: u64) {
    listed(assert_right, include_str!("../../common/typed_workloads.txt"), count);
}

/// With channels first, the bytes of a word are far apart until they are copied. Some channels fill no whole word.
pub fn packed_convolutions(assert_right: AssertRight) {
    let suits = |parameters: &Parameters| {
        parameters.get("layout.X") == Some(&Value::Choice("padded".into()))
            && parameters["dot.Y"] == Value::Flag(true)
    };
    let cases = [(16, "u8", ""), (18, "i8", ""), (7, "u8", " in -64..=64")];
    for (seed, (channels, dtype, range)) in seeds(0..3).zip(cases.iter().cycle()) {
        let text = format!(
            "size C = {channels}\ninput X[C, 9, 19]: {dtype}\nweight K[10, C, 3, 3]: i8{range}\n\
             output Y[f < 10, y < 9, x < 19]: i32 = sum[c < C, r < 3, s < 3]((X[c, y + r - 1, x + s - 1] ?? 5) * K[f, c, r, s])"
        );
        assert_right(&Subject { suits, ..subject(&text, &[], seed, 4) });
    }
}

/// Scans, scatters, limits that are read, rankings, strided phases and attention.
pub fn selections(assert_right: AssertRight, count: u64) {
    listed(assert_right, include_str!("../../common/selecting_workloads.txt"), count);
}

/// Some parts are ragged, empty or wholly masked, and a finite mask leaves a row with nothing but equal keys.
pub fn split_softmaxes(assert_right: AssertRight) {
    let cases = [
        ("301", "-1e30", "keep[j] && h > 0"),
        ("1..=300", "-inf", "j <= 100 * h"),
        ("700", "-inf", "j > 600"),
    ];
    let suits = |parameters: &Parameters| {
        parameters.get("softmax-online.split.O.sum.mean").is_some_and(|parts| *parts != Value::Number(1))
    };
    for (seed, (length, mask, is_kept)) in seeds(0..3).zip(cases.iter().cycle()) {
        let text = format!(
            "size T = {length}\ninput q[3, 8], K[3, T, 8], V[3, T, 20], keep[T]: bool\n\
             s[h < 3, j < T] = if {is_kept} then 9 * sum[d < 8](q[h, d] * K[h, j, d]) else {mask}\n\
             e[h < 3, j < T] = exp(s[h, j] - max[k < T](s[h, k]))\n\
             output O[h < 3, d < 20] = sum[j < T](e[h, j] * V[h, j, d]) / sum[j < T](e[h, j])"
        );
        assert_right(&Subject { suits, ..subject(&text, &[], seed, 4) });
    }
}

fn listed(assert_right: AssertRight, list: &str, count: u64) {
    let workloads = Vec::from_iter(list.split("\n\n"));
    for seed in seeds(0..count.min(workloads.len() as u64)) {
        assert_right(&subject(workloads[seed as usize % workloads.len()], &[], seed, 4));
    }
}
