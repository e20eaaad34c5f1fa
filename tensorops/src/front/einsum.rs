//! NumPy's notation, read at run time.

use ndarray::IxDyn;

use super::Product;
use crate::context::Context;
use crate::error::Error;
use crate::notation::{self, Formula, Key};
use crate::storage::{Operands, OperandsOf, Sum};

/// Evaluates an einsum string as NumPy does, in the cheapest pairwise order.
///
/// Without `->`, the output has the labels that occur once, in code-point order. `...` covers any
/// number of axes, an axis of extent 1 broadcasts, and white space is ignored. Any other character
/// but `,`, `.`, `-` and `>` is a label.
///
/// Operands come as a slice, array or `Vec` of one type, or as a tuple to mix types.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let (m, v) = (array![[1.0, 2.0], [3.0, 4.0]], array![1.0, -1.0]);
/// assert_eq!(einsum("ij,j->i", (&m, &v))?, array![-1.0, -1.0].into_dyn());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If the string is malformed, or does not fit the operands' number, ranks or extents.
pub fn einsum<L>(spec: &str, operands: L) -> Result<Product<L>, Error>
where
    L: OperandsOf<<L as Operands>::Storage>,
{
    Context::pooled().einsum(spec, operands)
}

impl Context {
    /// [`einsum`] with this kernel and workspace.
    pub fn einsum<L>(&mut self, spec: &str, operands: L) -> Result<Product<L>, Error>
    where
        L: OperandsOf<<L as Operands>::Storage>,
    {
        let formula = Formula {
            key: Key { source: Key::EINSUM, text: spec.as_bytes() },
            build: &|shapes| notation::einsum::parse(spec, shapes),
        };
        let operands = operands.as_operands::<L::Elem>();
        Sum::<L::Storage, L::Elem>::product::<IxDyn>(formula, &operands, self)
    }
}
