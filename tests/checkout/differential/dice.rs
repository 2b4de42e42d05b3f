//! Random choices that depend on a seed alone, so that one number repeats a case.

use std::ops::RangeInclusive;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub struct Dice(TestRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.0.next_u32() as usize % (range.end() - range.start() + 1)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.within(1..=count) == 1
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.within(0..=items.len() - 1)]
    }

    /// Some of `items`, each at most once, in any order.
    pub fn some<T: Clone>(&mut self, items: &[T], count: RangeInclusive<usize>) -> Vec<T> {
        let mut left = items.to_vec();
        let count = self.within(count).min(items.len());
        (0..count).map(|_| left.remove(self.within(0..=left.len() - 1))).collect()
    }
}
