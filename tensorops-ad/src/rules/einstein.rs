//! Add, trace and contract. With general labels, one rule serves them all and is made of them.

use std::sync::Arc;

use num_complex::Complex64;
use smallvec::SmallVec;
use tensorops::storage::Input;
use tensorops::{Context, Error, Kernel};

use crate::failure::OrPanic;
use crate::graph::{Channel, Edge, History, Node, Pull, Push, Rule};
use crate::value::{Axes, Form, Source, Value};

const ONE: Complex64 = Complex64::ONE;
const ZERO: Complex64 = Complex64::ZERO;
/// The input number of the target's old value. The operands are 0 and 1.
const OLD: usize = 2;

/// A borrowed operand: a node, or a user's array.
#[derive(Clone, Copy)]
pub struct Read<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) edge: Option<&'a Edge>,
}

impl Read<'_> {
    /// A node that outlives the borrow: a user's array is copied.
    pub(crate) fn to_node(self) -> Result<Node, Error> {
        Ok(Node { value: self.source.to_value()?, edge: self.edge.cloned() })
    }
}

/// An alpha or a beta.
pub(crate) enum Scale {
    Number(Complex64),
    /// Of rank 0.
    Tracked(Node),
}

type Operand<'a> = Input<'a, Read<'a>>;

impl Node {
    #[inline]
    pub(crate) fn read(&self) -> Read<'_> {
        Read { source: Source::Value(&self.value), edge: self.edge.as_ref() }
    }

    pub(crate) fn labelled<'a>(&'a self, labels: &'a [usize], conj: bool) -> Operand<'a> {
        Input { tensor: self.read(), labels, conj }
    }

    /// Becomes `beta * self + alpha * operands`, for one or two operands, in place where it can.
    pub(crate) fn contract(
        &mut self,
        labels: &[usize],
        [alpha, beta]: [Complex64; 2],
        operands: &[Operand<'_>],
        context: &mut Context,
    ) -> Result<(), Error> {
        let edge = |side: usize| operands.get(side)?.tensor.edge;
        // An operand is read only for the other's gradient.
        let mut kept = [None, None];
        for (side, operand) in
            operands.iter().enumerate().filter(|operand| edge(1 - operand.0).is_some())
        {
            kept[side] = Some(operand.tensor.source.to_value()?);
        }
        let source = |side: usize| {
            let Input { tensor, labels, conj } = operands[side.min(operands.len() - 1)];
            Input { tensor: tensor.source, labels, conj }
        };
        self.value.prepare_to_write(beta != ZERO)?;
        self.value.contract(
            labels,
            [alpha, beta],
            &[source(0), source(1)][..operands.len()],
            context,
        )?;
        let inputs =
            [edge(0).cloned(), edge(1).cloned(), self.edge.take().filter(|_| beta != ZERO)];
        self.edge = Edge::record(&self.value, inputs, || {
            let mut all = SmallVec::new();
            for labels in [labels, operands[0].labels, operands.get(1).map_or(&[], |b| b.labels)] {
                labels.iter().for_each(|&label| all.push(label));
            }
            Einstein {
                labels: all,
                ranks: [labels.len(), operands[0].labels.len()],
                conj: [source(0).conj, source(1).conj],
                kept,
                alpha,
                beta,
                kernel: context.kernel(),
            }
        });
        Ok(())
    }

    /// [`Self::contract`] with factors that may be tracked. Such a factor is one more operand, of
    /// rank 0, so its gradient is an inner product, and is right at zero too.
    pub(crate) fn contract_scaled(
        &mut self,
        labels: &[usize],
        [alpha, beta]: [Scale; 2],
        operands: &[Operand<'_>],
        context: &mut Context,
    ) -> Result<(), Error> {
        let beta = match beta {
            Scale::Number(beta) => beta,
            Scale::Tracked(beta) => {
                *self = beta.times(self.read(), false, context)?;
                ONE
            }
        };
        let alpha = match alpha {
            Scale::Number(alpha) => return self.contract(labels, [alpha, beta], operands, context),
            Scale::Tracked(alpha) => alpha,
        };
        let factor = alpha.labelled(&[], false);
        let &[a, b] = operands else {
            return self.contract(labels, [ONE, beta], &[operands[0], factor], context);
        };
        // Alpha scales the smallest tensor whose cotangent is computed anyway.
        let len =
            |operand: &Operand<'_>| operand.tensor.source.layout().shape.iter().product::<usize>();
        let tracked = [[a, b], [b, a]].into_iter().filter(|pair| pair[0].tensor.edge.is_some());
        match tracked.min_by_key(|pair| len(&pair[0])) {
            Some([small, other]) if len(&small) < self.value.form().len => {
                let scaled = alpha.times(small.tensor, small.conj, context)?;
                self.contract(
                    labels,
                    [ONE, beta],
                    &[scaled.labelled(small.labels, false), other],
                    context,
                )
            }
            _ => {
                let mut product =
                    Self::from(Value::try_unwritten(self.value.form().packed(self.kind()))?);
                product.contract(labels, [ONE, ZERO], operands, context)?;
                let axes: &Axes = &(0..labels.len()).collect();
                self.contract(axes, [ONE, beta], &[product.labelled(axes, false), factor], context)
            }
        }
    }

    /// This node of rank 0, times a tensor.
    fn times(&self, tensor: Read<'_>, conj: bool, context: &mut Context) -> Result<Self, Error> {
        let kind = self.kind().join(tensor.source.kind());
        let form = match tensor.source {
            Source::Value(value) => value.form().packed(kind),
            array => Form::row_major(kind, array.layout().shape),
        };
        let labels: &Axes = &(0..form.rank()).collect();
        let mut product = Self::from(Value::try_unwritten(form)?);
        let operands = [Input { tensor, labels, conj }, self.labelled(&[], false)];
        product.contract(labels, [ONE, ZERO], &operands, context)?;
        Ok(product)
    }
}

struct Einstein {
    /// Those of the output, then of each operand.
    labels: SmallVec<[usize; 14]>,
    /// Of the output and the first operand.
    ranks: [usize; 2],
    conj: [bool; 2],
    kept: [Option<Value>; 2],
    alpha: Complex64,
    beta: Complex64,
    kernel: Kernel,
}

impl Einstein {
    fn labels(&self) -> (&[usize], [&[usize]; 2]) {
        let (output, operands) = self.labels.split_at(self.ranks[0]);
        (output, operands.split_at(self.ranks[1]).into())
    }

    /// An operand, if the operation has it and it was kept.
    #[inline]
    fn operand<'a>(
        &'a self,
        side: usize,
        edge: Option<&'a Edge>,
        conj: bool,
    ) -> Option<Operand<'a>> {
        let tensor = Read { source: Source::Value(self.kept[side].as_ref()?), edge };
        Some(Input { tensor, labels: self.labels().1[side], conj })
    }

    /// Adds `alpha * first * second` to a sum, which starts in `form`.
    #[inline(always)]
    fn add(
        &self,
        (sum, form): (&mut Option<Node>, &Arc<Form>),
        labels: &[usize],
        alpha: Complex64,
        (first, second): (Operand<'_>, Option<Operand<'_>>),
    ) -> Result<(), Error> {
        let (target, beta) = match sum {
            Some(sum) => (sum, ONE),
            None => (sum.insert(Value::try_unwritten(Arc::clone(form))?.into()), ZERO),
        };
        let operands = &[first, second.unwrap_or(first)][..1 + usize::from(second.is_some())];
        target.contract(
            labels,
            [alpha, beta],
            operands,
            &mut Context::pooled().with_kernel(self.kernel),
        )
    }

    /// The cotangent of one operand, if the other, `b`, is not finite. Such an entry of `b` counts only
    /// where it meets an entry of `g` that is read.
    #[cold]
    fn read_part(
        &self,
        pull: &mut Pull<'_>,
        side: usize,
        g: &Node,
        b: &Node,
    ) -> Result<Node, Error> {
        let ((output, labels), conj) = (self.labels(), self.conj[side]);
        let (form, alpha) = (pull.sum(side).1.packed(g.kind()), self.alpha);
        let product = |g: &Node, b: &Node| {
            let (mut sum, b) = (None, b.labelled(labels[1 - side], conj == self.conj[1 - side]));
            let alpha = if conj { alpha } else { alpha.conj() };
            self.add((&mut sum, &form), labels[side], alpha, (g.labelled(output, conj), Some(b)))?;
            Ok::<_, Error>(sum.expect("it was just written"))
        };
        let is_finite = b.detached().scaled(0.0).where_zero();
        let finite = product(g, &b.clone().only_where(&is_finite.value))?;
        let Some(reads) = pull.reads(0) else {
            return Ok(finite);
        };
        let is_read = reads.where_zero().where_zero().cast(g.kind());
        let meetings = product(&is_read, &is_finite.where_zero())?;
        let whole = product(g, b)?.only_where(&meetings.value);
        Ok(finite.only_where(&meetings.where_zero().value) + &whole)
    }
}

