use rand::{RngExt, SeedableRng};

use crate::learn::metrics::score;
use crate::space::Rng;

#[test]
fn pairwise_accuracy_is_that_of_comparing_every_pair() {
    let mut rng = Rng::seed_from_u64(0);
    for count in 10..60 {
        let mut level = || f32::from(rng.random_range(0..6u8)) / 5.0;
        let records: Vec<_> = (0..count).map(|_| (level(), level())).collect();
        let pairs =
            records.iter().flat_map(|a| records.iter().filter(|b| a.0 > b.0).map(move |b| (a.1, b.1)));
        let credits: Vec<_> = pairs.map(|(a, b)| if a == b { 0.5 } else { f64::from(a > b) }).collect();
        let expected = credits.iter().sum::<f64>() / credits.len() as f64;
        assert!((score([records]).pairwise - expected).abs() < 1e-12);
    }
}

#[test]
fn the_top_scores_are_the_true_speeds_of_the_predicted_best() {
    let speeds = [0.5, 0.25, 0.75, 0.125, 0.25, 1.0];
    let scores = score([speeds.into_iter().zip([6.0, 5.0, 4.0, 3.0, 2.0, 1.0]).collect()]);
    assert_eq!((scores.top1, scores.top5), (0.5, 0.75));
}

#[test]
fn a_model_that_says_nothing_gets_no_credit() {
    let scores = score([vec![(1.0, 0.5), (0.0, 0.5)]]);
    assert_eq!((scores.pairwise, scores.top1, scores.rmse), (0.5, 0.0, 0.5));
}

#[test]
fn speeds_of_different_series_are_never_compared() {
    assert_eq!(score([vec![(1.0, 0.2), (0.9, 0.1)], vec![(0.2, 0.9), (0.1, 0.8)]]).pairwise, 1.0);
}
