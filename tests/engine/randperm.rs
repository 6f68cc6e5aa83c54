//! The permutation and the subsamples that it draws.

use ndarray::{Array3, ArrayD, Axis, s};
use rotvote::Engine;

on_both!(
    it_is_a_permutation_and_the_same_everywhere,
    keeping_fewer_gives_a_prefix,
    subsample_takes_the_listed_rows
);

pub fn randperm(engine: &mut Engine, n: usize, keep: usize, seed: u64) -> Vec<u32> {
    engine.randperm(n, keep, seed).unwrap().to_vec().unwrap()
}

pub fn assert_permutation_like_the_cpu_s(engine: &mut Engine, n: usize) {
    let entries = randperm(engine, n, usize::MAX, n as u64);
    let mut seen = vec![false; n];
    entries.iter().for_each(|&entry| seen[entry as usize] = true);
    assert!(entries.len() == n && seen.iter().all(|&seen| seen), "n = {n}");
    assert!(entries == randperm(&mut Engine::cpu(), n, n, n as u64), "n = {n}");
}

fn it_is_a_permutation_and_the_same_everywhere(engine: &mut Engine) {
    let powers = (2..=17).flat_map(|k| [(1 << k) - 1, 1 << k, (1 << k) + 1]);
    for n in [0, 1, 2, 11, 13, 61, 67, 97, 1009, 4099, 99_991].into_iter().chain(powers) {
        assert_permutation_like_the_cpu_s(engine, n);
    }
}

fn keeping_fewer_gives_a_prefix(engine: &mut Engine) {
    let whole = randperm(engine, 5000, 5000, 3);
    for keep in [0, 1, 257, 4999] {
        assert_eq!(randperm(engine, 5000, keep, 3), whole[..keep]);
    }
    assert_ne!(randperm(engine, 5000, 5000, 4), whole);
}

fn subsample_takes_the_listed_rows(engine: &mut Engine) {
    let whole = Array3::from_shape_fn((300, 4, 3), |(i, j, k)| (i * 12 + j * 3 + k) as i16);
    let array = whole.slice(s![..;-1, 1..;2, ..]);
    let rows: Vec<_> = randperm(engine, 300, 70, 5).into_iter().map(|row| row as usize).collect();
    let taken = ArrayD::<i16>::try_from(&engine.subsample(array, 70, 5).unwrap()).unwrap();
    assert_eq!(taken, array.select(Axis(0), &rows).into_dyn());
    let all = ArrayD::<i16>::try_from(&engine.subsample(array, 300, 5).unwrap()).unwrap();
    assert_eq!(all, array.into_dyn());
}

/// How many standard deviations Pearson's statistic lies above what equal chances would give.
fn excess(counts: impl Iterator<Item = u32> + Clone) -> f64 {
    let cells = counts.clone().count() as f64;
    let mean = counts.clone().map(f64::from).sum::<f64>() / cells;
    let statistic = counts.map(|count| (f64::from(count) - mean).powi(2) / mean).sum::<f64>();
    (statistic - cells) / (2.0 * cells).sqrt()
}

/// The GPU's permutations are the CPU's, so one back end is enough here.
#[test]
fn positions_and_neighbours_are_uniform_over_consecutive_seeds() {
    let mut engine = Engine::cpu();
    for n in [2, 3, 4, 5, 7, 8, 16, 17, 63, 64, 65, 100] {
        let (mut positions, mut neighbours) = (vec![0; n * n], vec![0; n * n]);
        for seed in 0..20_000 {
            let entries = randperm(&mut engine, n, n, seed);
            entries
                .iter()
                .enumerate()
                .for_each(|(at, &entry)| positions[at * n + entry as usize] += 1);
            entries
                .windows(2)
                .for_each(|two| neighbours[two[0] as usize * n + two[1] as usize] += 1);
        }
        let distinct = neighbours.iter().enumerate().filter(|(cell, _)| cell / n != cell % n);
        assert!(excess(positions.into_iter()) < 4.0, "positions, n = {n}");
        assert!(excess(distinct.map(|(_, &count)| count)) < 4.0, "neighbours, n = {n}");
    }
}

#[test]
fn every_order_of_a_few_is_equally_likely() {
    let mut engine = Engine::cpu();
    for (n, orders) in [(3, 6), (4, 24), (5, 120), (6, 720)] {
        let mut counts = std::collections::HashMap::new();
        (0..40_000)
            .for_each(|seed| *counts.entry(randperm(&mut engine, n, n, seed)).or_insert(0) += 1);
        assert_eq!(counts.len(), orders);
        assert!(excess(counts.values().copied()) < 4.0, "n = {n}");
    }
}

#[test]
fn long_permutations_show_no_pattern() {
    let mut engine = Engine::cpu();
    for n in [4096, 5003, 100_000] {
        // Coarse positions, and the difference between entries that are 1, 64 and 256 apart.
        let (mut positions, mut gaps) = (vec![0; 64 * 64], [(); 3].map(|()| vec![0; n]));
        for seed in 0..3_000_000 / n as u64 {
            let entries: Vec<_> =
                randperm(&mut engine, n, n, seed).into_iter().map(|entry| entry as usize).collect();
            for (at, &entry) in entries.iter().enumerate() {
                if at < n / 64 * 64 && entry < n / 64 * 64 {
                    positions[at / (n / 64) * 64 + entry / (n / 64)] += 1;
                }
                for (gaps, apart) in gaps.iter_mut().zip([1, 64, 256]) {
                    gaps[(entries[(at + apart) % n] + n - entry) % n] += 1;
                }
            }
        }
        assert!(excess(positions.into_iter()) < 4.0, "positions, n = {n}");
        assert!(gaps.iter().all(|gaps| excess(gaps[1..].iter().copied()) < 4.0), "gaps, n = {n}");
    }
}