impl Rule for Einstein {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let (g, (output, labels)) = (pull.cotangent(), self.labels());
        for (side, other) in [(0, 1), (1, 0)] {
            if !pull.wants(side) {
                continue;
            }
            if (pull.sweep.channel == Channel::Reads || pull.reads(0).is_some())
                && let Some(b) = self.kept[other].as_ref().filter(|b| !b.is_finite())
            {
                let part = self.read_part(pull, side, &g, &pull.input(other, b))?;
                pull.add(side, part);
                continue;
            }
            // dA = conj(alpha) G conj(B), and the conjugate of that if A entered conjugated.
            let conj = self.conj[side];
            let alpha = if conj { self.alpha } else { self.alpha.conj() };
            let b = self.operand(other, pull.input_edge(other), conj == self.conj[other]);
            let operands = (g.labelled(output, conj), b);
            let (sum, form) = pull.sum(side);
            if form.kind == g.kind() {
                self.add((sum, form), labels[side], alpha, operands)?;
            } else {
                let mut complex = None;
                self.add((&mut complex, &form.packed(g.kind())), labels[side], alpha, operands)?;
                pull.add(side, complex.expect("it was just written"));
            }
        }
        if pull.wants(OLD) {
            pull.add(OLD, g.scaled(self.beta.conj()));
        }
        Ok(())
    }

    fn size_of_terms(&self) -> f64 {
        let size = |kept: &Option<Value>| kept.clone().map_or(0.0, |x| Node::from(x).size());
        self.alpha.norm() * size(&self.kept[0]) * size(&self.kept[1])
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        let (output, labels) = self.labels();
        let mut sum = push.tangent(OLD).map(|old| old.scaled(self.beta));
        for (side, other) in [(0, 1), (1, 0)] {
            let Some(tangent) = push.tangent(side) else {
                continue;
            };
            let b = self.operand(other, None, self.conj[other]);
            let operands = (tangent.labelled(labels[side], self.conj[side]), b);
            self.add((&mut sum, push.form), output, self.alpha, operands).or_panic();
        }
        sum
    }

    #[inline]
    fn history(&self) -> History {
        History { may_be_singular: self.kept.iter().any(Option::is_some), ..History::default() }
    }
}
