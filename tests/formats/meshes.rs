//! PLY, PCD, OBJ and STL, and what holds for every format.

use rotvote::DType;

use crate::common::Random;
use crate::samples::{BINARY, Mesh, TEXT, little, lzf, sized};
use crate::{assert_refused, read, rows, triangles};

pub fn sheet(side: u32) -> Mesh {
    let mut random = Random::new(1);
    Mesh::sheet(side, || random.unit())
}

#[track_caller]
fn assert_holds(name: &str, bytes: &[u8], mesh: &Mesh) {
    let cloud = read(name, bytes).unwrap();
    let narrow = |buffer| rows(buffer).iter().map(|row| row.map(|x| x as f32)).collect::<Vec<_>>();
    let is = |words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
    if is(&["stl"]) {
        assert_eq!(narrow(&cloud.points), mesh.corners(), "{name}");
        assert!(triangles(&cloud).concat().into_iter().eq(0..mesh.corners().len() as u32));
        return;
    }
    assert_eq!(narrow(&cloud.points), mesh.points, "{name}");
    let normals = is(&["ply", "pcd", "obj", "csv"]).then(|| mesh.normals.clone());
    assert_eq!(cloud.normals.as_ref().map(narrow), normals, "{name}");
    assert_eq!(triangles(&cloud), if is(&["mesh"]) { &mesh.triangles[..] } else { &[] }, "{name}");
}

#[test]
fn every_format_gives_the_same_mesh() {
    for mesh in [sheet(1), sheet(30)] {
        for (name, write) in BINARY.into_iter().chain(TEXT) {
            assert_holds(name, &write(&mesh), &mesh);
            assert_holds(&name.to_uppercase(), &write(&mesh), &mesh);
        }
    }
}

#[test]
fn content_counts_for_more_than_the_name() {
    let mesh = sheet(3);
    for (name, write) in BINARY.into_iter().chain(TEXT) {
        if [".ply", ".pcd", ".stl", ".npy"].iter().any(|ending| name.ends_with(ending)) {
            assert_holds(&name.replace('.', "-"), &write(&mesh), &mesh);
            assert_holds(&format!("{name}.txt"), &write(&mesh), &mesh);
        }
    }
}

#[test]
fn text_is_read_however_it_was_saved() {
    let mesh = sheet(3);
    for (name, write) in TEXT {
        let text = String::from_utf8(write(&mesh)).unwrap();
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', " \n\n\t\n"),
            format!("\u{feff}{text}"),
            format!("\n\n{text}\u{1a}"),
            text.trim_end().into(),
            text.to_uppercase(),
            text.to_lowercase(),
            text.replace(' ', "\t"),
            text.replace(' ', "   "),
            text.replace(',', ";").replace('.', ","),
            text.replace("0.", "."),
        ] {
            assert_holds(name, saved.as_bytes(), &mesh);
        }
        let wide = format!("\u{feff}{text}");
        let wide: Vec<_> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_refused(name, wide, "UTF-16");
    }
}

const XYZ: &str = "property float x\nproperty float y\nproperty float z\n";
const FACES: &str = "element face 1\nproperty list char int vertex_indices\n";

fn ply(format: &str, declarations: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("ply\nformat {format} 1.0\n{declarations}end_header\n").as_bytes(), body.as_ref()]
        .concat()
}

fn pcd(declarations: &str, data: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{declarations}\nDATA {data}\n").as_bytes(), body.as_ref()].concat()
}

const PCD_XYZ: &str = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 1";

