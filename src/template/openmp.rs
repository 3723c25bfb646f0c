//! How much of OpenMP a C source uses. Only a source that needs its library is linked with it, since clang comes
//! without one.

use super::scan::tokens;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OpenMp {
    /// None, or only `simd`.
    Unneeded,
    /// Such as `critical` or `omp_get_wtime`, on threads that it does not start.
    Serial,
    /// It starts threads of its own.
    Parallel,
}

impl OpenMp {
    /// Goes by words, those of strings too, so that `_Pragma("omp ...")` and macros count.
    pub fn of(source: &str) -> OpenMp {
        let (_, tokens) = tokens(source);
        let words =
            tokens.iter().flat_map(|token| token.text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let needs_library = |at: usize| match words[at..] {
            ["omp", "simd", ..] | ["omp", "declare", "simd", ..] => false,
            _ => words[at] == "omp" || words[at].starts_with("omp_"),
        };
        if !(0..words.len()).any(needs_library) {
            OpenMp::Unneeded
        } else if words.iter().any(|word| ["parallel", "teams"].contains(word)) {
            OpenMp::Parallel
        } else {
            OpenMp::Serial
        }
    }

    /// What the compiler needs beside a template's usual flags.
    pub fn flags(self) -> Vec<String> {
        Vec::from_iter((self != OpenMp::Unneeded).then(|| "-fopenmp".into()))
    }
}
