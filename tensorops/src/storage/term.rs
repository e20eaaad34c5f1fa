//! Adds one product of a sum to a target, by the primitives of any storage.

use smallvec::SmallVec;

use super::powers::{self, Powers};
use super::{Coefficient, Input, Layout, Lifetime, Output, Scaling, Storage, Weight};
use crate::context::Context;
use crate::error::Error;
use crate::notation::Axes;
use crate::plan::{self, Schedule, Source, Step};
use crate::scalar::Scalar;

pub(super) fn constant<K: Storage, T: Scalar>(value: T) -> K::Coefficient<T> {
    Coefficient::constant(value)
}

/// An alpha and a beta.
type Factors<K, T> = [<K as Storage>::Coefficient<T>; 2];

/// The factors that overwrite a target with `alpha` times a value.
fn overwriting<K: Storage, T: Scalar>(alpha: T) -> Factors<K, T> {
    [constant::<K, T>(alpha), constant::<K, T>(T::zero())]
}

fn axes(layout: Layout<'_>) -> Axes {
    (0..layout.shape.len()).collect()
}

/// Sets `target` to `beta * target + alpha * temporary`, which has its shape.
pub(super) fn add_whole<K: Storage, T: Scalar>(
    target: &mut K::Mut<'_, T>,
    [alpha, beta]: Factors<K, T>,
    temporary: K::Owned<T>,
    context: &mut Context,
) -> Result<(), Error> {
    let labels = &axes(K::target_layout(target));
    let output = Output { tensor: target, labels, alpha, beta };
    K::add(output, Input { tensor: K::read(&temporary), labels, conj: false }, context)?;
    K::free(temporary);
    Ok(())
}

/// A temporary of `factor * tensor`.
pub(crate) fn scaled<K: Storage, T: Scalar>(
    tensor: K::Ref<'_, T>,
    factor: T,
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    let (labels, [alpha, beta]) = (&axes(K::layout(&tensor)), overwriting::<K, T>(factor));
    let mut copy = K::alloc(K::layout(&tensor).shape, Lifetime::Temporary)?;
    let input = Input { tensor, labels, conj: false };
    K::add(Output { tensor: &mut K::write(&mut copy), labels, alpha, beta }, input, context)?;
    Ok(copy)
}

/// Multiplies a temporary by each factor among `scalars`, and then divides it by each divisor.
pub(crate) fn scaled_in_turns<K: Storage, T: Scalar>(
    mut value: K::Owned<T>,
    scalars: &[Scaling<K::Coefficient<T>>],
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    for factor in scalars.iter().filter(|scalar| !scalar.divides) {
        let mut next = K::alloc(K::layout(&K::read(&value)).shape, Lifetime::Temporary)?;
        let factors = [factor.number.clone(), constant::<K, T>(T::zero())];
        add_whole::<K, T>(&mut K::write(&mut next), factors, value, context)?;
        value = next;
    }
    for divisor in scalars.iter().filter(|scalar| scalar.divides) {
        K::divide(&mut value, &divisor.number)?;
    }
    Ok(value)
}

/// A temporary of `2^exponent * tensor`, for an exponent of any size.
fn shifted<K: Storage, T: Scalar>(
    tensor: K::Ref<'_, T>,
    exponent: i32,
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    let mut factors = powers::factors(exponent);
    let mut result = scaled::<K, T>(tensor, factors.next().unwrap_or(T::one()), context)?;
    for factor in factors {
        let next = scaled::<K, T>(K::read(&result), factor, context)?;
        K::free(std::mem::replace(&mut result, next));
    }
    Ok(result)
}

/// Tensors that wait for the one step that reads them.
type Waiting<K, T> = [Option<<K as Storage>::Owned<T>>];

/// One product of a sum. Each `add` method sets a target to `beta * target + term`.
pub(super) struct Term<'a, 'r, K: Storage, T: Scalar> {
    pub schedule: &'a Schedule,
    pub steps: &'a [Step],
    /// Those of the whole sum.
    pub operands: &'a [K::Ref<'r, T>],
}

impl<K: Storage, T: Scalar> Term<'_, '_, K, T> {
    /// The positions of its own operands, in written order.
    fn positions(&self) -> Axes {
        let position = |read: &plan::Read| match read.source {
            Source::Operand(position) => Some(position),
            Source::Step(_) => None,
        };
        let reads = self.steps.iter().flat_map(|step| &step.inputs);
        let mut positions: Axes = reads.filter_map(position).collect();
        positions.sort_unstable();
        positions
    }

    /// An entry of `substitutes` stands in for the operand at its position.
    pub fn add(
        &self,
        target: &mut K::Mut<'_, T>,
        [alpha, beta]: Factors<K, T>,
        substitutes: &mut Waiting<K, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let (last, earlier) = self.steps.split_last().expect("a term has a step");
        let mut results = SmallVec::<[_; 4]>::new();
        for step in earlier {
            let mut result = K::alloc(&self.schedule.shape_of(&step.labels), Lifetime::Temporary)?;
            {
                let (labels, [alpha, beta]) = (&step.labels, overwriting::<K, T>(T::one()));
                let output = Output { tensor: &mut K::write(&mut result), labels, alpha, beta };
                run_step::<K, T>(
                    step,
                    output,
                    [&mut results, substitutes],
                    self.operands,
                    context,
                )?;
            }
            results.push(Some(result));
        }
        let output = Output { tensor: target, labels: &last.labels, alpha, beta };
        run_step::<K, T>(last, output, [&mut results, substitutes], self.operands, context)
    }

