//! Seeded cases of every job, good and bad, each with the outcome that any engine must give.
//!
//! The outcomes are the CPU's, and are held to the truth as they are made. The soak uses this too.
#![allow(dead_code)]

pub mod calls;
mod faults;
mod samples;

use rotvote::{Buffer, Engine, Error, Result, View};

use calls::{Answer, Input, Job};

use crate::common::Random;
use crate::common::parts::Matrix;

/// Cases that share their options, and so can share a batch.
pub struct Family {
    pub name: &'static str,
    pub job: Job,
    /// From the smallest to the largest.
    pub good: Vec<Case>,
    pub bad: Vec<Case>,
}

pub struct Case {
    pub name: String,
    /// On the host.
    pub arrays: Vec<Buffer>,
    /// The pose that a refinement starts from.
    pub start: Matrix,
    /// Its fault is one of shape or type, which is found before there is a batch to put it in.
    pub malformed: bool,
    /// `Debug` prints every field, and floats so that they read back exactly.
    expected: String,
}

impl Case {
    /// With these views of its arrays, or of copies of them.
    pub fn input<'a>(&self, arrays: impl IntoIterator<Item = &'a Buffer>) -> Input<'a> {
        let (arrays, is_cloud) =
            (arrays.into_iter().map(View::from).collect(), self.arrays[0].shape()[1] == 3);
        Input { arrays, start: self.start, is_cloud }
    }

    /// What is wrong with `outcome`, unless it is the expected one to the bit.
    pub fn mismatch(&self, outcome: &Result<Answer>) -> Option<String> {
        let found = format!("{outcome:?}");
        (found != self.expected).then(|| {
            format!("{}\n  expected {:.900}\n  found    {found:.900}", self.name, self.expected)
        })
    }
}

/// Every family, with `sizes` good cases each, which must be at least two.
pub fn families(sizes: usize) -> Vec<Family> {
    let (cpu, mut misses) = (&mut Engine::cpu(), Vec::new());
    let family = |(seed, recipe): (u64, samples::Recipe)| {
        let (random, name, job) = (&mut Random::new(seed), recipe.name, recipe.job);
        let (mut good, mut bad) = (Vec::new(), Vec::new());
        for step in 0..sizes {
            let [least, most] = recipe.sizes.map(|size| size as f64);
            let size = least * libm::pow(most / least, step as f64 / (sizes - 1) as f64);
            let (size, label) = (size.round() as usize, format!("{name} (family {seed})"));
            let sample = (recipe.sample)(size, random);
            let name = format!("{label} of size {size}");
            let (case, outcome) = solved(cpu, &job, name, sample.arrays, sample.start);
            if !outcome.as_ref().is_ok_and(sample.is_true) {
                misses.push(format!("{}: {:.900}", case.name, case.expected));
            }

            for fault in faults::of(&job, &case, random).into_iter().filter(|_| step % 5 == 0) {
                let name = format!("{}, with {}", case.name, fault.name);
                let (spoilt, outcome) = solved(cpu, &job, name, fault.arrays, fault.start);
                let (blamed, at, words) = fault.blame;
                let is_named = matches!(&outcome, Err(Error::Input { argument, row, problem, .. })
                    if *argument == blamed && *row == at && problem.contains(words));
                if !is_named {
                    misses.push(format!("{}: {:.900}", spoilt.name, spoilt.expected));
                }
                bad.push(Case { malformed: fault.malformed, ..spoilt });
            }
            good.push(case);
        }
        Family { name, job, good, bad }
    };
    let families = (0..).zip(samples::recipes()).map(family).collect();
    assert!(misses.is_empty(), "the CPU misses the truth:\n{}", misses.join("\n"));
    families
}

fn solved(
    cpu: &mut Engine,
    job: &Job,
    name: String,
    arrays: Vec<Buffer>,
    start: Matrix,
) -> (Case, Result<Answer>) {
    let case = Case { name, arrays, start, malformed: false, expected: String::new() };
    let outcome = job.run(cpu, case.input(&case.arrays));
    (Case { expected: format!("{outcome:?}"), ..case }, outcome)
}

fn host<'a>(array: impl Into<View<'a>>) -> Buffer {
    Engine::cpu().upload(array).unwrap()
}
