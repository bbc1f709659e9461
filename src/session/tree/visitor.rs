//! A walk over a tree. It keeps its own stack, so a plan of any depth fits a small thread's.

use super::{Expr, Node};

/// Where a walk goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Into the node's expressions, and then its inputs.
    Continue,
    /// Past those.
    Skip,
    /// Nowhere: the walk ends.
    Stop,
}

/// What [`Node::visit`] calls.
///
/// ```
/// use sipql::tree::{Expr, ExprKind, Node, Visitor};
///
/// #[derive(Default)]
/// struct Calls(Vec<String>);
///
/// impl<'a> Visitor<'a> for Calls {
///     fn expr(&mut self, _: Node<'a>, expr: Expr<'a>) {
///         if let ExprKind::Call(name) = expr.kind() {
///             self.0.push(name.to_owned());
///         }
///     }
/// }
///
/// let plan = sipql::Session::new().plan("SELECT sqrt(abs(range)) FROM range(9)")?;
/// let mut calls = Calls::default();
/// plan.root()?.visit(&mut calls);
/// assert_eq!(calls.0, ["sqrt", "abs"]);
/// # Ok::<(), sipql::Error>(())
/// ```
#[allow(unused_variables)]
pub trait Visitor<'a> {
    /// Comes before the expressions and the inputs of `node`.
    fn enter(&mut self, node: Node<'a>) -> Flow {
        Flow::Continue
    }

    /// Is given each expression of `node`, and after each one those within it.
    fn expr(&mut self, node: Node<'a>, expr: Expr<'a>) {}

    /// Comes after the inputs of a `node` that was entered, even if they were skipped.
    fn leave(&mut self, node: Node<'a>) {}
}

enum Step<'a> {
    Enter(Node<'a>),
    Leave(Node<'a>),
}

impl<'a> Node<'a> {
    /// Takes `visitor` through this node and all below it, depth first.
    pub fn visit(self, visitor: &mut impl Visitor<'a>) {
        let mut waiting = vec![Step::Enter(self)];
        while let Some(step) = waiting.pop() {
            match step {
                Step::Leave(node) => visitor.leave(node),
                Step::Enter(node) => match visitor.enter(node) {
                    Flow::Stop => return,
                    Flow::Skip => visitor.leave(node),
                    Flow::Continue => {
                        let exprs = node.exprs().into_iter().flat_map(Expr::descendants);
                        exprs.for_each(|expr| visitor.expr(node, expr));
                        waiting.push(Step::Leave(node));
                        waiting.extend(node.inputs().into_iter().rev().map(Step::Enter));
                    }
                },
            }
        }
    }
}
