//! Choosing a grid's dimensions.

/// No product has this many prime factors, so further dimensions can only be 1.
const MOST_FACTORS: usize = 32;

/// `count` factors of `product`, largest first, with the least gap between the first and the last.
/// Of equally good choices, it is the one whose small factors are largest, as in MPICH. Both
/// arguments are positive.
pub fn balanced_factors(product: u32, count: usize) -> impl Iterator<Item = u32> {
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search = Search { chosen: Vec::new(), best: Vec::new(), best_gap: u32::MAX };
    search.extend(product, count.min(MOST_FACTORS) as u32, &divisors);
    search.best.into_iter().chain(std::iter::repeat(1)).take(count)
}

struct Search {
    chosen: Vec<u32>,
    best: Vec<u32>,
    best_gap: u32,
}

impl Search {
    /// Tries each way to split `rest` into `count` of the ascending `candidates`.
    fn extend(&mut self, rest: u32, count: u32, candidates: &[u32]) {
        if count == 0 {
            let gap = self.chosen[0] - self.chosen[self.chosen.len() - 1];
            if gap < self.best_gap
                || gap == self.best_gap && self.chosen.iter().rev().gt(self.best.iter().rev())
            {
                (self.best, self.best_gap) = (self.chosen.clone(), gap);
            }
            return;
        }
        let divisors: Vec<_> =
            candidates.iter().copied().filter(|&divisor| rest.is_multiple_of(divisor)).collect();
        let too_small = divisors.partition_point(|divisor| divisor.saturating_pow(count) < rest);
        for (index, &factor) in divisors.iter().enumerate().skip(too_small) {
            // Only a choice whose every factor reaches this can match the best.
            let least = self.chosen.first().unwrap_or(&factor).saturating_sub(self.best_gap);
            if factor < least {
                continue;
            }
            if least.saturating_pow(count - 1) > rest / factor {
                break;
            }
            self.chosen.push(factor);
            self.extend(rest / factor, count - 1, &divisors[..=index]);
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;

    fn every_choice(product: u32, count: usize, most: u32) -> Vec<Vec<u32>> {
        if count == 0 {
            return if product == 1 { vec![Vec::new()] } else { Vec::new() };
        }
        let starting_with = |first| {
            let rests = every_choice(product / first, count - 1, first).into_iter();
            rests.map(move |rest| [vec![first], rest].concat())
        };
        (1..=most).filter(|&first| product.is_multiple_of(first)).flat_map(starting_with).collect()
    }

    #[test]
    fn the_search_agrees_with_trying_everything() {
        for (product, count) in (1..1500).flat_map(|product| (1..6).map(move |n| (product, n))) {
            let choices = every_choice(product, count, product).into_iter();
            let best = choices.max_by_key(|choice| {
                (
                    Reverse(choice[0] - choice[count - 1]),
                    choice.iter().rev().copied().collect::<Vec<_>>(),
                )
            });
            assert_eq!(Some(balanced_factors(product, count).collect()), best);
        }
    }

    #[test]
    fn extreme_inputs_have_answers() {
        let factors = |product, count| balanced_factors(product, count).collect::<Vec<_>>();
        assert_eq!(factors(i32::MAX as u32, 3), [i32::MAX as u32, 1, 1]);
        assert_eq!(factors(1 << 30, 100), [vec![2; 30], vec![1; 70]].concat());
        assert_eq!(factors(2_095_133_040, 12), [19, 17, 13, 11, 7, 5, 4, 4, 3, 3, 3, 3]);
    }
}
