//! From SQL text to a typed plan.
//!
//! [`Script`] cuts text into statements, `parser` turns the tokens of one into a syntax tree, and
//! `binder` resolves its names and types. Whatever is wrong with a statement is found here, before
//! anything runs. `objects` are what statements create. `listing` describes all that can be called,
//! such as the `built_in_macros`, and `reference` keeps the manual's list the same.

mod binder;
mod built_in_macros;
pub(crate) mod listing;
pub(crate) mod objects;
mod parser;
#[cfg(test)]
mod reference;
mod script;

pub(crate) use binder::{
    Authority, BindContext, BoundQuery, BoundStatement, Command, Edit, Files, KeyCheck, Mask,
    Modification, Names, Relation, Runner, SecretSummary, SeededRandom, TableFile, TableRules,
    bind, bind_view, literal, type_named,
};
pub(crate) use parser::{Control, SecretChange, TransactionMode};
pub(crate) use script::missing_parameter;
pub use script::{Script, Statement};
