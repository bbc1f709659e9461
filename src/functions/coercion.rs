//! The one table of implicit conversions: which are allowed, what they cost, and the type in which
//! two values meet.

use arrow::datatypes::DECIMAL256_MAX_PRECISION;

use crate::data::{Field, Foreign, MAX_PRECISION, Physical, Type, Vector, same_name};

/// What is known of an operand when the query is planned.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub ty: Type,
    /// Its value, if that is the same for every row.
    pub constant: Option<Vector>,
    /// Written as a bare number or string, so it adapts to the type beside it: `'2024-01-01'` is a
    /// date next to a date, and `1` is a TINYINT next to one.
    pub is_literal: bool,
    /// The name in `f(name := value)` or `{name: value}`, else that of the column, else empty.
    pub name: String,
}

impl Operand {
    pub fn of_type(ty: Type) -> Self {
        Self { ty, constant: None, is_literal: false, name: String::new() }
    }

    /// The operand with its foreign type replaced by the nearest native one, for a function that
    /// has no form for the foreign type.
    pub fn nearest(&self) -> Self {
        match self.ty {
            Type::Foreign(_) => {
                Self { name: self.name.clone(), ..Self::of_type(self.ty.nearest()) }
            }
            _ => self.clone(),
        }
    }

    /// The operand with lists for the arrays inside it, and text for its enums.
    pub fn unrefined(&self) -> Self {
        match self.ty.unrefined() {
            ty if ty == self.ty => self.clone(),
            ty => Self { name: self.name.clone(), ..Self::of_type(ty) },
        }
    }

    pub fn is_text_literal(&self) -> bool {
        self.is_literal && self.ty == Type::Varchar
    }

    /// The value of a constant integer of up to 64 bits.
    pub fn constant_integer(&self) -> Option<i64> {
        let fits = self.ty.is_integer() && self.ty.physical() == Physical::I64;
        self.constant.as_ref().filter(|_| fits)?.get(0)
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.constant.as_ref().filter(|_| self.ty == Type::Varchar)?.get(0)
    }

    fn is_integer_literal_within(&self, target: &Type) -> bool {
        let Some(value) = self.constant_integer() else { return false };
        let Some((min, max)) = target.integer_range() else { return false };
        self.is_literal && (min..=max).contains(&value.into())
    }

    /// The cost of converting this operand to `target` implicitly, if that is allowed. Overloads
    /// are chosen by the least total.
    pub fn cost_as(&self, target: &Type) -> Option<u32> {
        if self.ty == *target {
            Some(0)
        } else if self.is_text_literal() {
            Some(2 * preference(target))
        } else if self.is_integer_literal_within(target) {
            Some(preference(target) / 2)
        } else {
            converts(&self.ty, target).then(|| preference(target))
        }
    }
}

/// Lower for the types that a value would rather become.
fn preference(target: &Type) -> u32 {
    100 + 2 * match target {
        Type::BigInt => 0,
        Type::Integer => 1,
        Type::HugeInt => 2,
        Type::Double => 3,
        Type::Decimal { .. } => 4,
        Type::Varchar => 5,
        Type::Timestamp => 6,
        Type::TimestampTz => 7,
        Type::List(element) => return preference(element) + 20,
        _ => 8,
    }
}

/// Whether a value of type `from` is converted to `to` implicitly.
pub(crate) fn converts(from: &Type, to: &Type) -> bool {
    if let Some((from_min, from_max)) = from.integer_range()
        && let Some((to_min, to_max)) = to.integer_range()
    {
        return to_min <= from_min && from_max <= to_max;
    }
    match (from, to) {
        _ if from == to => true,
        (Type::Null, _) => true,
        (Type::Json | Type::Foreign(Foreign::Enum(_) | Foreign::Collated(_)), Type::Varchar) => {
            true
        }
        (_, Type::Foreign(Foreign::Union(members))) => match from.union_members() {
            Some(own) => fields_convert(own, members),
            None => member_for(from, members).is_some(),
        },
        (Type::Double, _) | (Type::Float, Type::Decimal { .. }) => false,
        (_, Type::Float | Type::Double | Type::Decimal { .. }) => from.is_numeric(),
        (Type::Date, Type::Timestamp) | (Type::Date | Type::Timestamp, Type::TimestampTz) => true,
        (Type::List(from), Type::List(to)) => converts(from, to),
        (Type::Map(key, value), Type::Map(to_key, to_value)) => {
            converts(key, to_key) && converts(value, to_value)
        }
        (Type::Struct(from), Type::Struct(to)) => fields_convert(from, to),
        _ => false,
    }
}

/// The position of the one of a union's `members` that holds a `ty` best, unless two tie.
pub(crate) fn member_for(ty: &Type, members: &[Field]) -> Option<usize> {
    let operand = Operand::of_type(ty.clone());
    let costs = Vec::from_iter(members.iter().map(|member| operand.cost_as(&member.ty)));
    let least = costs.iter().flatten().min()?;
    let mut cheapest = (0..members.len()).filter(|&place| costs[place] == Some(*least));
    cheapest.next().filter(|_| cheapest.next().is_none())
}

