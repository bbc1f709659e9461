//! Holds the imports of `src/` to the order of the table in the architecture's page.

use std::fs;
use std::path::Path;

#[test]
fn a_folder_imports_only_from_those_below_it() {
    let page = include_str!("../../docs/architecture.md");
    let table = page.lines().skip_while(|line| !line.starts_with("| folder of"));
    let rows = table.skip(2).map_while(|row| row.split('|').nth(1));
    let layers = Vec::from_iter(rows.flat_map(|names| names.split('`').skip(1).step_by(2)));
    let folders =
        fs::read_dir("src").unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(layers.len(), folders.count(), "{layers:?}");
    for (place, layer) in layers.iter().enumerate() {
        for path in glob::glob(&format!("src/{layer}/**/*.rs")).unwrap().map(Result::unwrap) {
            let source = fs::read_to_string(&path).unwrap();
            let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
            for line in code {
                let upward = layers[..place]
                    .iter()
                    .find(|above| line.contains(&format!("crate::{above}::")));
                assert_eq!(upward, None, "{}: {line}", path.display());
            }
        }
    }
}

#[test]
fn the_front_ends_use_the_public_api_alone() {
    let own = ["cli", "lexer", "process", "server"];
    let patterns = ["src/cli/**/*.rs", "src/server/**/*.rs", "src/lexer.rs", "src/process.rs"];
    for path in patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap()).map(Result::unwrap)
    {
        let source = fs::read_to_string(&path).unwrap();
        for (root, rest) in ["crate::", "sipql::"]
            .iter()
            .flat_map(|root| source.split(root).skip(1).map(move |rest| (*root, rest)))
        {
            let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            let is_private = Path::new("src").join(name).is_dir() && name != "pipeline";
            let is_allowed = if root == "crate::" {
                own.contains(&name)
            } else {
                name.is_empty() || !is_private
            };
            assert!(is_allowed, "{}: {root}{name}", path.display());
        }
    }
}
