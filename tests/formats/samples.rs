//! One mesh in every format. The benchmark uses this too.

use std::fmt::Write;

pub struct Mesh {
    pub points: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

/// A file's name, and what makes its bytes.
pub type Sample = (&'static str, fn(&Mesh) -> Vec<u8>);

pub const BINARY: [Sample; 12] = [
    ("little-cloud.ply", |mesh| mesh.binary_ply(false, false)),
    ("big-cloud.ply", |mesh| mesh.binary_ply(true, false)),
    ("little-mesh.ply", |mesh| mesh.binary_ply(false, true)),
    ("big-mesh.ply", |mesh| mesh.binary_ply(true, true)),
    ("binary.pcd", Mesh::binary_pcd),
    ("compressed.pcd", Mesh::compressed_pcd),
    ("binary.stl", Mesh::binary_stl),
    ("plain.npy", |mesh| mesh.npy("'<f4'", false, ", 3", &little(mesh.points.as_flattened()))),
    ("wide.npy", |mesh| mesh.npy("'<f4'", false, ", 6", &little(mesh.records().as_flattened()))),
    ("fortran.npy", |mesh| mesh.npy("'<f4'", true, ", 6", &mesh.columns())),
    ("fields.npy", |mesh| {
        let fields = "[('x', '<f4'), ('y', '<f4'), ('z', '<f4')]";
        mesh.npy(fields, false, ",", &little(mesh.points.as_flattened()))
    }),
    ("kitti.bin", |mesh| mesh.records().iter().flat_map(|row| little(&row[..4])).collect()),
];

pub const TEXT: [Sample; 7] = [
    ("ascii-mesh.ply", |mesh| {
        let faces = mesh.triangles.iter().map(|[a, b, c]| format!("3 {a} {b} {c}\n"));
        (mesh.ply_header("ascii", true) + &mesh.table(" ") + &faces.collect::<String>()).into()
    }),
    ("ascii.pcd", |mesh| (mesh.pcd_header("ascii") + &mesh.table(" ")).into()),
    ("ascii.stl", Mesh::ascii_stl),
    ("mesh.obj", Mesh::obj),
    ("plain.xyz", |mesh| mesh.table(" ").into()),
    ("header.csv", |mesh| format!("x,y,z,nx,ny,nz\n{}", mesh.table(",")).into()),
    ("count.pts", |mesh| format!("{}\n{}", mesh.points.len(), mesh.table(" ")).into()),
];

pub fn little(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

impl Mesh {
    /// A wavy sheet as a depth camera sees it: noisy, and in whole millimetres of depth.
    pub fn sheet(side: u32, mut unit: impl FnMut() -> f64) -> Self {
        let mut mesh = Self { points: Vec::new(), normals: Vec::new(), triangles: Vec::new() };
        for at in 0..side * side {
            let [u, v] = [at % side, at / side].map(|k| f64::from(k) / f64::from(side) - 0.5);
            let z = (1500.0 + 300.0 * (7.0 * u).sin() * (5.0 * v).cos() + 6.0 * unit()).round();
            mesh.points.push([u * z, v * z, z].map(|x| (x / 1e3) as f32));
            mesh.normals.push([0.1 * unit(), 0.1 * unit(), -1.0].map(|x| x as f32));
            if at % side != 0 && at >= side {
                mesh.triangles
                    .extend([[at, at - 1, at - side], [at - 1, at - side - 1, at - side]]);
            }
        }
        mesh
    }

    pub fn corners(&self) -> Vec<[f32; 3]> {
        self.triangles.as_flattened().iter().map(|&at| self.points[at as usize]).collect()
    }

    fn records(&self) -> Vec<[f32; 6]> {
        let both = self.points.iter().zip(&self.normals);
        both.map(|(&[x, y, z], &[nx, ny, nz])| [x, y, z, nx, ny, nz]).collect()
    }

    fn columns(&self) -> Vec<u8> {
        let records = &self.records();
        (0..6).flat_map(|k| records.iter().flat_map(move |row| row[k].to_le_bytes())).collect()
    }

    fn table(&self, delimiter: &str) -> String {
        self.records().iter().map(|row| row.map(|x| x.to_string()).join(delimiter) + "\n").collect()
    }

    fn ply_header(&self, format: &str, faces: bool) -> String {
        let mut text = format!("ply\nformat {format} 1.0\nelement vertex {}\n", self.points.len());
        text.extend(
            ["x", "y", "z", "nx", "ny", "nz"].map(|name| format!("property float {name}\n")),
        );
        if faces {
            let faces = self.triangles.len();
            writeln!(text, "element face {faces}\nproperty list uchar int vertex_indices").unwrap();
        }
        text + "end_header\n"
    }

    fn binary_ply(&self, big: bool, faces: bool) -> Vec<u8> {
        let format = if big { "binary_big_endian" } else { "binary_little_endian" };
        let word = |bits: u32| if big { bits.to_be_bytes() } else { bits.to_le_bytes() };
        let mut bytes = self.ply_header(format, faces).into_bytes();
        bytes.extend(self.records().as_flattened().iter().flat_map(|x| word(x.to_bits())));
        for triangle in self.triangles.iter().filter(|_| faces) {
            bytes.push(3);
            bytes.extend(triangle.map(word).as_flattened());
        }
        bytes
    }

    fn pcd_header(&self, data: &str) -> String {
        let points = self.points.len();
        format!(
            "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z normal_x normal_y normal_z\nSIZE 4 4 4 4 4 4\n\
             TYPE F F F F F F\nCOUNT 1 1 1 1 1 1\nWIDTH {points}\nHEIGHT 1\nPOINTS {points}\n\
             DATA {data}\n"
        )
    }

    fn binary_pcd(&self) -> Vec<u8> {
        [self.pcd_header("binary").into(), little(self.records().as_flattened())].concat()
    }

    fn compressed_pcd(&self) -> Vec<u8> {
        let columns = self.columns();
        [self.pcd_header("binary_compressed").into(), sized(&lzf(&columns), columns.len())].concat()
    }

    fn binary_stl(&self) -> Vec<u8> {
        let mut bytes = format!("{:80}", "solid but binary\nfacet").into_bytes();
        bytes.extend((self.triangles.len() as u32).to_le_bytes());
        for corners in self.corners().chunks(3) {
            bytes.extend([&[0; 12][..], &little(corners.as_flattened()), &[0; 2]].concat());
        }
        bytes
    }

    fn ascii_stl(&self) -> Vec<u8> {
        let mut text = String::from("solid sheet\n");
        for corners in self.corners().chunks(3) {
            text += "facet normal 0 0 -1\n outer loop\n";
            text.extend(corners.iter().map(|[x, y, z]| format!("  vertex {x:e} {y:e} {z:e}\n")));
            text += " endloop\nendfacet\n";
        }
        (text + "endsolid sheet\n").into()
    }

    fn obj(&self) -> Vec<u8> {
        let mut text = String::from("# A sheet\no sheet\n");
        for [x, y, z, nx, ny, nz] in self.records() {
            writeln!(text, "v {x} {y} {z}\nvn {nx} {ny} {nz}").unwrap();
        }
        for [a, b, c] in self.triangles.iter().map(|triangle| triangle.map(|at| at + 1)) {
            writeln!(text, "f {a}//{a} {b}//{b} {c}//{c}").unwrap();
        }
        text.into()
    }

    fn npy(&self, descr: &str, fortran: bool, rest_of_shape: &str, data: &[u8]) -> Vec<u8> {
        let (order, rows) = (if fortran { "True" } else { "False" }, self.points.len());
        let header = format!(
            "{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({rows}{rest_of_shape}), }}\n"
        );
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
            .concat()
    }
}

/// The body of a compressed PCD file whose `stream` is said to stand for `size` bytes.
pub fn sized(stream: &[u8], size: usize) -> Vec<u8> {
    [&(stream.len() as u32).to_le_bytes(), &(size as u32).to_le_bytes(), stream].concat()
}

/// Greedy LZF: it takes every repeat of three bytes or more that a hash table remembers.
pub fn lzf(data: &[u8]) -> Vec<u8> {
    let (mut out, mut seen, mut at, mut done) = (Vec::new(), vec![0; 1 << 16], 0, 0);
    let literals = |out: &mut Vec<u8>, bytes: &[u8]| {
        for run in bytes.chunks(32) {
            out.push(run.len() as u8 - 1);
            out.extend(run);
        }
    };
    while let Some(&[a, b, c]) = data.get(at..at + 3) {
        let slot = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> 16;
        let from = std::mem::replace(&mut seen[slot as usize], at);
        let pairs = data[from..].iter().zip(&data[at..]);
        let length = pairs.take(264).take_while(|(earlier, later)| earlier == later).count();
        if length < 3 || !(1..=8192).contains(&(at - from)) {
            at += 1;
            continue;
        }
        literals(&mut out, &data[done..at]);
        let [low, high] = ((at - from - 1) as u16).to_le_bytes();
        out.push(((length - 2).min(7) as u8) << 5 | high);
        out.extend(length.checked_sub(9).map(|more| more as u8));
        out.push(low);
        at += length;
        done = at;
    }
    literals(&mut out, &data[done..]);
    out
}