/// Whether each field of `from` has a counterpart in `to` that it converts to.
fn fields_convert(from: &[Field], to: &[Field]) -> bool {
    let by_position = is_unnamed(from) || is_unnamed(to);
    from.iter().enumerate().all(|(index, field)| {
        let target = counterpart(to, index, field, by_position);
        let widths_agree = !by_position || from.len() == to.len();
        widths_agree && target.is_some_and(|target| converts(&field.ty, &target.ty))
    })
}

/// The field of `others` that goes with `field`, which is at `index` in its own struct.
fn counterpart<'a>(
    others: &'a [Field],
    index: usize,
    field: &Field,
    by_position: bool,
) -> Option<&'a Field> {
    if by_position {
        others.get(index)
    } else {
        others.iter().find(|other| same_name(&other.name, &field.name))
    }
}

/// Whether these are the fields of a row value such as `(1, 'a')`.
pub(crate) fn is_unnamed(fields: &[Field]) -> bool {
    fields.iter().all(|field| field.name.is_empty())
}

/// The narrowest type that holds the values of both, if there is one.
pub(crate) fn common_type(a: &Type, b: &Type) -> Option<Type> {
    common_type_or(a, b, &|_, _| None)
}

/// As [`common_type`], but `otherwise` decides where no implicit conversion does, at any depth.
pub(crate) fn common_type_or(
    a: &Type,
    b: &Type,
    otherwise: &dyn Fn(&Type, &Type) -> Option<Type>,
) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Type::List(a), Type::List(b)) => common_type_or(a, b, otherwise).map(Type::list),
        (Type::Map(a_key, a_value), Type::Map(b_key, b_value)) => Some(Type::map(
            common_type_or(a_key, b_key, otherwise)?,
            common_type_or(a_value, b_value, otherwise)?,
        )),
        (Type::Struct(a), Type::Struct(b)) => common_fields(a, b, otherwise),
        (Type::Decimal { .. }, other) | (other, Type::Decimal { .. })
            if other.as_decimal().is_some() =>
        {
            let (a_digits, a_scale) = a.as_decimal()?;
            let (b_digits, b_scale) = b.as_decimal()?;
            let whole = (a_digits - a_scale).max(b_digits - b_scale);
            let mut scale = a_scale.max(b_scale);
            if !other.is_integer() {
                scale = scale.min(MAX_PRECISION - whole);
            }
            Some(Type::decimal((whole + scale).min(MAX_PRECISION), scale))
        }
        (Type::Boolean, other) | (other, Type::Boolean) if other.is_integer() => {
            Some(other.clone())
        }
        (Type::Null, other) | (other, Type::Null) => Some(other.clone()),
        _ if a.is_a_refinement() || b.is_a_refinement() => common_refinement(a, b, otherwise),
        _ if let Some(common) = common_foreign(a, b) => Some(common),
        _ if converts(a, b) => Some(b.clone()),
        _ if converts(b, a) => Some(a.clone()),
        _ if a.is_integer() && b.is_integer() => {
            [Type::SmallInt, Type::Integer, Type::BigInt, Type::HugeInt]
                .into_iter()
                .find(|wider| converts(a, wider) && converts(b, wider))
        }
        _ => otherwise(a, b),
    }
}

/// Where either type is a refinement, one that holds both, or else the type that they refine.
fn common_refinement(
    a: &Type,
    b: &Type,
    otherwise: &dyn Fn(&Type, &Type) -> Option<Type>,
) -> Option<Type> {
    use Foreign::{Array, Collated, TimestampMs, TimestampS};
    let unrefined = |ty: &Type| if ty.is_a_refinement() { ty.nearest() } else { ty.clone() };
    let common = common_type_or(&unrefined(a), &unrefined(b), otherwise)?;
    let is_coarse = |ty: &Type| matches!(ty, Type::Date | Type::Foreign(TimestampS | TimestampMs));
    Some(match (a.as_foreign(), b.as_foreign()) {
        (Some(Collated(_)), Some(Collated(_))) => return None,
        (Some(own @ Collated(_)), _) | (_, Some(own @ Collated(_))) if common == Type::Varchar => {
            Type::Foreign(own.clone())
        }
        (Some(Array { length, .. }), Some(Array { length: other, .. })) if length == other => {
            Type::array(common.element()?.clone(), *length)
        }
        (Some(TimestampMs), _) | (_, Some(TimestampMs)) if is_coarse(a) && is_coarse(b) => {
            Type::Foreign(TimestampMs)
        }
        _ if is_coarse(a) && is_coarse(b) => Type::Foreign(TimestampS),
        _ => common,
    })
}

