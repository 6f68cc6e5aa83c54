//! Draws calls at random, makes them, and checks and counts their outcomes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rotvote::{Buffer, Device, Engine, Stream};

use crate::common::Random;
use crate::pool::calls::{Job, Reply, When};
use crate::pool::{Case, Family};

/// The calls of each job in a thousand.
const MIX: [(&str, usize); 11] = [
    ("direction, classic", 560),
    ("direction, cones", 200),
    ("rotation", 90),
    ("plane", 60),
    ("align", 25),
    ("pose", 14),
    ("pose, classic", 14),
    ("detect", 6),
    ("locate", 4),
    ("refine", 5),
    ("stages", 22),
];
/// The most items of a batch.
const BATCH: usize = 4;
/// The most queued calls that stay in flight while others are made.
const IN_FLIGHT: usize = 2;
const FAULTS_SHOWN: usize = 12;

/// A family, with a copy of each case's arrays on the engine's device.
pub struct Stock<'a> {
    family: &'a Family,
    good: Vec<Item<'a>>,
    bad: Vec<Item<'a>>,
}

struct Item<'a> {
    case: &'a Case,
    copies: Vec<Buffer>,
}

impl<'a> Stock<'a> {
    pub fn new(family: &'a Family, engine: &mut Engine) -> Self {
        let [good, bad] = [&family.good, &family.bad].map(|cases| {
            let item = |case: &'a Case| {
                let copies = case.arrays.iter().map(|array| engine.upload(array).unwrap());
                Item { case, copies: copies.collect() }
            };
            cases.iter().map(item).collect()
        });
        Self { family, good, bad }
    }

    fn is_stage(&self) -> bool {
        matches!(self.family.job, Job::Stage(_))
    }
}

/// A set bit takes that array of a case from the device.
type Placement = usize;
const HOST: Placement = 0;
const DEVICE: Placement = 31;

struct Call<'a> {
    stock: &'a Stock<'a>,
    items: Vec<(&'a Item<'a>, Placement)>,
    when: When<'a>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: usize,
    batches: usize,
    queued: usize,
    from_host: usize,
    bad: usize,
    time: Duration,
}

pub struct Traffic<'a> {
    in_flight: VecDeque<(Call<'a>, Reply<'a>)>,
    engine: Engine,
    stocks: &'a [Stock<'a>],
    /// The stocks of each job in the mix.
    by_job: [Vec<&'a Stock<'a>>; MIX.len()],
    streams: Vec<Stream<'a>>,
    random: Random,
    tallies: [Tally; MIX.len()],
    faults: usize,
}