    /// `alpha` times the term, as a temporary.
    fn finished(
        &self,
        alpha: K::Coefficient<T>,
        substitutes: &mut Waiting<K, T>,
        context: &mut Context,
    ) -> Result<K::Owned<T>, Error> {
        let mut value = K::alloc(&self.schedule.shape, Lifetime::Temporary)?;
        let factors = [alpha, constant::<K, T>(T::zero())];
        self.add(&mut K::write(&mut value), factors, substitutes, context)?;
        Ok(value)
    }

    /// For integers whose scalars do not fold.
    pub fn add_scaled(
        &self,
        target: &mut K::Mut<'_, T>,
        weight: &Weight<'_, K::Coefficient<T>>,
        beta: K::Coefficient<T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let value = self.finished(weight.alpha.clone(), &mut [], context)?;
        let value = K::scale_integers(value, weight.unfolded, context)?;
        add_whole::<K, T>(target, [constant::<K, T>(T::one()), beta], value, context)
    }

    /// For floats whose scalars have extreme sizes.
    #[cold]
    pub fn add_in_range(
        &self,
        target: &mut K::Mut<'_, T>,
        weight: &Weight<'_, K::Coefficient<T>>,
        beta: K::Coefficient<T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let positions = self.positions();
        let written = Powers::as_written::<T>(weight, positions.len());
        let Powers { alpha, operands: shifts, term: exponent } = match self.steps {
            [only] if only.permutes => written.gathered::<T>(),
            _ => {
                let ranges = positions.iter().map(|&n| K::exponents(self.operands[n], context));
                written.balanced::<T>(&ranges.collect::<Result<SmallVec<[_; 8]>, _>>()?)
            }
        };
        let mut substitutes: SmallVec<[_; 8]> = self.operands.iter().map(|_| None).collect();
        for (position, shift) in positions.into_iter().zip(shifts).filter(|pair| pair.1 != 0) {
            substitutes[position] = Some(shifted::<K, T>(self.operands[position], shift, context)?);
        }
        if exponent == 0 {
            return self.add(target, [alpha, beta], &mut substitutes, context);
        }
        // Alpha comes last, where its gradient is in range. But zero must not meet an infinity.
        let one = constant::<K, T>(T::one());
        let is_zero = Coefficient::number(&alpha) == Some(T::zero());
        let (first, last) = if is_zero { (alpha, one) } else { (one, alpha) };
        let unscaled = self.finished(first, &mut substitutes, context)?;
        let value = shifted::<K, T>(K::read(&unscaled), exponent, context)?;
        K::free(unscaled);
        add_whole::<K, T>(target, [last, beta], value, context)
    }

    /// For a term with an extent of 0. Each factor passes through a tensor with no elements, so no
    /// NaN reaches the target, and a storage that tracks gradients still sees what it depends on.
    #[cold]
    pub fn add_nothing(
        &self,
        target: &mut K::Mut<'_, T>,
        weight: &Weight<'_, K::Coefficient<T>>,
        beta: K::Coefficient<T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let (mut empty, one) =
            (K::alloc(&[0], Lifetime::Temporary)?, || constant::<K, T>(T::one()));
        let positions = self.positions();
        let mut alpha = Powers::as_written::<T>(weight, positions.len()).alpha;
        for tensor in positions.into_iter().map(|position| self.operands[position]) {
            let (labels, alpha) = (&axes(K::layout(&tensor)), std::mem::replace(&mut alpha, one()));
            let (into, new_label) = (&mut K::write(&mut empty), &[labels.len()]);
            let output = Output { tensor: into, labels: new_label, alpha, beta: one() };
            K::trace(output, Input { tensor, labels, conj: false }, context)?;
        }
        let labels = &axes(K::target_layout(target));
        let input = Input { tensor: K::read(&empty), labels: &[labels.len()], conj: false };
        K::trace(Output { tensor: target, labels, alpha: one(), beta }, input, context)?;
        K::free(empty);
        Ok(())
    }
}

fn run_step<K: Storage, T: Scalar>(
    step: &Step,
    output: Output<'_, K::Mut<'_, T>, K::Coefficient<T>>,
    [results, substitutes]: [&mut Waiting<K, T>; 2],
    operands: &[K::Ref<'_, T>],
    context: &mut Context,
) -> Result<(), Error> {
    let used: [Option<K::Owned<T>>; 2] = [0, 1].map(|side| match step.inputs.get(side)?.source {
        Source::Operand(position) => substitutes.get_mut(position)?.take(),
        Source::Step(number) => results[number].take(),
    });
    // The two kinds of borrow differ in lifetime, so each is bound to a name of its own type.
    macro_rules! with_input {
        ($side:literal, $name:ident => $body:expr) => {{
            let plan::Read { source, labels, conj } = &step.inputs[$side];
            match (source, &used[$side]) {
                (&Source::Operand(position), None) => {
                    let $name = Input { tensor: operands[position], labels, conj: *conj };
                    $body
                }
                (_, result) => {
                    let result = result.as_ref().expect("a result is read once");
                    let $name = Input { tensor: K::read(result), labels, conj: *conj };
                    $body
                }
            }
        }};
    }
    with_input!(0, a => match step.inputs.len() {
        2 => with_input!(1, b => K::contract(output, a, b, context)),
        _ if step.permutes => K::add(output, a, context),
        _ => K::trace(output, a, context),
    })?;
    used.into_iter().flatten().for_each(K::free);
    Ok(())
}
