//! Runs a schedule on any storage, one primitive at a time.

use std::any::Any;
use std::rc::Rc;

use num_complex::{Complex32, Complex64};
use smallvec::SmallVec;

use super::powers::{self, Powers};
use super::{Coefficient, Input, Layout, Lifetime, Output, Storage, Sum, Weight};
use crate::context::Context;
use crate::error::Error;
use crate::notation::Axes;
use crate::plan::{self, Schedule, Source, Step};
use crate::scalar::Scalar;

/// [`assign`] and [`create`] for the four float types. The crate of a storage keeps one in a
/// `static`, so that users' crates do not compile them again.
pub struct Compiled([&'static (dyn Any + Sync); 4]);

type Assign<K, T> = fn(
    &mut <K as Storage>::Mut<'_, T>,
    <K as Storage>::Coefficient<T>,
    &Sum<'_, '_, K, T>,
    &mut Context,
) -> Result<(), Error>;

type Create<K, T> =
    fn(Lifetime, &Sum<'_, '_, K, T>, &mut Context) -> Result<<K as Storage>::Owned<T>, Error>;

/// The entry of [`Compiled`] for one type.
pub struct Functions<K: Storage, T: Scalar> {
    pub assign: Assign<K, T>,
    pub create: Create<K, T>,
}

impl<K: Storage, T: Scalar> Functions<K, T> {
    const NEW: Self = Self {
        assign: |target, beta, sum, context| assign(target, beta, sum, context),
        create: |lifetime, sum, context| create(lifetime, sum, context),
    };
}

impl Compiled {
    pub const fn new<K: Storage>() -> Self {
        Self([
            &Functions::<K, f64>::NEW,
            &Functions::<K, Complex64>::NEW,
            &Functions::<K, f32>::NEW,
            &Functions::<K, Complex32>::NEW,
        ])
    }

    /// # Panics
    /// Unless `K` is its storage, and `T` a float type.
    #[inline(never)]
    pub fn of<K: Storage, T: Scalar>(&self) -> &Functions<K, T> {
        let found = self.0.iter().find_map(|&entry| (entry as &dyn Any).downcast_ref());
        found.expect("the elements are floats")
    }
}

/// Sets `target` to `beta * target + sum`.
pub fn assign<K: Storage, T: Scalar>(
    target: &mut K::Mut<'_, T>,
    beta: K::Coefficient<T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let schedule = schedule(sum, Some(K::target_layout(target)), context)?;
    if sum.weights.len() == 1 || !may_fail_midway(&schedule, sum) {
        return run(&schedule, target, beta, sum, context);
    }
    // A failure must not leave earlier terms in the target.
    let mut value = K::alloc(&schedule.shape, Lifetime::Temporary)?;
    run(&schedule, &mut K::write(&mut value), constant::<K, T>(T::zero()), sum, context)?;
    add_whole::<K, T>(target, [constant::<K, T>(T::one()), beta], value, context)
}

/// Whether some scalars do not fold, or a term after the first needs a large allocation.
fn may_fail_midway<K: Storage, T: Scalar>(schedule: &Schedule, sum: &Sum<'_, '_, K, T>) -> bool {
    const LARGE: f64 = (1 << 20) as f64;
    let is_large = |step: &Step| {
        let extents = step.labels.iter().map(|&label| schedule.extents[label] as f64);
        extents.product::<f64>() > LARGE
    };
    let later = schedule.terms[1..].iter();
    let mut intermediates = later.flat_map(|steps| &steps[..steps.len() - 1]);
    sum.weights.iter().any(|weight| !weight.unfolded.is_empty()) || intermediates.any(is_large)
}

/// The value of `sum`, as a new tensor.
pub fn create<K: Storage, T: Scalar>(
    lifetime: Lifetime,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    let schedule = schedule(sum, None, context)?;
    let mut result = K::alloc(&schedule.shape, lifetime)?;
    run(&schedule, &mut K::write(&mut result), constant::<K, T>(T::zero()), sum, context)?;
    Ok(result)
}

fn schedule<K: Storage, T: Scalar>(
    sum: &Sum<'_, '_, K, T>,
    target: Option<Layout<'_>>,
    context: &Context,
) -> Result<Rc<Schedule>, Error> {
    let layouts: SmallVec<[Layout; 8]> = sum.operands.iter().map(|a| K::layout(a)).collect();
    plan::cached_schedule(
        sum.formula,
        &layouts,
        target,
        crate::cpu::Element::of::<T>(),
        context.kernel(),
    )
}

fn constant<K: Storage, T: Scalar>(value: T) -> K::Coefficient<T> {
    Coefficient::constant(value)
}

/// An alpha and a beta.
type Factors<K, T> = [<K as Storage>::Coefficient<T>; 2];

/// The factors that overwrite a target with `alpha` times a value.
fn overwriting<K: Storage, T: Scalar>(alpha: T) -> Factors<K, T> {
    [alpha, T::zero()].map(constant::<K, T>)
}

fn run<K: Storage, T: Scalar>(
    schedule: &Schedule,
    target: &mut K::Mut<'_, T>,
    mut beta: K::Coefficient<T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    for (steps, weight) in schedule.terms.iter().zip(sum.weights) {
        let beta = std::mem::replace(&mut beta, constant::<K, T>(T::one()));
        let term = Term::<K, T> { schedule, steps, operands: sum.operands };
        match (T::INTEGER, weight.unfolded) {
            (true, [_, ..]) => term.add_divided(target, weight, beta, context),
            _ if schedule.is_zero(steps) => term.add_nothing(target, weight, beta, context),
            (_, []) => term.add(target, [weight.alpha.clone(), beta], &mut [], context),
            _ => term.add_in_range(target, weight, beta, context),
        }?;
    }
    Ok(())
}

fn axes(layout: Layout<'_>) -> Axes {
    (0..layout.shape.len()).collect()
}

/// Sets `target` to `beta * target + alpha * temporary`, which has its shape.
fn add_whole<K: Storage, T: Scalar>(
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
struct Term<'a, 'r, K: Storage, T: Scalar> {
    schedule: &'a Schedule,
    steps: &'a [Step],
    /// Those of the whole sum.
    operands: &'a [K::Ref<'r, T>],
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
    fn add(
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

    /// For integers. The divisors take turns, since their product may overflow.
    fn add_divided(
        &self,
        target: &mut K::Mut<'_, T>,
        weight: &Weight<'_, K::Coefficient<T>>,
        beta: K::Coefficient<T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let mut value = self.finished(weight.alpha.clone(), &mut [], context)?;
        for divisor in weight.unfolded.iter().filter(|scalar| scalar.divides) {
            K::divide(&mut value, &divisor.number)?;
        }
        add_whole::<K, T>(target, [constant::<K, T>(T::one()), beta], value, context)
    }

    /// For floats whose scalars have extreme sizes.
    #[cold]
    fn add_in_range(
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
    fn add_nothing(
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
