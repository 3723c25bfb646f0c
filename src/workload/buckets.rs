//! Divides the lengths that a run may have into buckets. Each bucket is tuned apart, and timed at one typical length.

use super::size::{Size, Sizes, context, ranged};

/// Each costs its share of the trials and of the export's code.
pub const MAX_BUCKETS: usize = 6;
/// A bucket's longest length is under this many times its shortest, unless that makes too many.
const LEAST_RATIO: i64 = 4;
/// The same where there is state, whose runs are nearly all single steps or long prompts.
const STATEFUL_RATIO: i64 = 32;
/// A smaller prime is itself the size of a register tile.
const LEAST_PRIME: i64 = 11;

/// A part of the range of each ranged size.
pub type Bucket = Vec<Size>;

/// Shortest first. Without a ranged size there is one, which is empty.
pub fn buckets(sizes: &Sizes) -> Vec<Bucket> {
    let (has_state, last) = (context(sizes).is_some(), ranged(sizes).count().saturating_sub(1));
    let parts_of = |at: usize, size: Size, ratio: i64| match size {
        _ if size.is_past() => vec![size],
        // Only the last can become fixed, or the others would move in the buffer of lengths.
        Size::Ranged(1, max) if has_state && at == last => {
            [vec![1.into()], parts(Size::Ranged(2, max), ratio)].concat()
        }
        _ => parts(size, ratio),
    };
    let parts_at =
        |ratio| Vec::from_iter(ranged(sizes).enumerate().map(|(at, &(_, size))| parts_of(at, size, ratio)));
    let least_ratio = if has_state { STATEFUL_RATIO } else { LEAST_RATIO };
    let count = |all: &Vec<Vec<Size>>| all.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let few =
        (0..32).map(|doublings| parts_at(least_ratio << doublings)).find(|all| count(all) <= MAX_BUCKETS);
    few.expect("the last ratio leaves each range whole").iter().fold(vec![Vec::new()], |buckets, parts| {
        buckets.iter().flat_map(|bucket| parts.iter().map(|&part| [&bucket[..], &[part]].concat())).collect()
    })
}

/// They begin at powers of the ratio, so that whole vectors fit their shortest lengths. None is narrower than 1 to 2.
fn parts(size: Size, ratio: i64) -> Vec<Size> {
    let [min, max] = size.ends();
    let powers = std::iter::successors(Some(ratio), |power| power.checked_mul(ratio));
    let inner = powers.filter(|&power| 2 * min <= power && power <= max / 2);
    let starts = Vec::from_iter([min].into_iter().chain(inner).chain([max + 1]));
    starts.windows(2).map(|pair| Size::between(pair[0], pair[1] - 1)).collect()
}

/// The middle of a range, on a logarithmic scale. That of a past is where a conversation has got going.
pub fn middle(min: i64, max: i64) -> i64 {
    if min == 0 { max / 8 } else { (min * max).isqrt() }
}

/// For each ranged size, the prime nearest to its middle, so that no tile size is favoured for dividing it. They differ
/// where they can, so that a check notices one in another's place.
pub fn typical_lengths(sizes: &Sizes) -> Vec<i64> {
    let is_prime = |number: i64| number > 1 && (2..=number.isqrt()).all(|divisor| number % divisor != 0);
    ranged(sizes).fold(Vec::new(), |mut lengths, &(_, size)| {
        let middle = middle(size.ends()[0], size.ends()[1]);
        // No gap between primes of 32 bits is wider.
        let mut near = (0..400).flat_map(|gap| [middle + gap, middle - gap]);
        let suits = |&length: &i64| size.contains(length) && !lengths.contains(&length) && is_prime(length);
        let large = near.clone().filter(suits).find(|&prime| prime >= LEAST_PRIME);
        lengths.push(large.or_else(|| near.find(suits)).unwrap_or(middle));
        lengths
    })
}

/// The shortest lengths of all the ranged sizes, and the longest.
pub fn extreme_lengths(sizes: &Sizes) -> [Vec<i64>; 2] {
    [0, 1].map(|end| ranged(sizes).map(|(_, size)| size.ends()[end]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(ranges: &[(i64, i64)]) -> Vec<(String, Size)> {
        ranges.iter().map(|&(min, max)| (String::new(), Size::between(min, max))).collect()
    }

    #[test]
    fn every_length_is_in_one_bucket_and_every_part_is_still_a_range() {
        for ranges in [[(1, 2), (3, 70)], [(1, 256), (1, 8)], [(7, 9), (31, 33)], [(1, 90), (1, 90)]] {
            let all = buckets(&named(&ranges));
            assert!(all.len() <= MAX_BUCKETS && all.concat().iter().all(|part| part.is_ranged()));
            let [first, second] = ranges.map(|(min, max)| min..=max);
            for (a, b) in first.flat_map(|a| second.clone().map(move |b| (a, b))) {
                assert_eq!(all.iter().filter(|own| own[0].contains(a) && own[1].contains(b)).count(), 1);
            }
        }
        assert_eq!(buckets(&named(&[(1, i32::MAX.into()); 8])).len(), 1);
    }

    #[test]
    fn typical_lengths_are_distinct_primes_where_there_are_some() {
        assert_eq!(typical_lengths(&named(&[(16, 63), (5, 5), (16, 63), (8, 10)])), [31, 29, 8]);
        assert_eq!(typical_lengths(&named(&[(1, 3), (4, 15)])), [2, 11]);
    }
}
