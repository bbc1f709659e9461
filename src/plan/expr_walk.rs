//! Walks over a whole expression: what it reads, what it may do, and the replacing of its parts.

use super::{Column, ColumnId, ColumnSet, Expr, ExprKind, Substitution};
use crate::data::Comparison;
use crate::functions::cast::OnFailure;
use crate::pipeline::cancel;

impl ExprKind {
    fn is_volatile(&self) -> bool {
        match self {
            Self::Call(call) => call.function.is_volatile,
            Self::CustomCall(custom) => custom.function.is_volatile,
            _ => false,
        }
    }
}

impl Expr {
    /// This expression and all below it, parents first. Subquery plans are not entered.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let mut next = Some(self);
        let mut waiting = Vec::new();
        std::iter::from_fn(move || {
            let node = next.take().or_else(|| waiting.pop())?;
            cancel::spend(1);
            waiting.extend(node.args.iter().rev());
            Some(node)
        })
    }

    pub fn find(&self, is_it: impl Fn(&ExprKind) -> bool) -> Option<&Expr> {
        self.nodes().find(|node| is_it(&node.kind))
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.nodes().filter_map(Self::as_column)
    }

    pub fn column_ids(&self) -> impl Iterator<Item = ColumnId> {
        self.columns().map(|column| column.id)
    }

    /// Whether it reads no column but those in `available`.
    pub fn reads_only(&self, available: &ColumnSet) -> bool {
        self.column_ids().all(|id| available.contains(&id))
    }

    pub fn reads_any(&self, columns: &ColumnSet) -> bool {
        self.column_ids().any(|id| columns.contains(&id))
    }

    pub fn is_volatile(&self) -> bool {
        self.find(ExprKind::is_volatile).is_some()
    }

    /// Whether this node itself depends on the time.
    pub fn is_a_clock(&self) -> bool {
        matches!(&self.kind, ExprKind::Call(call) if call.function.reads_clock && self.args.len() < 2)
    }

    pub fn reads_clock(&self) -> bool {
        self.nodes().any(Self::is_a_clock)
    }

    /// The name of the first parameter in it that has no value.
    pub fn open_parameter(&self) -> Option<&str> {
        self.nodes().find_map(|node| match &node.kind {
            ExprKind::Parameter(name) => Some(&**name),
            _ => None,
        })
    }

    /// Whether some input might make it raise an error.
    pub fn can_fail(&self) -> bool {
        self.find(|kind| {
            matches!(
                kind,
                ExprKind::Call(_)
                    | ExprKind::CustomCall(_)
                    | ExprKind::Lambda(_)
                    | ExprKind::Cast(OnFailure::Error)
            )
        })
        .is_some()
    }

    /// Whether it has one value that can be computed now.
    pub fn is_constant(&self) -> bool {
        self.is_closed_constant(false, 0)
    }

    fn is_closed_constant(&self, is_inside_let: bool, lambdas: usize) -> bool {
        cancel::spend(1);
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Parameter(_) => false,
            ExprKind::Shared => is_inside_let,
            ExprKind::Variable { depth, .. } => *depth < lambdas,
            ExprKind::Lambda(_) => self.args.iter().enumerate().all(|(index, arg)| {
                arg.is_closed_constant(is_inside_let, lambdas + usize::from(index == 1))
            }),
            ExprKind::Let => {
                self.args[0].is_closed_constant(is_inside_let, lambdas)
                    && self.args[1].is_closed_constant(true, lambdas)
            }
            kind if kind.is_volatile() => false,
            kind => {
                !kind.needs_a_node()
                    && self.args.iter().all(|arg| arg.is_closed_constant(is_inside_let, lambdas))
            }
        }
    }

    /// Replaces each outermost part for which `replacement` gives something.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) {
        cancel::spend(1);
        match replacement(self) {
            Some(new) => *self = new,
            None => self.args.iter_mut().for_each(|arg| arg.replace(replacement)),
        }
    }

    /// Forgets where it was written, so that no error in it points at the statement.
    pub fn unplace(&mut self) {
        self.span = None;
        self.args.iter_mut().for_each(Self::unplace);
    }

    pub fn substitute(&mut self, substitution: &Substitution) {
        self.replace(&mut |node| substitution.get(&node.as_column()?.id).cloned());
    }

    /// Whether it is NULL whenever all of `columns` are. `false` is always a safe answer.
    pub fn is_null_without(&self, columns: &ColumnSet) -> bool {
        match &self.kind {
            ExprKind::Column(column) => columns.contains(&column.id),
            ExprKind::Compare(Comparison::Distinct | Comparison::NotDistinct) => false,
            ExprKind::Compare(_) | ExprKind::Cast(_) | ExprKind::Not => {
                self.args.iter().any(|arg| arg.is_null_without(columns))
            }
            ExprKind::Call(call)
                if matches!(call.function.name, "+" | "-" | "*" | "/" | "~~" | "~~*") =>
            {
                self.args.iter().any(|arg| arg.is_null_without(columns))
            }
            ExprKind::InList => self.args[0].is_null_without(columns),
            _ => false,
        }
    }
}
