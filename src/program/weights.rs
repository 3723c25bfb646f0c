//! What tells the weights that an export carries from another model's.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    pub checksum: Checksum,
    pub are_random: bool,
}

/// Two lanes of xxHash32's round over every word. A round is one-to-one in its word and in its lane, so
/// one changed word always shows. `checksum.c` and `tensors.js` have the same sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checksum(pub [u32; 2]);

impl Checksum {
    pub const EMPTY: Checksum = Checksum([1, 2]);

    /// After one more weight, whose last word is filled up with zeros.
    pub fn with(self, weight: &[u8]) -> Checksum {
        let (words, rest) = weight.as_chunks();
        let last =
            (!rest.is_empty()).then(|| rest.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
        let round = |[a, b]: [u32; 2], word: u32| {
            [
                a.wrapping_add(word.wrapping_mul(0x85eb_ca77)).rotate_left(13).wrapping_mul(0x9e37_79b1),
                b.wrapping_add(word.wrapping_mul(0xc2b2_ae3d)).rotate_left(17).wrapping_mul(0x27d4_eb2f),
            ]
        };
        Checksum(words.iter().copied().map(u32::from_le_bytes).chain(last).fold(self.0, round))
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:08x}{:08x}", self.0[0], self.0[1])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_flipped_bit_and_every_swap_of_words_gives_another_sum() {
        let weight = Vec::from_iter(0..42u8);
        let mut variants = vec![weight.clone()];
        for bit in 0..8 * weight.len() {
            variants.push(weight.clone());
            variants.last_mut().unwrap()[bit / 8] ^= 1 << (bit % 8);
        }
        for (a, b) in (0..10).flat_map(|a| (0..a).map(move |b| (a, b))) {
            variants.push(weight.clone());
            variants.last_mut().unwrap().as_chunks_mut::<4>().0.swap(a, b);
        }
        let sums = BTreeSet::from_iter(variants.iter().map(|variant| Checksum::EMPTY.with(variant).0));
        assert_eq!(sums.len(), variants.len());
    }
}
