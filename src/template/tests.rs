use std::collections::BTreeSet;

use rand::SeedableRng;

use super::*;
use crate::space::{Space, Value};

const PLAIN: &str = "//! size N = 64
//! tune WG = 8, 16
//! buffer p = u32(N), f32(2)
//! buffer y = f32[N]
//! dispatch N / WG
const WG = 8u;
struct P { n: u32, a: f32 }
@group(0) @binding(0) var<uniform> p: P;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(WG) fn main() { y[0] = p.a; }";

fn parsed(text: &str) -> Grid<Template> {
    read(text, &[], &Files::new()).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn mistakes_name_their_cause_and_line() {
    for (from, to, line, cause) in [
        ("//! tune", "//! tuen", 2, "did you mean `tune`"),
        ("//! size", "//! version 2\n//! size", 1, "upgrade"),
        ("N = 64", "N = 1 / 0", 1, "divides by zero"),
        ("8, 16", "8..99999", 2, "at most 4096"),
        ("8, 16", "8\n//! require WG > 8", 3, "default configuration"),
        ("8, 16", "8\n//! require __import__('os')", 3, "unexpected character"),
        ("8, 16", "8\n//! require WH > 1", 3, "did you mean `WG`"),
        ("8, 16", "8, 16\n//! tune mian = 1, 2", 3, "nothing uses `mian`; did you mean `main`"),
        ("WG = 8u", "WG = 4u * 2", 6, "plain value"),
        ("u32(N), f32(2)", "u32(N, 2)", 3, "is f32"),
        ("u32(N), f32(2)", "u32(N)", 3, "2 values in the source"),
        ("u32(N)", "u32(-1)", 3, "-1 does not fit u32"),
        ("y = f32[N]", "y = float[N]", 4, "the types are"),
        ("y = f32[N]", "y = f32[N - 64]", 4, "from one up"),
        ("y = f32[N]", "y = f32[N / WG]", 4, "scratch"),
        ("y = f32[N]", "y = f32[N, N, N, N, N]", 4, "too many"),
        ("y = f32[N]", "y = f32(\"y.npy\")", 4, "`y.npy` was not given"),
        ("buffer y", "buffer z", 4, "no buffer `z`"),
        ("//! buffer y = f32[N]", "", 9, "`y` has no contents"),
        ("N / WG", "WG / N", 5, "size of 0"),
        ("N / WG", "1\n//! entry mian", 6, "did you mean `main`"),
        ("//! dispatch N / WG", "", 0, "`//! dispatch` line"),
        ("read_write", "read", 0, "nothing could be checked"),
    ] {
        let error = read(&PLAIN.replacen(from, to, 1), &[], &Files::new()).err().expect(to);
        assert!(
            error.message.contains(cause) && error.span.as_ref().map_or(0, |span| span.line) == line,
            "{to}: {error}"
        );
    }
}

#[test]
fn a_value_keeps_the_type_that_the_source_gave_it() {
    for (declaration, values, written) in [
        ("const T = 4u; // const T = 1;", "4, 8", "const T = 8u; // const T = 1;"),
        (
            "/* /* */ const T = 1; */ override T: i32 = -4;",
            "8u",
            "/* /* */ const T = 1; */ override T: i32 = 8;",
        ),
        ("const T = u32(0x10);", "2 * 16", "const T = u32(32);"),
        ("const T = 0.5f;", "0.25, 2", "const T = 2.0f;"),
        ("const T = false;", "false, true", "const T = true;"),
        ("alias T = f32;", "vec4<f32>, vec2f", "alias T = vec4<f32>;"),
        ("fn f() { const T = 1; }", "1..=3", "fn f() { const T = 3; }"),
    ] {
        let text = |declaration| format!("//! tune T = {values}\n{PLAIN}\n{declaration}");
        let template = parsed(&text(declaration));
        let last = template.default_point().with(0, template.decisions()[0].values.len() - 1);
        assert_eq!(template.domain.source(&last), text(written));
        assert_eq!(template.domain.source(&template.default_point()), text(declaration));
    }
}

#[test]
fn a_name_that_the_source_leaves_open_is_given_its_value() {
    for (declaration, values, written) in [
        ("@id(0) override T: f32;", "2, 0.5", "@id(0) override T: f32 = 2;"),
        ("// T", "true, false", "// T\nconst T = true;"),
        ("var<private> v: T;", "vec2f, f32", "var<private> v: T;\nalias T = vec2f;"),
    ] {
        let text = |declaration| format!("//! tune T = {values}\n{PLAIN}\n{declaration}");
        let template = parsed(&text(declaration));
        assert_eq!(template.domain.source(&template.default_point()), text(written));
    }
}

#[test]
fn constraints_use_the_languages_arithmetic() {
    let require = "//! tune A = -3..=3\n//! tune T = f32, f16\n//! require A == 0 || -7 / A == -4 && -7 % A == 1 && T != f16";
    let template = parsed(&format!("{require}\n{PLAIN}\nconst A = 0; alias T = f32;").replace("8, 16", "8"));
    let spelt = |point| Vec::from_iter(template.parameters(&point).values().map(Value::to_string)).join(" ");
    assert_eq!(Vec::from_iter(template.points().map(spelt)), ["0 f16 8", "0 f32 8", "2 f32 8"]);
}

#[test]
fn a_billion_points_of_which_few_are_valid_are_sampled() {
    let lines =
        "abcdefghi".chars().map(|name| format!("//! tune {name}{name} = 1..=10\nconst {name}{name} = 1;\n"));
    let require = "//! require aa == bb, bb == cc, dd == ee, ee == ff, gg == hh, hh == ii";
    let template = parsed(&format!("{}{require}\n{PLAIN}", lines.collect::<String>()));
    let rng = &mut Rng::seed_from_u64(1);
    let points: BTreeSet<_> = (0..200).map(|_| template.sample(rng)).collect();
    assert!(
        points.len() > 170 && points.iter().all(|point| point.0[0] == point.0[2] && point.0[6] == point.0[8])
    );
    assert_eq!(template.points().count(), 2000);
}

#[test]
fn no_damage_to_an_example_panics() {
    let others = [
        include_str!("../../examples/templates/blocked_matmul.c"),
        include_str!("../../examples/templates/transpose.cu"),
        include_str!("../../examples/templates/smooth.cu"),
        include_str!("../../examples/templates/blur_image.wgsl"),
    ];
    let rng = &mut Rng::seed_from_u64(2);
    for text in EXAMPLES.map(|(_, text)| text).into_iter().chain(others).chain([PLAIN]) {
        parsed(text);
        for _ in 0..400 {
            let (start, length) = (crate::space::below(rng, text.len()), crate::space::below(rng, 12));
            let scrap = ["", "", "é", "(", "\"", "..", ",", "<", "}", "\n//! ", "@", "#"]
                [crate::space::below(rng, 12)];
            let damaged = format!("{}{scrap}{}", &text[..start], &text[(start + length).min(text.len())..]);
            if let Ok(template) = read(&damaged, &[], &Files::new()) {
                _ = template.domain.program(&template.sample(rng));
            }
        }
    }
}

#[test]
fn openmp_is_seen_however_it_is_written() {
    use super::OpenMp::{self, Parallel, Serial, Unneeded};
    for (source, expected) in [
        ("// #pragma omp parallel\nint parallel, stomp;", Unneeded),
        ("#pragma omp declare simd\n#pragma omp simd", Unneeded),
        ("#pragma omp atomic", Serial),
        ("double omp_get_wtime(void);", Serial),
        ("  #  pragma omp \\\n parallel for simd", Parallel),
        ("_Pragma(\"omp parallel for\")", Parallel),
        ("#define OMP(x) PRAGMA(omp x)\nOMP(parallel for)", Parallel),
    ] {
        assert_eq!(OpenMp::of(source), expected, "{source}");
    }
}