impl<'a> Traffic<'a> {
    pub fn new(engine: Engine, stocks: &'a [Stock<'a>], streams: Vec<Stream<'a>>) -> Self {
        let by_job: [Vec<_>; _] =
            MIX.map(|(name, _)| stocks.iter().filter(|stock| stock.family.name == name).collect());
        assert_eq!(by_job.iter().flatten().count(), stocks.len(), "a family is not in the mix");
        let (random, tallies) = (Random::new(1), Default::default());
        Self {
            in_flight: VecDeque::new(),
            engine,
            stocks,
            by_job,
            streams,
            random,
            tallies,
            faults: 0,
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn faults(&self) -> usize {
        self.faults
    }

    /// Makes every case's call from the host and from the device. Then, as each call in flight has a
    /// workspace of its own, it keeps the largest calls in flight until the workspaces have stopped growing.
    pub fn warm_up(&mut self) {
        for stock in self.stocks {
            for item in stock.good.iter().chain(&stock.bad) {
                for placement in [HOST, DEVICE] {
                    self.make(Call { stock, items: vec![(item, placement)], when: When::Now });
                }
            }
        }
        let (mut steady, passes) = (0, if self.engine.device() == Device::Cpu { 0 } else { 40 });
        for _ in 0..passes {
            let before = self.engine.workspace_bytes();
            self.stocks.iter().for_each(|stock| self.crowd(stock));
            steady = if self.engine.workspace_bytes() == before { steady + 1 } else { 0 };
            if steady == 4 {
                break;
            }
        }
    }

    /// Has as many workspaces in use as there can be, each by the largest batch from the host.
    fn crowd(&mut self, stock: &'a Stock<'a>) {
        let (calls, items, when) = match stock.family.job {
            Job::Stage(_) => (1, 1, When::Now),
            // These hold two workspaces each: one for the thinning, and one for the rest.
            Job::Detect(..) | Job::Locate(..) | Job::Refine(..) => {
                (IN_FLIGHT + 1, BATCH, When::Queued)
            }
            _ => (2 * (IN_FLIGHT + 1), BATCH, When::Queued),
        };
        let items = vec![(&stock.good[stock.good.len() - 1], HOST); items];
        (0..calls).for_each(|_| self.make(Call { stock, items: items.clone(), when }));
        self.land(0);
    }

    /// Nothing is in flight afterwards.
    pub fn run(&mut self, calls: usize) {
        for _ in 0..calls {
            let (start, share) = (Instant::now(), self.random.below(1000));
            let mut sum = 0;
            let job = MIX.iter().position(|(_, own)| {
                sum += own;
                share < sum
            });
            let job = job.expect("the shares add up to a thousand");
            let (call, is_bad) = self.draw(job);
            let tally = &mut self.tallies[job];
            tally.calls += 1;
            tally.batches += usize::from(call.items.len() > 1);
            tally.queued += usize::from(!matches!(call.when, When::Now));
            tally.from_host += usize::from(call.items.iter().any(|(_, place)| *place != DEVICE));
            tally.bad += usize::from(is_bad);
            self.make(call);
            self.land(IN_FLIGHT);
            self.tallies[job].time += start.elapsed();
        }
        self.land(0);
    }

    fn draw(&mut self, job: usize) -> (Call<'a>, bool) {
        let random = &mut self.random;
        let stock = self.by_job[job][random.below(self.by_job[job].len())];
        let is_bad = random.below(100) == 0 && !stock.bad.is_empty();
        let count = match stock.is_stage() || random.below(10) != 0 {
            true => 1,
            false => 2 + random.below(BATCH - 1),
        };
        let mut pick = |items: &'a [Item<'a>]| {
            let placement = [DEVICE, DEVICE, DEVICE, HOST, random.below(DEVICE)][random.below(5)];
            (&items[random.below(items.len())], placement)
        };
        let mut items: Vec<_> = (0..count).map(|_| pick(&stock.good)).collect();
        if is_bad {
            match pick(&stock.bad) {
                bad if bad.0.case.malformed => items = vec![bad],
                bad => items[random.below(count)] = bad,
            }
        }
        let when = match stock.is_stage() || random.below(5) != 0 {
            true => When::Now,
            false => {
                let stream = self.streams.get(random.below(self.streams.len() + 1));
                stream.map_or(When::Queued, |&stream| When::QueuedOn(stream))
            }
        };
        (Call { stock, items, when }, is_bad)
    }

    fn make(&mut self, call: Call<'a>) {
        let input = |&(item, placement): &(&'a Item<'a>, Placement)| {
            let arrays = item.case.arrays.iter().zip(&item.copies).enumerate();
            item.case.input(arrays.map(|(k, (host, copy))| [host, copy][placement >> k & 1]))
        };
        let inputs: Vec<_> = call.items.iter().map(input).collect();
        match (call.stock.family.job.start(&mut self.engine, &inputs, call.when), call.when) {
            (Err(error), _) => self.check(&call, Box::new(|| Err(error))),
            (Ok(reply), When::Now) => self.check(&call, reply),
            (Ok(reply), _) => self.in_flight.push_back((call, reply)),
        }
    }

    /// Waits for calls, in any order, until only `left` are in flight.
    fn land(&mut self, left: usize) {
        while self.in_flight.len() > left {
            let which = self.random.below(self.in_flight.len());
            let (call, reply) = self.in_flight.remove(which).unwrap();
            self.check(&call, reply);
        }
    }

    fn check(&mut self, call: &Call, reply: Reply) {
        let (count, when) = (call.items.len(), call.when);
        let outcomes =
            reply().unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect());
        assert_eq!(outcomes.len(), count, "a batch of {}", call.stock.family.name);
        for ((item, placement), outcome) in call.items.iter().zip(&outcomes) {
            let Some(mismatch) = item.case.mismatch(outcome) else { continue };
            self.faults += 1;
            if self.faults <= FAULTS_SHOWN {
                println!("FAULT in a call of {count}, {when:?}, device arrays {placement:05b}:");
                println!("  {mismatch}");
            }
        }
    }

    /// A call's time includes its check, and any wait for an earlier one.
    pub fn print_summary(&self) {
        println!(
            "{:<19} {:>8} {:>8} {:>8} {:>11} {:>6} {:>9}",
            "job", "calls", "batches", "queued", "host input", "bad", "µs each"
        );
        for ((name, _), tally) in MIX.iter().zip(self.tallies) {
            let Tally { calls, batches, queued, from_host, bad, time } = tally;
            let each = 1e6 * time.as_secs_f64() / calls.max(1) as f64;
            println!(
                "{name:<19} {calls:>8} {batches:>8} {queued:>8} {from_host:>11} {bad:>6} {each:>9.0}"
            );
        }
    }
}
