//! The manual's Rust is compiled, and what its pages point to exists.

use std::fs;
use std::path::{Path, PathBuf};

use crate::ROOT;

fn docs() -> Vec<PathBuf> {
    let files = fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|f| f.unwrap().path());
    Vec::from_iter(files.filter(|path| path.extension().is_some_and(|ending| ending == "md")))
}

/// The README and the pages in `docs/`, with their text.
fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = docs().into_iter().chain([Path::new(ROOT).join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

/// The targets of the links and images that stay within the project.
fn relative_links(page: &str) -> Vec<&str> {
    let text = prose(page).flat_map(|line| line.split('`').step_by(2));
    let targets = text.flat_map(|text| text.split("](").skip(1));
    let targets = targets.filter_map(|rest| rest.split([')', ' ']).next());
    Vec::from_iter(targets.filter(|target| !target.contains("://")))
}

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &str) -> Vec<String> {
    let headings = prose(page).filter(|line| line.starts_with('#'));
    Vec::from_iter(headings.map(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    }))
}

fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(f, a)| (f, Some(a)));
    let target = if file.is_empty() { from.into() } else { from.parent().unwrap().join(file) };
    match anchor {
        None => target.exists(),
        Some(anchor) => {
            fs::read_to_string(target).is_ok_and(|page| anchors(&page).iter().any(|a| a == anchor))
        }
    }
}

#[test]
fn every_page_is_a_doctest() {
    let included = include_str!("../../src/manual.rs");
    for page in docs() {
        let name = page.file_name().unwrap().display();
        let attribute = format!("#[doc = include_str!(\"../docs/{name}\")]");
        assert!(included.contains(&attribute), "add docs/{name} to src/manual.rs");
    }
}

#[test]
fn no_rust_is_hidden_from_the_compiler() {
    for (path, page) in pages() {
        for block in page.split("```").skip(1).step_by(2) {
            let tags = block.lines().next().unwrap();
            assert!(!tags.contains("ignore"), "{} has an ignored block: {block}", path.display());
        }
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_its_heading() {
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let links = relative_links(&page).into_iter().filter(|link| !leads_somewhere(&path, link));
        broken.extend(links.map(|link| format!("{}: {link}", path.display())));
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn broken_links_would_be_noticed() {
    let page =
        "# A `b`, c_d\n[`x`](a.md#b) `f[0](x)`\n```sh\n# [y](z)\n```\n![y](b.svg) [z](a://b)";
    assert_eq!(relative_links(page), ["a.md#b", "b.svg"]);
    assert_eq!(anchors(page), ["a-b-c_d"]);

    let from = Path::new(ROOT).join("docs/language.md");
    let links = ["#the-language", "../README.md", "#none", "none.md", "../README.md#none"];
    assert_eq!(links.map(|link| leads_somewhere(&from, link)), [true, true, false, false, false]);
}
