//! Holds the imports of `src/` to the order of the table in the architecture's page.

use std::fs;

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
