//! Networks in NCON's integer labels.

use ndarray::IxDyn;
use smallvec::SmallVec;

use super::Product;
use crate::context::Context;
use crate::error::Error;
use crate::notation::ncon::{Options, parse};
use crate::notation::{Formula, IntoLabels, Key, key_words};
use crate::storage::{Operands, OperandsOf, Sum};

/// Contracts a network: positive labels are summed from the least up, and the result has the axes
/// -1, -2, and so on. [`Ncon`] has the options.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(ncon(&[&a, &a], &[vec![-1, 1], vec![1, -2]])?, a.dot(&a).into_dyn());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// Unless each positive label occurs twice, each negative one once, and ranks and extents fit.
pub fn ncon<L>(operands: L, labels: &[impl IntoLabels]) -> Result<Product<L>, Error>
where
    L: OperandsOf<<L as Operands>::Storage>,
{
    Ncon::new(labels).run(operands)
}

/// [`ncon`] with options.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[Complex64::i(), Complex64::ONE]];
/// let gram = Ncon::new(&[[1, -1], [1, -2]]).conj(&[true, false]).output([-2, -1]).run(&[&a, &a])?;
/// assert_eq!(gram[[0, 1]], Complex64::i());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Ncon {
    /// Each operand's labels, after their count.
    lists: SmallVec<[i64; 64]>,
    options: Options,
}

impl Ncon {
    /// A network with these labels for each operand.
    pub fn new(labels: &[impl IntoLabels]) -> Self {
        let mut lists = SmallVec::new();
        labels.iter().for_each(|list| key_words(&mut lists, &list.to_labels()));
        Self { lists, options: Options::default() }
    }

    /// Conjugates the operands whose flag is set.
    pub fn conj(mut self, flags: &[bool]) -> Self {
        self.options.conj = Some(flags.to_vec());
        self
    }

    /// Sums the positive labels in this order.
    pub fn order(mut self, labels: impl IntoLabels) -> Self {
        self.options.order = Some(labels.to_labels());
        self
    }

    /// Gives the result the negative labels in this order.
    pub fn output(mut self, labels: impl IntoLabels) -> Self {
        self.options.output = Some(labels.to_labels());
        self
    }

    /// Contracts the operands.
    ///
    /// # Errors
    /// As [`ncon`], or if an option does not fit the labels.
    pub fn run<L>(&self, operands: L) -> Result<Product<L>, Error>
    where
        L: OperandsOf<<L as Operands>::Storage>,
    {
        self.run_with(operands, &mut Context::pooled())
    }

    /// [`run`](Self::run) with a context's kernel and workspace.
    pub fn run_with<L>(&self, operands: L, context: &mut Context) -> Result<Product<L>, Error>
    where
        L: OperandsOf<<L as Operands>::Storage>,
    {
        let options = self.key_with_options();
        let text = bytemuck::cast_slice(options.as_deref().unwrap_or(&self.lists));
        let formula = Formula {
            key: Key { source: Key::NCON, text },
            build: &|_| parse(self.lists(), &self.options),
        };
        let operands = operands.as_operands::<L::Elem>();
        Sum::<L::Storage, L::Elem>::product::<IxDyn>(formula, &operands, context)
    }

    fn lists(&self) -> impl Iterator<Item = &[i64]> {
        let mut rest = &self.lists[..];
        std::iter::from_fn(move || {
            let count = *rest.split_off_first()?;
            rest.split_off(..count as usize)
        })
    }

    /// The cache key, if any option is set. Each follows the labels behind a negative count.
    fn key_with_options(&self) -> Option<Vec<i64>> {
        let Options { conj, order, output } = &self.options;
        let conj = conj.as_ref().map(|flags| flags.iter().map(|&flag| flag.into()).collect());
        let mut key: Option<Vec<i64>> = None;
        for (option, list) in [(-1, &conj), (-2, order), (-3, output)] {
            if let Some(list) = list {
                let key = key.get_or_insert_with(|| self.lists.to_vec());
                key.extend([option, list.len() as i64].iter().chain(list));
            }
        }
        key
    }
}