#[test]
fn declared_doubles_and_mixed_types_lose_nothing() {
    let map = [665_171.374_98, 5_648_298.096_676, -228.0f64];
    let text = "665171.37498 5648298.096676 -228\n";
    let doubles = format!("element vertex 1\n{}", XYZ.replace("float", "double"));
    let mixed = doubles.replace("double z", "short z");
    let (big, small) = (map.map(f64::to_be_bytes).concat(), map.map(f64::to_le_bytes).concat());
    let fields = "FIELDS _ x y z\nSIZE 1 8 8 2\nTYPE U F F I\nCOUNT 3 1 1 1\nWIDTH 1";
    let record = [&[9; 3], &small[..16], &(-228i16).to_le_bytes()].concat();
    for bytes in [
        ply("ascii", &doubles, text),
        ply("ascii", &mixed, text),
        ply("binary_big_endian", &doubles, &big),
        ply("binary_big_endian", &mixed, [&big[..16], &(-228i16).to_be_bytes()].concat()),
        ply("binary_little_endian", &doubles, [&small[..], b"\n"].concat()),
        pcd(fields, "ascii", format!("9 9 9 {text}")),
        pcd(fields, "binary", [&record[..], &[0; 100]].concat()),
        pcd(fields, "binary_compressed", sized(&lzf(&record), record.len())),
    ] {
        assert_eq!(read("map", bytes).unwrap().points.to_vec::<f64>().unwrap(), map);
    }
}

#[test]
fn rows_that_are_not_finite_are_kept() {
    let body = "nan -INF 1.#QNAN0\n-nan(ind) -1.#INF00 1e999\n.5 +1 2.\n";
    for (name, bytes) in [
        ("a.ply", ply("ascii", &format!("element vertex 3\n{XYZ}"), body)),
        ("a.pcd", pcd(&PCD_XYZ.replace("POINTS 1", "WIDTH 1\nHEIGHT 3"), "ascii", body)),
        ("a.xyz", body.into()),
    ] {
        let points = format!("{:?}", rows(&read(name, bytes).unwrap().points));
        assert_eq!(points, "[[NaN, -inf, NaN], [NaN, -inf, inf], [0.5, 1.0, 2.0]]");
    }
}

#[test]
fn ply_elements_may_come_in_any_order_with_any_properties() {
    let declarations = format!(
        "element nothing 99999999999999\nelement face 3\nproperty uchar flag\n\
         property list ushort uchar vertex_index\nelement camera 1\nproperty short lens\n\
         element vertex 5\nproperty list uchar uchar views\n{XYZ}"
    );
    let (mut text, mut binary) = (String::new(), Vec::new());
    for corners in [&[4, 3, 2, 1, 0][..], &[1, 2], &[0, 1, 2]] {
        let words: Vec<_> = corners.iter().map(u8::to_string).collect();
        text += &format!("7 {} {}\n", corners.len(), words.join(" "));
        binary.extend([&[7, corners.len() as u8, 0], corners].concat());
    }
    text += "35\n";
    binary.extend([35, 0]);
    for k in 0..5u8 {
        text += &format!("{k} {}{k} 1 2\n", "9 ".repeat(k.into()));
        binary.extend([vec![k], vec![9; k.into()], little(&[k.into(), 1.0, 2.0])].concat());
    }
    for bytes in
        [ply("ascii", &declarations, text), ply("binary_little_endian", &declarations, binary)]
    {
        let bytes = [b"ply\ncomment Mod\xe8le", &bytes[3..]].concat();
        let cloud = read("a.ply", bytes).unwrap();
        assert_eq!(rows(&cloud.points), [0.0, 1.0, 2.0, 3.0, 4.0].map(|x| [x, 1.0, 2.0]));
        assert_eq!(triangles(&cloud), [[4, 3, 2], [4, 2, 1], [4, 1, 0], [0, 1, 2]]);
    }
}

#[test]
fn a_binary_mesh_may_start_with_triangles_and_go_on_with_quads() {
    let faces = "element face 2\nproperty uchar flag\nproperty list uchar uint vertex_indices\n";
    for last in [&[3u32, 2, 1][..], &[3, 2, 1, 0]] {
        let mut body = vec![0; 48];
        for corners in [&[0, 1, 2], last] {
            body.extend([7, corners.len() as u8]);
            body.extend(corners.iter().flat_map(|corner| corner.to_be_bytes()));
        }
        let bytes = ply("binary_big_endian", &format!("element vertex 4\n{XYZ}{faces}"), body);
        let expected = &[[0, 1, 2], [3, 2, 1], [3, 1, 0]][..last.len() - 1];
        assert_eq!(triangles(&read("a.ply", bytes).unwrap()), expected);
    }
}

