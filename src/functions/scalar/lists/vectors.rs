//! Lists of numbers as vectors: products, angles and distances.

use arrow::array::{Array, ArrayRef};

use super::{Lists, Offsets};
use crate::data::Type::{self, Double, Float};
use crate::data::{Element, array_of};
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Kernel};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    let mut add = |name, aliases, doc, kernel: Kernel| {
        let function = functions.add(name, doc).aliases(aliases);
        for ty in [Double, Float] {
            function.form(vec![Type::list(ty.clone()); 2], ty, kernel);
        }
    };
    add(
        "list_dot_product",
        &["list_inner_product", "array_dot_product", "array_inner_product"],
        "The dot product of two vectors.",
        |call| measure(call, |a, b| Some(dot(a, b))),
    );
    add(
        "list_negative_dot_product",
        &[
            "list_negative_inner_product",
            "array_negative_dot_product",
            "array_negative_inner_product",
        ],
        "The negative of the dot product of two vectors.",
        |call| measure(call, |a, b| Some(-dot(a, b))),
    );
    add(
        "list_cosine_similarity",
        &["array_cosine_similarity"],
        "The cosine of the angle between two vectors.",
        |call| measure(call, cosine),
    );
    add(
        "list_cosine_distance",
        &["<=>", "array_cosine_distance"],
        "One minus the cosine similarity.",
        |call| measure(call, |a, b| Some(1.0 - cosine(a, b)?)),
    );
    add(
        "list_distance",
        &["<->", "array_distance"],
        "The Euclidean distance between two points.",
        |call| measure(call, |a, b| Some(sum_of(a, b, |a, b| (a - b) * (a - b)).sqrt())),
    );
    let function = functions.add("array_cross_product", "The cross product of two vectors of 3.");
    for ty in [Double, Float] {
        function.form(vec![Type::list(ty.clone()); 2], Type::array(ty, 3), cross_product);
    }
}

fn cross_product(call: &Call) -> Result<ArrayRef> {
    let left = Lists::of(&call.args[0]);
    let right = Lists::of(&call.args[1]);
    let is_single = call.types[0] == Type::list(Float);
    let nulls = call.nulls();
    let mut products = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            let ([ax, ay, az], [bx, by, bz]) = (vector(&left, row)?, vector(&right, row)?) else {
                return Err(Error::value("a cross product needs vectors of length 3"));
            };
            let product = [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx];
            products.extend(product.map(|part| Some(rounded(part, is_single))));
        }
        offsets.end_list(products.len())?;
    }
    Ok(offsets.finish(array_of(products), nulls))
}

fn rounded(value: f64, is_single: bool) -> f64 {
    if is_single { f64::from(value as f32) } else { value }
}

fn sum_of(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (&a, &b)| sum + term(a, b))
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum_of(a, b, |a, b| a * b)
}

fn cosine(a: &[f64], b: &[f64]) -> Option<f64> {
    (!a.is_empty()).then(|| (dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()).clamp(-1.0, 1.0))
}

fn measure(call: &Call, compute: impl Fn(&[f64], &[f64]) -> Option<f64>) -> Result<ArrayRef> {
    let left = Lists::of(&call.args[0]);
    let right = Lists::of(&call.args[1]);
    let is_single = *call.returns == Float;
    call.map_rows(|row| {
        let a = vector(&left, row)?;
        let b = vector(&right, row)?;
        if a.len() != b.len() {
            let a = a.len();
            let b = b.len();
            return Err(Error::value(format!("the vectors differ in length: {a} and {b}")));
        }
        Ok(compute(a, b).map(|value| rounded(value, is_single)))
    })
}

fn vector<'a>(lists: &'a Lists, row: usize) -> Result<&'a [f64]> {
    let span = lists.span(row);
    if lists.elements.nulls().is_some_and(|nulls| span.clone().any(|at| nulls.is_null(at))) {
        return Err(Error::value("a vector cannot hold NULL"));
    }
    Ok(&f64::reader(&lists.elements)[span])
}
