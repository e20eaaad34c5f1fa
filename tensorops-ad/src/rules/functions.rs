//! Holomorphic functions of each element.

use num_complex::Complex64;
use tensorops::Scalar;
use tensorops::num_traits::One;

use super::pointwise::{Partials, Point, Pointwise};
use crate::graph::Node;
use crate::value::{Float, Kind, Value, dispatch};

#[derive(Clone, Copy)]
pub(crate) enum Function {
    Neg,
    Sqrt,
    Exp,
    Ln,
    Powi(i32),
    Powf(f64),
    Sin,
    Cos,
    Sinh,
    Cosh,
    Tanh,
}

/// Past this real part tanh is 1 to the last bit, and the complex formula goes on to overflow.
const TANH_IS_ONE: f64 = 20.0;

fn compute(function: Function, x: Value) -> Value {
    dispatch!(x.kind(), F => match function {
        Function::Neg => x.map(|x: F| -x),
        Function::Sqrt => x.map(F::sqrt),
        Function::Exp => x.map(F::exp),
        Function::Ln => x.map(F::ln),
        Function::Powi(1) => x,
        Function::Powi(2) => x.map(|x: F| x * x),
        // A complex number's own reciprocal squares it on the way, which may leave the range.
        Function::Powi(n) if n < 0 && x.kind().is_complex() => {
            x.map(|x: F| F::one().quotient(x)).map(|x: F| x.powi(-(n + 1)) * x)
        }
        Function::Powi(n) => x.map(|x: F| x.powi(n)),
        Function::Powf(p) => x.map(|x: F| x.powf(p as _)),
        Function::Sin => x.map(F::sin),
        Function::Cos => x.map(F::cos),
        Function::Sinh => x.map(F::sinh),
        Function::Cosh => x.map(F::cosh),
        Function::Tanh => x.map(|x: F| match x.widen().re {
            re if re.abs() > TANH_IS_ONE => F::narrow(re.signum().into()),
            _ => x.tanh(),
        }),
    })
}

impl Node {
    pub(crate) fn map(self, function: Function) -> Self {
        let half = match function {
            Function::Powi(n) if n > 0 && n % 2 == 0 => n / 2,
            Function::Powf(p) if p > 0.0 && p % 2.0 == 0.0 => (p / 2.0) as i32,
            _ => return self.mapped(function),
        };
        match self.smooth_square() {
            Some(square) => self.mapped(function).or_smoothly(square.mapped(Function::Powi(half))),
            None => self.mapped(function),
        }
    }

    fn mapped(self, function: Function) -> Self {
        let reads_result = matches!(function, Function::Sqrt | Function::Exp | Function::Tanh);
        let reads_input = !reads_result && !matches!(function, Function::Neg);
        let input = (reads_input && self.is_tracked()).then(|| self.value.clone());
        Self::record(compute(function, self.value), [self.edge], |result| {
            Pointwise(Derivative {
                function,
                kept: input.or_else(|| reads_result.then(|| result.clone())),
            })
        })
    }
}

struct Derivative {
    function: Function,
    /// The input or the result, whichever the derivative reads.
    kept: Option<Value>,
}

impl Partials for Derivative {
    const INPUTS: usize = 1;

    fn is_linear(&self) -> bool {
        self.kept.is_none()
    }

    fn is_near_pole(&self) -> bool {
        let (Function::Sqrt | Function::Powf(_) | Function::Powi(..0), Some(kept)) =
            (self.function, &self.kept)
        else {
            return false;
        };
        // Below this, the third power of the reciprocal overflows.
        let tiny = if kept.kind().real() == Kind::F32 { 1e-12 } else { 1e-102 };
        dispatch!(kept.kind(), F => kept.any(|x: F| F::float_size(x) < tiny))
    }

    fn times(&self, _: usize, factor: Node, point: Point<'_>) -> Node {
        let Some(kept) = &self.kept else {
            return -factor;
        };
        let (x, y) = (|| point.input(0, kept), || point.output(kept));
        let derivative = match self.function {
            Function::Neg => unreachable!("it keeps nothing"),
            Function::Sqrt => return (factor / &y()).scaled(0.5),
            Function::Ln => return factor / &x(),
            Function::Exp => return factor * &y(),
            // The general formula would be 0 / 0 at 0.
            Function::Powi(0) | Function::Powf(0.0) => {
                Value::uniform(kept.kind(), &[], Complex64::ZERO).into()
            }
            Function::Powi(i32::MIN) => (x().map(self.function) / &x()).scaled(f64::from(i32::MIN)),
            Function::Powi(n) => x().map(Function::Powi(n - 1)).scaled(f64::from(n)),
            Function::Powf(p) => x().map(Function::Powf(p - 1.0)).scaled(p),
            Function::Sin => x().map(Function::Cos),
            Function::Cos => -x().map(Function::Sin),
            Function::Sinh => x().map(Function::Cosh),
            Function::Cosh => x().map(Function::Sinh),
            Function::Tanh => -y().map(Function::Powi(2)) + &factor.number(1.0),
        };
        derivative * &factor
    }
}
