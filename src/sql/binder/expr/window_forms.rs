//! The window functions whose kernels take other arguments than are written: `fill`, and those with
//! an ORDER BY of their own.

use super::arguments::{Argument, WrittenCall};
use super::typing::TypedCall;
use crate::data::{MAX_PRECISION, SortOrder, Type};
use crate::functions::Function;
use crate::functions::window::{WINDOWS, WindowKernel, own_order};
use crate::plan::{Expr, FunctionRef};
use crate::sql::binder::select::sort_order;
use crate::sql::binder::{Binder, place_of};
use crate::{Error, Result};

type KernelCall = TypedCall<FunctionRef<WindowKernel>>;

/// The type in which a value of type `ty` is interpolated. A line may lead out of its own range.
fn roomy_type(ty: &Type) -> Option<Type> {
    match ty.nearest() {
        Type::Decimal { scale, .. } => Some(Type::decimal(MAX_PRECISION, scale)),
        Type::Float | Type::Double => Some(Type::Double),
        temporal @ (Type::Date | Type::Timestamp | Type::TimestampTz) => Some(temporal),
        other => (other.is_integer() || other == Type::Null).then_some(Type::HugeInt),
    }
}

impl Binder<'_> {
    fn kernel_call(&self, name: &str, args: Vec<Expr>) -> Result<KernelCall> {
        let function = WINDOWS.find(name).ok_or_else(|| Error::internal(format!("no `{name}`")))?;
        self.choose(function, args.into_iter().map(Argument::positional).collect(), None)
    }

    /// `fill(value)` over a window that is ordered by `keys`. It must ignore NULLs.
    pub(super) fn fill(&self, value: Expr, keys: &[Expr]) -> Result<KernelCall> {
        let [key] = keys else {
            return Err(Error::syntax("`fill` needs exactly one ORDER BY key"));
        };
        if let Some(refusal) = self.unsettled.refusal([&value, key], None) {
            return Err(refusal);
        }
        let unfit = |ty: &Type| Error::types(format!("`fill` needs numbers or times, not {ty}"));
        let place = match key.ty.nearest().is_numeric() {
            true => key.clone(),
            false => self.call("epoch", vec![key.clone()], None).map_err(|_| unfit(&key.ty))?,
        };
        let place = place.cast(&Type::Double);
        let roomy = roomy_type(&value.ty).ok_or_else(|| unfit(&value.ty))?;
        let value = value.cast(&roomy);
        let has_a_place = self.call("isfinite", vec![place.clone()], None)?;
        let is_known = Expr::all(vec![value.clone().null_test().negated(), has_a_place]);
        let point = self.call("row", vec![value.clone(), place.clone()], None)?;
        let unknown = Expr::null(point.ty.clone());
        self.kernel_call("fill", vec![point.when(is_known, unknown), value, place])
    }

    /// A call of `function` that has an ORDER BY among its arguments.
    pub(super) fn in_own_order(
        &mut self,
        function: &'static Function<WindowKernel>,
        mut written: WrittenCall,
        ignores_nulls: bool,
    ) -> Result<KernelCall> {
        let name = format!("{}{}", function.name, own_order::SUFFIX);
        if WINDOWS.find(&name).is_none() {
            return Err(Error::syntax(format!("`{}` takes no ORDER BY", function.name)));
        }
        if ignores_nulls && function.name != "nth_value" {
            return Err(Error::unsupported(format!(
                "IGNORE NULLS in an ordered `{}`",
                function.name
            )));
        }
        let given = self.arguments(&mut written, false)?;
        let mut args = self.choose(function, given, place_of(written.name))?.args;
        let mut keys = self.exprs(written.order_by.iter().map(|key| &key.expr))?;
        if let Some(refusal) = self.unsettled.refusal(&keys, None) {
            return Err(refusal);
        }
        let orders = written.order_by.iter().map(|key| sort_order(&key.options));
        let mut orders = orders.collect::<Result<Vec<_>>>()?;
        keys.iter_mut().try_for_each(Expr::collate)?;
        let has_a_value = matches!(function.name, "lag" | "lead" | "nth_value");
        let value = has_a_value.then(|| args.remove(0));
        if let Some(value) = value.as_ref().filter(|_| ignores_nulls) {
            // The rows with no value come last, where they give the NULL of a row that is missing.
            keys.insert(0, value.clone().null_test());
            orders.insert(0, SortOrder { descending: false, nulls_first: false });
        }
        let row = self.call("row", keys.into_iter().chain(value).collect(), None)?;
        let orders = Expr::literal(own_order::encode(&orders), Type::Varchar);
        self.kernel_call(&name, [vec![row, orders], args].concat())
    }
}