#[test]
fn lzf_repeats_of_every_length_and_distance_are_unpacked() {
    let mut random = Random::new(2);
    let mut data = vec![1u8];
    while data.len() < 300_000 {
        let [reach, longest] = [[4, 40, 9000], [4, 12, 600]].map(|of| of[random.below(3)]);
        let distance = 1 + random.below(reach.min(data.len()));
        (0..random.below(longest)).for_each(|_| data.push(data[data.len() - distance]));
        (0..random.below(40).saturating_sub(20)).for_each(|_| data.push(random.below(256) as u8));
    }
    data.truncate(300_000);
    let fields = "FIELDS x y z\nSIZE 1 1 1\nTYPE U U U\nPOINTS 100000";
    let cloud = read("a.pcd", pcd(fields, "binary_compressed", sized(&lzf(&data), data.len())));
    let points = rows(&cloud.unwrap().points);
    assert!((0..3).flat_map(|k| points.iter().map(move |point| point[k] as u8)).eq(data));
}

#[test]
fn obj_faces_count_either_way_and_normals_are_kept_only_if_per_point() {
    let points = "v 0 0 0\nv 1 0 0 0.2 0.2 0.2\nv 1 1 0 # third\nv 0 \\\n 1 0\n";
    let normals = "vn 0 0 1\n".repeat(4);
    let cloud = read("a.obj", format!("f 1 2 4\n{points}{normals}f -4/1/1 2//1 -2//1 4//1\n"));
    let cloud = cloud.unwrap();
    assert_eq!((cloud.points.dtype(), rows(&cloud.points)[3]), (DType::F64, [0.0, 1.0, 0.0]));
    assert_eq!(triangles(&cloud), [[0, 1, 3], [0, 1, 2], [0, 2, 3]]);
    assert!(cloud.normals.is_none());
    let cloud = read("a.obj", format!("{points}{normals}")).unwrap();
    assert!(cloud.normals.is_some() && cloud.triangles.is_none());
}

