//! The values look like their distributions. Each limit is passed by chance once in 1,000 seeds.

use cubecl::prelude::*;
use cubecl::random::*;
use cubecl::std::testing::download_f64;

use common::each_device;

const LEN: usize = 1 << 15;
/// Of the standard normal distribution, both tails together.
const NORMAL_LIMIT: f64 = 3.29;

fn assert_kolmogorov_smirnov(values: &[f64], cumulative: impl Fn(f64) -> f64) {
    let mut sorted = Vec::from_iter(values.iter().map(|&value| cumulative(value) * LEN as f64));
    sorted.sort_by(f64::total_cmp);
    let gaps = sorted.iter().zip(0..).map(|(at, rank)| (at - f64::from(rank) - 0.5).abs() + 0.5);
    let statistic = gaps.fold(0.0, f64::max) / (LEN as f64).sqrt();
    assert!(statistic < 1.95, "the Kolmogorov-Smirnov statistic is {statistic}");
}

/// For 12 equally likely bins.
fn assert_chi_square(bins: impl Iterator<Item = usize>) {
    let mut counts = [0.0; 12];
    bins.for_each(|bin| counts[bin] += 1.0);
    let expected = counts.iter().sum::<f64>() / 12.0;
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!(statistic < 31.26, "chi-square is {statistic} for {counts:?}");
}

/// For values of mean 0 and variance 1.
fn assert_uncorrelated(a: &[f64], b: &[f64]) {
    let statistic = a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / (LEN as f64).sqrt();
    assert!(statistic.abs() < NORMAL_LIMIT, "the correlation is {statistic} deviations");
}

#[test]
fn floats_fit_their_distributions_and_are_uncorrelated() {
    each_device(|client| {
        let (g, bound) = (&mut Generator::new(1), 3f64.sqrt());
        let uniform = |g: &mut _, dtype| {
            download_f64(client, &random_uniform(client, g, dtype, &[LEN], -bound, bound)?)
        };
        let (first, second) = (uniform(g, DType::F32)?, uniform(g, DType::F16)?);
        let other_seed = uniform(&mut Generator::new(2), DType::F32)?;
        let normal =
            download_f64(client, &random_normal(client, g, DType::F32, &[LEN], 0.0, 1.0)?)?;
        for values in [&first, &second] {
            assert_kolmogorov_smirnov(values, |x| (x / bound + 1.0) / 2.0);
        }
        assert_kolmogorov_smirnov(&normal, |x| (1.0 + Float::erf(x / 2f64.sqrt())) / 2.0);
        assert_uncorrelated(&first, &second);
        assert_uncorrelated(&first, &other_seed);
        for lag in [1, 2, 4, 1024] {
            assert_uncorrelated(&first, &first[lag..]);
            assert_uncorrelated(&normal, &normal[lag..]);
        }
        Ok(())
    });
}

#[test]
fn integers_and_coins_are_fair() {
    each_device(|client| {
        let g = &mut Generator::new(3);
        // Without rejection, a third of this range would be twice as likely as the rest.
        let wide =
            download_f64(client, &random_integers(client, g, DType::U32, &[LEN], 0, 3 << 30)?)?;
        assert_chi_square(wide.iter().map(|&x| x as usize % 12));
        assert_chi_square(wide.iter().map(|&x| x as usize >> 28));
        let bits = download_f64(client, &random_bits(client, g, DType::U32, &[LEN])?)?;
        assert_chi_square(
            bits.chunks(2).map(|pair| pair[0] as usize % 3 * 4 + pair[1] as usize % 4),
        );
        let coins = download_f64(client, &random_bernoulli(client, g, DType::Bool, &[LEN], 0.3)?)?;
        let excess = coins.iter().sum::<f64>() - 0.3 * LEN as f64;
        assert!(excess.abs() < NORMAL_LIMIT * (0.3 * 0.7 * LEN as f64).sqrt(), "{excess}");
        Ok(())
    });
}
