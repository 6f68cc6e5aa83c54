//! Holds the source to the layers in `docs/architecture.md`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A file of the library, without its comments and its tests.
struct Source {
    /// Within `src`.
    path: PathBuf,
    module: String,
    code: String,
}

fn sources() -> Vec<Source> {
    let (src, mut sources) = (root().join("src"), Vec::new());
    let mut paths = vec![src.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|end| end == "rs") && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code = lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>();
            let path = path.strip_prefix(&src).unwrap().to_owned();
            let module = path.iter().next().unwrap().to_str().unwrap().replace(".rs", "");
            sources.push(Source { path, module, code: code.join("\n") });
        }
    }
    sources.retain(|source| !["lib", "bin"].contains(&&*source.module));
    sources
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl Source {
    /// The first name of every path from the crate's root: a module, or something that `lib.rs` exports.
    fn names(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        for rest in self.code.split("crate::").skip(1) {
            let Some(list) = rest.strip_prefix('{') else {
                names.extend(words(rest).next());
                continue;
            };
            let mut depth = 0;
            for item in list.split(';').next().unwrap().split(',') {
                names.extend(words(item).next().filter(|_| depth == 0));
                depth += item.matches('{').count() as i32 - item.matches('}').count() as i32;
            }
        }
        names
    }

    /// The other modules that those belong to.
    fn imports(&self) -> BTreeSet<String> {
        let lib = fs::read_to_string(root().join("src/lib.rs")).unwrap();
        let exports = lib.split("\npub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
        let home = |name| {
            let export = exports.clone().find(|export| words(export).any(|word| word == name));
            export.map_or(name, |export| words(export).next().unwrap()).to_owned()
        };
        self.names().into_iter().map(home).filter(|module| *module != self.module).collect()
    }
}

/// The modules in the second column of the page's first table, from the top.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("|---")).skip(1);
    let cells = rows.map_while(|row| row.split('|').nth(2));
    cells.flat_map(words).map(String::from).collect()
}

#[test]
fn imports_point_one_way() {
    let (layers, sources) = (layers(), sources());
    let modules: BTreeSet<_> = sources.iter().map(|source| &source.module).collect();
    assert_eq!(modules, layers.iter().collect(), "the modules, and those of docs/architecture.md");
    let depth = |module: &String| layers.iter().position(|layer| layer == module);
    for source in &sources {
        for import in source.imports() {
            assert!(depth(&import) > depth(&source.module), "{:?} uses `{import}`", source.path);
        }
    }
}

#[test]
fn files_know_nothing_of_the_engine() {
    for source in sources().iter().filter(|source| source.module == "io") {
        for module in ["engine", "queue", "tables", "cpu", "gpu"] {
            assert!(!source.imports().contains(module), "{:?} uses `{module}`", source.path);
        }
    }
}

#[test]
fn cudarc_and_unsafe_code_keep_to_their_places() {
    for Source { path, module, code } in sources().iter().filter(|source| source.module != "gpu") {
        assert!(!code.contains("cudarc::"), "{path:?} uses cudarc");
        let may_be_unsafe = ["array", "stream"].contains(&&**module)
            || path.iter().any(|part| part == "cuda" || part == "cuda.rs")
            || path == Path::new("pose/grid.rs");
        assert!(may_be_unsafe || words(code).all(|word| word != "unsafe"), "{path:?} is unsafe");
    }
}
