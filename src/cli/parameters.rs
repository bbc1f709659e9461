//! The values of `$name`: those of `-p`, and the defaults that a script gives.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sipql::Value;
use sipql::text::printable;

use super::commands;
use super::source::{Item, Source};

/// After a name, it says that the value is a list with commas between its items.
const LIST_MARK: &str = "[]";

/// Each value by its name in lower case. The items of a list may come in several `assignments`.
pub fn values_of(assignments: &[(String, String)]) -> Result<BTreeMap<String, Value>, String> {
    let twice = |name: &str| printable(&format!("the parameter `{name}` is given twice"));
    let mut values = BTreeMap::new();
    let mut lists = BTreeMap::<String, Vec<&str>>::new();
    for (name, text) in assignments {
        let lower_case = name.to_ascii_lowercase();
        if let Some(name) = lower_case.strip_suffix(LIST_MARK) {
            lists.entry(name.to_owned()).or_default().extend(text.split_terminator(','));
        } else if values.insert(lower_case, Value::untyped(text)).is_some() {
            return Err(twice(name));
        }
    }
    for (name, items) in lists {
        let list = list_of(&items).map_err(|error| error.to_string())?;
        if values.insert(name.clone(), list).is_some() {
            return Err(twice(&name));
        }
    }
    Ok(values)
}

/// It is of numbers if each item is one, as SQL would print it. So `007` stays text.
fn list_of(items: &[&str]) -> sipql::Result<Value> {
    let number =
        |item: &&str| Value::number(item).ok().filter(|number| number.to_string() == *item);
    match items.iter().map(number).collect::<Option<Vec<_>>>() {
        Some(numbers) => Value::list(numbers),
        None => Value::list(items.iter().map(|item| Value::from(*item))),
    }
}

/// What some scripts, and those that they read, say of parameters.
#[derive(Default)]
pub struct Mentions {
    pub defaults: Vec<(String, String)>,
    /// In lower case.
    pub used: BTreeSet<String>,
    read_scripts: HashSet<Option<String>>,
}

impl Mentions {
    pub fn of(sources: &[Source]) -> Self {
        let mut mentions = Self::default();
        sources.iter().for_each(|source| mentions.add(source));
        mentions
    }

    fn add(&mut self, source: &Source) {
        for item in source.items().take_while(|_| source.may_have_parameters()) {
            match item {
                Item::Statement(statement) => {
                    self.used.extend(statement.parameter_names().map(str::to_ascii_lowercase))
                }
                Item::Command(line, _) => {
                    self.defaults.extend(commands::default_given_by(&line));
                    let script = commands::script_read_by(&line);
                    if let Some(script) =
                        script.filter(|it| self.read_scripts.insert(it.name.clone()))
                    {
                        self.add(&script);
                    }
                }
            }
        }
    }
}
