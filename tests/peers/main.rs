//! Answers the cases of compare.py: one JSON object a line, in and out.

use serde_json::{Value, json};
use tensorops::ndarray::{ArrayD, ArrayViewD, Axis, Ix0, IxDyn};
use tensorops_ad::prelude::*;

fn numbers<T>(list: &Value, convert: impl Fn(f64) -> T) -> Vec<T> {
    let items = list.as_array().unwrap().iter();
    items.map(|x| convert(x.as_f64().unwrap())).collect()
}

/// The array, in one of three layouts.
fn decode<T>(array: &Value, element: impl Fn(Complex64) -> T) -> ArrayD<T>
where
    T: Clone,
{
    let parts = numbers(&array["parts"], |x| x);
    let elements = parts.chunks(2).map(|z| element(Complex64::new(z[0], z[1])));
    let shape = numbers(&array["shape"], |x| x as usize);
    let mut standard = ArrayD::from_shape_vec(shape, elements.collect()).unwrap();
    match array["layout"].as_str().unwrap() {
        "transposed" => standard.t().as_standard_layout().into_owned().reversed_axes(),
        "reversed" if standard.ndim() > 0 => {
            standard.invert_axis(Axis(0));
            let mut reversed = standard.as_standard_layout().into_owned();
            reversed.invert_axis(Axis(0));
            reversed
        }
        _ => standard,
    }
}

fn encode<T: Copy>(array: ArrayViewD<'_, T>, complex: impl Fn(T) -> Complex64) -> Value {
    let parts = array.iter().map(|&x| complex(x)).flat_map(|z| [z.re, z.im]);
    json!({"shape": array.shape(), "parts": Vec::from_iter(parts)})
}

fn operands(case: &Value) -> impl Iterator<Item = &Value> {
    case["operands"].as_array().unwrap().iter()
}

fn value<T: Scalar>(
    case: &Value,
    element: fn(Complex64) -> T,
    complex: fn(T) -> Complex64,
) -> Result<Vec<Value>, Error> {
    let arrays = Vec::from_iter(operands(case).map(|array| decode(array, element)));
    let result = einsum(case["spec"].as_str().unwrap(), arrays)?;
    Ok(vec![encode(result.view(), complex)])
}

/// The loss, its gradients, and the gradients of their squared norm.
fn gradients<T>(case: &Value, element: fn(Complex64) -> T) -> Result<Vec<Value>, Error>
where
    T: Scalar<Real = f64> + Into<Complex64>,
{
    let leaves = Vec::from_iter(operands(case).map(|array| Var::new(decode(array, element))));
    let factor = |factor: &Value| {
        let leaf = &leaves[factor["leaf"].as_u64().unwrap() as usize];
        match factor["function"].as_str().unwrap() {
            "conj" => leaf.conj(),
            "sin" => leaf.sin(),
            "exp" => leaf.exp(),
            "tanh" => leaf.tanh(),
            "re" => leaf.re().cast::<T>(),
            "abs" => leaf.abs().cast::<T>(),
            _ => leaf.clone(),
        }
    };
    let factors = Vec::from_iter(case["factors"].as_array().unwrap().iter().map(factor));
    let result = einsum(case["spec"].as_str().unwrap(), factors)?;
    let squares = |x: &Var<T, IxDyn>| -> Var<f64, Ix0> { (x * &x.conj()).sum().re() };
    let loss = squares(&(result - Var::constant(decode(&case["goal"], element))));
    let first = loss.try_grad(&leaves)?;
    let norm = first.iter().fold(Var::scalar(0.0), |sum, gradient| sum + squares(gradient));
    let [plain, second] = [loss.try_backward()?, norm.try_backward()?];
    let mut answers = vec![encode(loss.value().into_dyn(), Complex64::from)];
    for pass in [plain, second] {
        answers.extend(leaves.iter().map(|leaf| encode(pass.wrt(leaf), T::into)));
    }
    Ok(answers)
}

fn main() {
    for line in std::io::stdin().lines() {
        let case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let answer = match (case.get("goal").is_some(), case["type"].as_str().unwrap()) {
            (true, "float64") => gradients(&case, |z| z.re),
            (true, _) => gradients(&case, |z| z),
            (_, "int64") => value(&case, |z| z.re as i64, |x| (x as f64).into()),
            (_, "float32") => value(&case, |z| z.re as f32, |x| f64::from(x).into()),
            (_, "float64") => value(&case, |z| z.re, Complex64::from),
            (_, "complex64") => value(
                &case,
                |z| Complex32::new(z.re as f32, z.im as f32),
                |z| Complex64::new(z.re.into(), z.im.into()),
            ),
            _ => value(&case, |z| z, |z| z),
        };
        println!("{}", answer.map_or_else(|error| json!(error.to_string()), Value::from));
    }
}
