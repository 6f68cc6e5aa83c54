//! XYZ, CSV, PTS and TXT, as people and spreadsheets save them.

use crate::{assert_refused, read, rows};

#[test]
fn every_spelling_of_a_table_gives_the_same_points() {
    for text in [
        "0.5 -1.25 2\n3 4 1000.5\n",
        "0.5, -1.25, 2\n3, 4, 1000.5\n",
        "0,5;-1,25;2\n3;4;1000,5\n",
        "0,5 -1,25 2\n3 4 1000,5\n",
        "\"0,5\",\"-1,25\",2\n3,4,\"1000,5\"\n",
        "0.5|\u{2212}1.25|2\n3|4|1.0005E+03\n",
        "0.5\t-1.25\t2\t\n\t\t\t\n3\t4\t1000.5\tdoor\n",
        "Scan 3 of 12\n2024-05-01 10:15\n\n0.5 -1.25 2\n# a remark\n3 4 1000.5\n",
        "sep=;\nSurvey;;;\n;;;\nX (m);Y (m);Z (m);\n0,5;-1,25;2;\n3;4;1000,5;\n;;;\n",
        "id,Z,note,x,y\n,m,,m,m\n1,2,\"a, \"\"b\"\"\",0.5,-1.25\n2,1000.5,,3,4\n",
        ",x,y,z\n0,0.5,-1.25,2\n1,3,4,1000.5\n",
        "# t x y z\n9,0.5,-1.25,2\n9,3,4,1000.5\n",
        "t [s] x [m] y [m] z [m]\n9 0.5 -1.25 2\n9 3 4 1000.5\n",
        "//X Y Z Intensity\n2\n0.5 -1.25 2 9\n3 4 1000.5 9\n",
        "# x y z in metres\n0.5 -1.25 2\n3 4 1000.5\n",
        "\"Points:0\",\"Points:1\",\"Points:2\"\n0.5,-1.25,2\n3,4,1000.5\n",
        "east,north,up\n0.5,-1.25,2\n3,4,1000.5\n",
        "x,y,z\n0.5,-1.25,2\n\u{feff}x,y,z\n3,4,1000.5\n",
        "1\n0.5 -1.25 2\n1\n3 4 1000.5\n",
    ] {
        let cloud = read("a.txt", text).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(rows(&cloud.points), [[0.5, -1.25, 2.0], [3.0, 4.0, 1000.5]], "{text:?}");
        assert!(cloud.normals.is_none() && cloud.triangles.is_none());
    }
    let latin = read("a.csv", b"Gel\xe4nde\nx;y;z\n1,234;2,345;3,456\n").unwrap();
    assert_eq!(rows(&latin.points), [[1.234, 2.345, 3.456]]);
    for text in ["", "\n", "x,y,z\n", "0\n", "# nothing\n"] {
        assert_eq!(read("a.xyz", text).unwrap().points.shape(), [0, 3]);
    }
}

#[test]
fn a_gap_in_a_named_column_is_nan() {
    let cloud = read("a.csv", "x,y,z\nNA,NA,NA\n1,,3\n#N/A,2,\n").unwrap();
    let points = format!("{:?}", rows(&cloud.points));
    assert_eq!(points, "[[NaN, NaN, NaN], [1.0, NaN, 3.0], [NaN, 2.0, NaN]]");
}

#[test]
fn a_table_that_is_bad_or_reads_two_ways_is_refused() {
    for (text, words) in [
        ("1 2 oops\n4 5 6\n", "line 1: z is \"oops\"; expected a number"),
        ("1 2 3\n\n4 5\n", "line 3: it is \"4 5\"; expected three or more values"),
        ("1 2 3 9\n4 6 9\n", "line 2: it has 3 values; expected 4, as line 1"),
        ("1,,3\n", "y is \"\""),
        ("P1,1,2,3\n", "x is \"P1\""),
        ("x,y,z\n0,5,1,5,2,5\n", "Decimal commas need `;`"),
        ("0,5,1,5,2,5\n", "decimal commas"),
        ("0,1,2\n0.5,1.5,2.5\n", "pandas"),
        ("1,234\t2,345\t7\n", "decimals or thousands"),
        ("1.234;2,5;3\n", "one decimal mark"),
        ("1.234,5;2.345,5;3\n1;2;3\n", "line 1: x is \"1.234,5\"; expected one number, without"),
        ("id,east,north,up\n1,2.5,3,4\n", "which columns are x, y and z"),
        ("\"x\" \"y\" \"z\"\n\"1\" 0.5 1 2\n", "it has 4 values; expected 3"),
        ("x,y,z,X\n1,2,3,4\n", "two fields"),
        ("3\n1 2 3\n4 5 6\n", "truncated: by line 1 it promises 3 points, and it holds 2"),
        ("1\n1 2 3\n4 5 6\n", "left over"),
        ("x,y,z\n#DIV/0!,2,3\n4,5,6\n", "line 2: x is \"#DIV/0!\""),
        ("id,x,y,z\n1,1,2,3\nTotal,1,2,3\n", "a row of sums"),
        ("x,y,z,note\n1,2,3,\"two\nlines\"\n", "no line break within a cell"),
        ("Nothing but words\n", "the file has none"),
    ] {
        assert_refused("a.csv", text, words);
    }
}
