//! Draws triangles along one axis, and keeps the first and the last that each pixel's ray meets.

/// A depth, and the triangle that is there.
pub(super) type Hit = (f32, u32);

pub(super) struct Raster {
    pub side: usize,
    /// The lowest and the highest hit of each pixel; infinite where there is none.
    pub pixels: Vec<[Hit; 2]>,
}

impl Raster {
    const EMPTY: [Hit; 2] = [(f32::INFINITY, 0), (f32::NEG_INFINITY, 0)];

    pub fn new(side: usize) -> Self {
        Self { side, pixels: vec![Self::EMPTY; side * side] }
    }

    pub fn clear(&mut self) {
        self.pixels.fill(Self::EMPTY);
    }

    /// The corners are a column, a row and a depth. Pixels are at whole numbers. Returns how many rows and
    /// pixels it visited.
    #[inline]
    pub fn draw(&mut self, triangle: u32, [mut a, mut b, mut c]: [[f32; 3]; 3]) -> usize {
        let (top, bottom) = (a[1].min(b[1]).min(c[1]), a[1].max(b[1]).max(c[1]));
        let rows = self.between(top, bottom);
        if rows.is_empty() {
            return 0;
        }
        // Neighbours then work out their shared edge from the same end, and leave no crack.
        let order = |a: &mut [f32; 3], b: &mut [f32; 3]| {
            if b[1] < a[1] {
                std::mem::swap(a, b);
            }
        };
        order(&mut a, &mut b);
        order(&mut b, &mut c);
        order(&mut a, &mut b);
        let mut work = rows.len();
        for row in rows {
            let y = row as f32;
            let along = |from: [f32; 3], to: [f32; 3]| {
                let share = (y - from[1]) / (to[1] - from[1]);
                [0, 2].map(|k| from[k] + share * (to[k] - from[k]))
            };
            let (long, short) = (along(a, c), if y <= b[1] { along(a, b) } else { along(b, c) });
            let [left, right] = if long[0] < short[0] { [long, short] } else { [short, long] };
            let (columns, slope) =
                (self.between(left[0], right[0]), (right[1] - left[1]) / (right[0] - left[0]));
            work += columns.len();
            for column in columns {
                let depth = left[1] + slope * (column as f32 - left[0]);
                let [low, high] = &mut self.pixels[row * self.side + column];
                if depth < low.0 {
                    *low = (depth, triangle);
                }
                if depth > high.0 {
                    *high = (depth, triangle);
                }
            }
        }
        work
    }

    /// The whole numbers above `start` and up to `end`.
    #[inline]
    fn between(&self, start: f32, end: f32) -> std::ops::Range<usize> {
        let after = |x: f32| ((x + 1.0) as u32 as usize).min(self.side);
        after(start)..after(end)
    }
}