/// Where either type is foreign, the one in which both stay exact, if there is one.
fn common_foreign(a: &Type, b: &Type) -> Option<Type> {
    let foreign = a.as_foreign().or(b.as_foreign())?;
    let has_native_form = |ty: &Type| ty.nearest().as_foreign().is_none();
    let scale = |ty: &Type| match ty {
        Type::Foreign(Foreign::WideDecimal { scale, .. }) => Some(*scale),
        exact => exact.as_decimal().map(|(_, scale)| scale as i8),
    };
    let calendar = Type::Foreign(Foreign::CalendarIntervalNs);
    match foreign {
        _ if *a == calendar || *b == calendar => (a.nearest() == b.nearest()).then_some(calendar),
        Foreign::WideDecimal { .. } if a.is_float() || b.is_float() => Some(Type::Double),
        Foreign::WideDecimal { .. } => Some(Type::Foreign(Foreign::WideDecimal {
            precision: DECIMAL256_MAX_PRECISION,
            scale: scale(a)?.max(scale(b)?),
        })),
        _ if foreign.counts_nanos() && has_native_form(a) && has_native_form(b) => {
            Foreign::in_nanos(&common_type(&a.nearest(), &b.nearest())?).map(Type::Foreign)
        }
        _ => None,
    }
}

/// `common`, with every decimal place that `other` has. Where 38 digits cannot hold both, a common
/// type gives up decimals; this one rather fails on a value that is too large, and rounds none.
pub(crate) fn without_rounding(common: Type, other: &Type) -> Type {
    match (common, other) {
        (Type::Decimal { scale, .. }, Type::Decimal { scale: more, .. }) if scale < *more => {
            Type::decimal(MAX_PRECISION, *more)
        }
        (Type::List(common), Type::List(other)) => {
            Type::list(without_rounding((*common).clone(), other))
        }
        (Type::Struct(common), Type::Struct(others)) => {
            let exact = |(index, field): (usize, &Field)| {
                let other = counterpart(others, index, field, is_unnamed(others)).unwrap_or(field);
                Field::new(&*field.name, without_rounding(field.ty.clone(), &other.ty))
            };
            Type::Struct(common.iter().enumerate().map(exact).collect())
        }
        (common, _) => common,
    }
}

/// `ty`, in which each part that has the type of NULL takes the type that `other` has there.
pub(crate) fn with_nulls_typed(ty: &Type, other: &Type) -> Type {
    match (ty, other) {
        (Type::Null, _) => other.clone(),
        (Type::List(element), Type::List(other)) => Type::list(with_nulls_typed(element, other)),
        (Type::Map(key, value), Type::Map(other_key, other_value)) => {
            Type::map(with_nulls_typed(key, other_key), with_nulls_typed(value, other_value))
        }
        (Type::Struct(fields), Type::Struct(others)) => {
            let by_position = is_unnamed(fields) || is_unnamed(others);
            let typed = |(index, field): (usize, &Field)| {
                let other = counterpart(others, index, field, by_position).unwrap_or(field);
                Field::new(&field.name, with_nulls_typed(&field.ty, &other.ty))
            };
            Type::Struct(fields.iter().enumerate().map(typed).collect())
        }
        // Text is parsed as the nested type, so its parts are text too.
        (_, Type::Varchar | Type::Json) => ty.null_as(other),
        _ => ty.clone(),
    }
}

/// Named fields meet by name, and all are kept. The fields of a row value meet by position.
fn common_fields(
    a: &[Field],
    b: &[Field],
    otherwise: &dyn Fn(&Type, &Type) -> Option<Type>,
) -> Option<Type> {
    let by_position = is_unnamed(a) || is_unnamed(b);
    if by_position && a.len() != b.len() {
        return None;
    }
    let (first, second) = if is_unnamed(a) { (b, a) } else { (a, b) };
    let mut fields = first.to_vec();
    for (index, other) in second.iter().enumerate() {
        let position = if by_position {
            Some(index)
        } else {
            fields.iter().position(|field| same_name(&field.name, &other.name))
        };
        match position {
            Some(at) => fields[at].ty = common_type_or(&fields[at].ty, &other.ty, otherwise)?,
            None => fields.push(other.clone()),
        }
    }
    Some(Type::Struct(fields.into()))
}

/// The type in which all `operands` meet, as in CASE, `coalesce` or a list. Literals follow the
/// other operands. The error holds two types that do not meet.
pub(crate) fn common_operand_type(operands: &[Operand]) -> Result<Type, (Type, Type)> {
    common_operand_type_or(operands, &|_, _| None)
}

/// As [`common_operand_type`], with a fallback as in [`common_type_or`].
pub(crate) fn common_operand_type_or(
    operands: &[Operand],
    otherwise: &dyn Fn(&Type, &Type) -> Option<Type>,
) -> Result<Type, (Type, Type)> {
    let typed = operands.iter().filter(|operand| !operand.is_literal);
    let numbers =
        operands.iter().filter(|operand| operand.is_literal && !operand.is_text_literal());
    let mut common = Type::Null;
    for operand in typed.chain(numbers) {
        if !operand.is_integer_literal_within(&common) {
            common = common_type_or(&common, &operand.ty, otherwise)
                .ok_or_else(|| (common.clone(), operand.ty.clone()))?;
        }
    }
    let has_text = operands.iter().any(Operand::is_text_literal);
    Ok(match has_text {
        // The text need not be one of the labels.
        true if common.labels().is_some() => Type::Varchar,
        true => common.null_as(&Type::Varchar),
        false => common,
    })
}
