//! Spoils a good case in each way that suits its job, and says what the error must name.

use rotvote::{Buffer, Element, Row, View};

use super::calls::Stage;
use super::{Case, Job, host};
use crate::common::Random;
use crate::common::parts::Matrix;

pub struct Fault {
    pub name: &'static str,
    pub arrays: Vec<Buffer>,
    pub start: Matrix,
    pub malformed: bool,
    pub blame: Blame,
}

/// The argument, the row, and words of the problem.
type Blame = (&'static str, Option<usize>, &'static str);

pub fn of(job: &Job, case: &Case, random: &mut Random) -> Vec<Fault> {
    let mut spoiler = Spoiler { case, random };
    let columns = |array: usize| case.arrays[array].shape()[1];
    match job {
        Job::Direction(_) | Job::Stage(Stage::SphereCounts) => vec![
            spoiler.index(1, i32::MAX),
            spoiler.index(1, -1i32),
            spoiler.degrees("angles", 2, 0),
            spoiler.weight(3, 1),
            spoiler.short("angles", 2),
        ],
        Job::Plane(_) | Job::Stage(Stage::Thin | Stage::Normals) => vec![spoiler.narrow()],
        Job::Rotation(_) => vec![spoiler.weight(2, 0), spoiler.short("target", 1)],
        Job::Align(_) => vec![spoiler.weight(2, 0), spoiler.short("coords", 1)],
        Job::Pose(_) | Job::Stage(Stage::CentreGrid) => {
            let degrees = (columns(3) == 9).then(|| spoiler.degrees("outputs", 3, 2));
            let others =
                [spoiler.index(2, u32::MAX), spoiler.weight(4, 0), spoiler.short("normals", 1)];
            others.into_iter().chain(degrees).collect()
        }
        Job::Refine(..) => vec![spoiler.transposed()],
        Job::Locate(..) if columns(0) == 3 => vec![spoiler.millimetres()],
        Job::Detect(..) | Job::Locate(..) | Job::Stage(Stage::BackProject) => {
            vec![spoiler.empty_mask()]
        }
        Job::Stage(Stage::Subsample) => Vec::new(),
    }
}

struct Spoiler<'a> {
    case: &'a Case,
    random: &'a mut Random,
}

impl Spoiler<'_> {
    /// The case with `array` in this place, which may be the one after its last.
    fn with(&self, name: &'static str, place: usize, array: Buffer, blame: Blame) -> Fault {
        let mut arrays: Vec<_> = self.case.arrays.iter().map(host).collect();
        arrays.splice(place..(place + 1).min(arrays.len()), [array]);
        Fault { name, arrays, start: self.case.start, malformed: false, blame }
    }

    /// An array with `value` in this column of a random row, and that row.
    fn poked<T: Element + Row>(
        &mut self,
        place: usize,
        column: usize,
        value: T,
    ) -> (Buffer, usize) {
        let array = &self.case.arrays[place];
        let (mut values, rows) = (array.to_vec::<T>().unwrap(), array.shape()[0]);
        let (row, width) = (self.random.below(rows), values.len() / rows);
        values[row * width + column] = value;
        (host(View::from(&values).reshape(array.shape()).unwrap()), row)
    }

    fn index<T: Element + Row>(&mut self, place: usize, index: T) -> Fault {
        let (pairs, row) = self.poked(place, 1, index);
        self.with("an index out of range", place, pairs, ("pairs", Some(row), "index"))
    }

    fn degrees(&mut self, argument: &'static str, place: usize, column: usize) -> Fault {
        let (angles, row) = self.poked(place, column, 90f32);
        self.with("an angle in degrees", place, angles, (argument, Some(row), "degrees"))
    }

    /// There is a weight for each row of the array at `like`.
    fn weight(&mut self, place: usize, like: usize) -> Fault {
        let mut weights = vec![1f32; self.case.arrays[like].shape()[0]];
        let row = self.random.below(weights.len());
        weights[row] = -2.0;
        self.with("a negative weight", place, host(&weights), ("weights", Some(row), "negative"))
    }

    fn zeros(&self, name: &'static str, place: usize, shape: &[usize], blame: Blame) -> Fault {
        let zeros = host(&ndarray::ArrayD::<f32>::zeros(shape));
        Fault { malformed: true, ..self.with(name, place, zeros, blame) }
    }

    fn short(&self, argument: &'static str, place: usize) -> Fault {
        let mut shape = self.case.arrays[place].shape().to_vec();
        shape[0] -= 1;
        self.zeros("a row too few", place, &shape, (argument, None, "rows; expected"))
    }

    fn narrow(&self) -> Fault {
        let shape = [self.case.arrays[0].shape()[0], 2];
        self.zeros("two columns", 0, &shape, ("points", None, "expected [n, 3]"))
    }

    fn transposed(&self) -> Fault {
        let (name, blame) = ("a transposed pose", ("pose", None, "transposed"));
        let start = [0, 1, 2, 3].map(|k| self.case.start.map(|row| row[k]));
        Fault { start, ..self.with(name, 0, host(&self.case.arrays[0]), blame) }
    }

    fn millimetres(&self) -> Fault {
        let points = self.case.arrays[0].to_vec::<[f32; 3]>().unwrap();
        let points: Vec<_> = points.iter().map(|point| point.map(|x| 1e3 * x)).collect();
        self.with("points in millimetres", 0, host(&points), ("scene", None, "millimetres"))
    }

    fn empty_mask(&self) -> Fault {
        let mask = host(&ndarray::ArrayD::<u8>::zeros(self.case.arrays[0].shape()));
        self.with("a mask that lacks the label", 1, mask, ("mask", None, "label 1"))
    }
}
