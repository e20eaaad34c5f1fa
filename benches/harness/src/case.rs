//! A row of a case table.

use std::collections::HashMap;

/// One contraction to time. `benches/README.md` describes the columns.
#[derive(Clone, Debug)]
pub struct Case {
    /// The name, which rows of different types may share.
    pub name: String,
    /// `f32`, `f64`, `c32` or `c64`.
    pub dtype: String,
    /// The contraction in NumPy's notation.
    pub einsum: String,
    /// The labels of each operand.
    pub inputs: Vec<String>,
    /// The labels of the result.
    pub output: String,
    /// The pairwise order for peers. Result k has number `inputs.len() + k`.
    pub order: Vec<[usize; 2]>,
    /// Floating-point operations in that order.
    pub flop: u64,
    extents: HashMap<char, usize>,
}

impl Case {
    /// The cases in the text of a table.
    ///
    /// # Panics
    /// If a row is malformed.
    pub fn table(text: &str) -> impl Iterator<Item = Self> {
        text.lines().skip(1).map(Self::from_row)
    }

    /// The case in one row.
    ///
    /// # Panics
    /// If the row is malformed.
    pub fn from_row(row: &str) -> Self {
        Self::parse(row).unwrap_or_else(|| panic!("not a row of a case table: {row:?}"))
    }

    fn parse(row: &str) -> Option<Self> {
        let columns: Vec<&str> = row.split('\t').collect();
        let [name, dtype, einsum, extents, order, flop] = columns.try_into().ok()?;
        let (inputs, output) = einsum.split_once("->")?;
        let extents = extents.split(',').map(|entry| {
            let (label, extent) = entry.split_once('=')?;
            Some((label.parse().ok()?, extent.parse().ok()?))
        });
        let order = order.split(',').filter_map(|pair| pair.split_once('*'));
        let order = order.map(|(left, right)| Some([left.parse().ok()?, right.parse().ok()?]));
        Some(Self {
            name: name.into(),
            dtype: dtype.into(),
            einsum: einsum.into(),
            inputs: inputs.split(',').map(String::from).collect(),
            output: output.into(),
            order: order.collect::<Option<_>>()?,
            flop: flop.parse().ok()?,
            extents: extents.collect::<Option<_>>()?,
        })
    }

    /// The shape of a tensor with these labels.
    pub fn shape(&self, labels: &str) -> Vec<usize> {
        labels.chars().map(|label| self.extents[&label]).collect()
    }
}
