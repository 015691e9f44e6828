//! Holds the code to the diagram of layers in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");
const SOURCE_FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// Each module in the diagram with the number of its row, from the top.
fn diagram() -> Vec<(&'static str, usize)> {
    let (_, section) = ARCHITECTURE.split_once("## Layers").unwrap();
    let (_, block) = section.split_once("```text\n").unwrap();
    let (block, _) = block.split_once("```").unwrap();
    let mut modules = Vec::new();
    for (row, line) in block.lines().enumerate() {
        let (names, _purpose) = line.split_once('│').unwrap();
        modules.extend(names.split_whitespace().map(|name| (name, row)));
    }
    modules
}

/// A Rust file that belongs to a top-level module.
struct SourceFile {
    path: PathBuf,
    module: String,
    /// How many `super`s lead from the file to the crate's root.
    depth: usize,
}

fn source_files(folder: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(source_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let in_source = path.strip_prefix(SOURCE_FOLDER).unwrap().with_extension("");
            let module = in_source.iter().next().unwrap().to_str().unwrap().to_owned();
            let depth = in_source.iter().filter(|name| *name != "mod").count();
            files.push(SourceFile { path, module, depth });
        }
    }
    files.retain(|file| file.module != "lib" && file.module != "main");
    files
}

/// The names in the crate's root that `code` reaches, from a module `depth` levels below that root.
fn root_names(code: TokenStream, depth: usize) -> BTreeSet<String> {
    let tokens = Vec::from_iter(code);
    let mut names = BTreeSet::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Ident(word) if word == "crate" || word == "super" => {
                names.extend(follow_path(&tokens[index..], depth));
            }
            TokenTree::Group(group) => {
                let is_inline_module = index >= 2 && tokens[index - 2].to_string() == "mod";
                names.extend(root_names(group.stream(), depth + usize::from(is_inline_module)));
            }
            // Serde's attributes name functions in strings.
            TokenTree::Literal(literal) => {
                let text = literal.to_string();
                if text.starts_with("\"crate::") || text.starts_with("\"super::") {
                    names.extend(root_names(text.trim_matches('"').parse().unwrap(), depth));
                }
            }
            _ => {}
        }
    }
    names
}

/// The names in the crate's root through which the path at the start of `tokens` goes.
fn follow_path(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    match tokens {
        [
            TokenTree::Ident(word),
            TokenTree::Punct(_),
            TokenTree::Punct(_),
            rest @ ..,
        ] if word == "crate" => follow_path(rest, 0),
        [
            TokenTree::Ident(word),
            TokenTree::Punct(_),
            TokenTree::Punct(_),
            rest @ ..,
        ] if word == "super" => follow_path(rest, depth - 1),
        [TokenTree::Group(list), ..] => {
            let list = Vec::from_iter(list.stream());
            let paths = list.split(|token| token.to_string() == ",");
            paths.flat_map(|path| follow_path(path, depth)).collect()
        }
        [name, ..] if depth == 0 => vec![name.to_string()],
        _ => Vec::new(),
    }
}

#[test]
fn the_diagram_names_each_top_level_module_once() {
    let mut drawn: Vec<_> = diagram().into_iter().map(|(name, _)| name).collect();
    drawn.sort_unstable();
    let files = source_files(Path::new(SOURCE_FOLDER));
    let modules: BTreeSet<_> = files.iter().map(|file| file.module.as_str()).collect();
    assert_eq!(drawn, Vec::from_iter(modules));
}

#[test]
fn each_module_uses_only_modules_in_the_rows_below_it() {
    let rows = BTreeMap::from_iter(diagram());
    let mut faults = Vec::new();
    for file in source_files(Path::new(SOURCE_FOLDER)) {
        let code = std::fs::read_to_string(&file.path).unwrap();
        let own_row = rows.get(file.module.as_str());
        for used in root_names(code.parse().unwrap(), file.depth) {
            let is_below = rows.get(used.as_str()) > own_row;
            if used != file.module && !is_below {
                faults.push(format!("{} uses `{used}`", file.path.display()));
            }
        }
    }
    assert!(
        faults.is_empty(),
        "These are not in a lower row of the diagram:\n{}",
        faults.join("\n")
    );
}

#[test]
fn every_way_to_name_another_module_is_seen() {
    let cases: [(&str, usize, &[&str]); 14] = [
        ("use crate::a::Thing;", 1, &["a"]),
        ("use crate::{a, b::{self, Thing}, c as d};", 2, &["a", "b", "c"]),
        ("use crate::*;", 1, &["*"]),
        ("fn f() -> crate::a::Thing { crate::b::make() }", 1, &["a", "b"]),
        (r#"fn f() { println!("{}", crate::a::NAME) }"#, 1, &["a"]),
        (r#"#[serde(with = "crate::a::whole")] struct S;"#, 1, &["a"]),
        ("use super::a;", 1, &["a"]),
        ("use super::sibling;", 2, &[]),
        ("use super::super::{a, b};", 2, &["a", "b"]),
        ("use super::{sibling, super::a};", 2, &["a"]),
        ("mod tests { use super::*; }", 1, &[]),
        ("mod tests { use super::super::a; }", 1, &["a"]),
        ("pub(crate) fn f() {} pub(super) fn g() {}", 1, &[]),
        ("/// See [`crate::a`].\nfn f() {} // crate::b", 1, &[]),
    ];
    for (code, depth, expected) in cases {
        let found = Vec::from_iter(root_names(code.parse().unwrap(), depth));
        assert_eq!(found, expected, "{code}");
    }
}