#[test]
fn a_bad_ply_or_pcd_file_is_named_with_its_fault() {
    let (cloud, point) = (&format!("element vertex 1\n{XYZ}"), little(&[0.0; 3]));
    let (mesh, binary) = (&format!("{cloud}{FACES}"), "binary_little_endian");
    let face = |length: u8, index: i32| [&point, &[length][..], &index.to_le_bytes()].concat();
    for (bytes, words) in [
        (ply("ascii", cloud, "1 2 x\n"), "line 8: z is \"x\"; expected a number"),
        (ply("ascii", cloud, "1 2\n"), "line 8: it has 2 values; expected 3"),
        (ply("ascii", cloud, "1,234 2.5 3\n"), "one decimal mark"),
        (ply("ascii", cloud, "1 2 3\n4 5 6\n"), "line 9: it is \"4 5 6\"; expected the end"),
        (ply("ascii", mesh, "1 2 3\n"), "truncated"),
        (ply("ascii", mesh, "1 2 3\n3 0 0 1\n"), "line 11: a corner is 1"),
        (ply("ascii", mesh, "1 2 3\n-3 0 0 0\n"), "line 11: the length"),
        (ply("ascii", &cloud.replace(" z", " w"), ""), "expected x, y and z"),
        (ply("ascii", &format!("{cloud}property float X\n"), ""), "two fields are named \"X\""),
        (ply("ascii", &cloud.replace("float x", "real x"), ""), "line 4"),
        (ply("ascii", &cloud.replace("float x", "list uchar float x"), ""), "x is a list"),
        (ply("ascii", &cloud.replace('1', "-1"), ""), "whole number"),
        (ply("ascii", &cloud.repeat(2), ""), "twice"),
        (ply("ascii", FACES, ""), "no `element vertex`"),
        (ply("ascii", &mesh.replace("vertex_indices", "rim"), ""), "vertex_indices"),
        (ply("binary", cloud, ""), "line 2"),
        (ply(binary, cloud, &point[..11]), "truncated"),
        (ply(binary, cloud, [0; 16]), "4 bytes left over"),
        (ply(binary, mesh, face(1, -1)), "row 0 of \"face\": a corner is -1"),
        (ply(binary, mesh, [face(3, 1), vec![0; 8]].concat()), "a corner is 1"),
        (ply(binary, mesh, face(255, 0)), "length is -1"),
        (b"ply\nformat ascii 1.0\n".into(), "no `end_header`"),
    ] {
        assert_refused("a.ply", bytes, words);
    }
    let packed = |stream: &[u8], size| pcd(PCD_XYZ, "binary_compressed", sized(stream, size));
    for (bytes, words) in [
        (pcd(PCD_XYZ, "ascii", "1 2 3 4\n"), "line 6: it has 4 values; expected 3"),
        (pcd(PCD_XYZ, "ascii", ""), "truncated"),
        (pcd(PCD_XYZ, "binary", [1; 11]), "truncated"),
        (pcd(PCD_XYZ, "binary", [1; 13]), "left over"),
        (pcd(PCD_XYZ, "zipped", ""), "line 5"),
        (pcd(&format!("{PCD_XYZ}\nWIDTH 2"), "ascii", ""), "WIDTH times HEIGHT"),
        (pcd(&format!("{PCD_XYZ}\nCOUNT 1 0 1"), "ascii", ""), "COUNT of y is 0"),
        (pcd(&PCD_XYZ.replace("4 4 4", "4 4"), "ascii", ""), "each of the 3 fields"),
        (pcd(&PCD_XYZ.replace("4 4 4", "4 4 3"), "ascii", ""), "\"z\" has TYPE 'F' and SIZE 3"),
        (packed(&[0, 0], 13), "stands for 13 bytes; expected 12"),
        (packed(&[0, 0], 12), "12 bytes are due, and it has 1"),
        (packed(&[0, 0, 0xe0, 9, 0], 12), "it has more"),
        (packed(&[0, 0, 0xe0, 2, 1], 12), "damaged at byte 2"),
    ] {
        assert_refused("a.pcd", bytes, words);
    }
}

#[test]
fn a_bad_obj_or_stl_file_is_named_with_its_fault() {
    for (text, words) in [
        ("v 0 0\n", "line 1: it is \"v 0 0\"; expected three numbers"),
        ("v 0 0 0\nf 1 1 2\n", "line 2: a corner is 2"),
        ("v 0 0 0\nf 1 1 0\n", "line 2: a corner is \"0\""),
        ("v 0 0 0\nf 1 1 -2\n", "line 2: a corner is \"-2\""),
        ("v 0 0 0\nf 1 1\n", "three or more corners"),
        ("v 0 0 0\nv-1 0 0\n", "line 2"),
        ("<html>\n", "the file has none"),
    ] {
        assert_refused("a.obj", text, words);
    }
    for (text, words) in [
        ("", "it is empty"),
        ("solid\n", "endsolid"),
        ("solid\nfacet\nouter loop\nvertex 0 0 0\nendloop\n", "line 5: it is \"endloop\""),
        ("solid\nfacet\nouter loop\nvertex 0 0 0 0\n", "three numbers"),
        (&format!("{:80}\x02\0\0\0{:99}", "solid", ""), "truncated: 2 facets"),
        (&format!("{:80}\x02\0\0\0{:101}", "solid", ""), "left over"),
    ] {
        assert_refused("a.stl", text, words);
    }
}
