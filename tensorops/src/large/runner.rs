//! One run of a plan, with its options.

use std::ops::ControlFlow;

use ndarray::IxDyn;
use num_complex::ComplexFloat;

use super::cap::{Fit, is_row_major};
use super::lanes::{self, Plain};
use super::{Cluster, Plan, Scaled, scaled};
use crate::context::Context;
use crate::cpu::Kernel;
use crate::error::{Error, refuse};
use crate::front::Product;
use crate::scalar::{Holds, Scalar};
use crate::storage::{
    Coefficient, Dense, Host, Input, Operands, OperandsOf, Output, Storage, Sum, Target, View,
    Weight,
};

/// Where a run stands. On a cluster it counts the slices of this process.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunProgress {
    /// The slices that are finished.
    pub done: u64,
    /// All the slices.
    pub total: u64,
}

/// A run of a [`Plan`] with options, from [`Plan::runner`].
#[must_use = "a runner does nothing until it is run"]
pub struct Runner<'a> {
    plan: &'a Plan,
    context: Option<&'a mut Context>,
    progress: Option<Box<dyn FnMut(RunProgress) -> ControlFlow<()> + 'a>>,
}

impl<'a> Runner<'a> {
    #[inline]
    pub(super) fn new(plan: &'a Plan) -> Self {
        Self { plan, context: None, progress: None }
    }

    /// Uses this context's kernel, and its workspace unless the plan has slices or a cap.
    pub fn context(mut self, context: &'a mut Context) -> Self {
        self.context = Some(context);
        self
    }

    /// Calls `report` on this thread before the first slice and as slices finish. `Break` ends the
    /// run with an error of kind [`Stopped`](crate::ErrorKind::Stopped).
    pub fn progress(mut self, report: impl FnMut(RunProgress) -> ControlFlow<()> + 'a) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// [`Plan::run`] with these options.
    ///
    /// # Errors
    /// As for [`Plan::run`].
    pub fn run<L>(mut self, operands: L) -> Result<Product<L>, Error>
    where
        L: OperandsOf<<L as Operands>::Storage>,
    {
        let operands = operands.as_operands::<L::Elem>();
        if self.plan.0.sliced.is_some() {
            return L::Storage::run_sliced(&mut self, &operands).map(L::Storage::finish);
        }
        let plan = self.plan;
        self.in_one_go(|context| {
            plan.with_formula(|formula| {
                Sum::<L::Storage, L::Elem>::product::<IxDyn>(formula, &operands, context)
            })
        })
    }

    /// [`Plan::run_into`] with these options.
    ///
    /// # Errors
    /// As for [`Plan::run_into`].
    pub fn run_into<C, L>(mut self, target: &mut C, operands: L) -> Result<(), Error>
    where
        C: Target + ?Sized,
        C::Elem: Holds<L::Elem>,
        L: OperandsOf<C::Storage>,
    {
        let (plan, operands) = (self.plan, operands.as_operands::<C::Elem>());
        let (target, zero) = (&mut target.as_target(), num_traits::zero::<C::Elem>());
        if plan.0.sliced.is_some() {
            return self.sliced_into::<C::Storage, C::Elem>(target, &operands);
        }
        self.in_one_go(|context| {
            plan.with_formula(|formula| {
                let sum = Sum { formula, operands: &operands, weights: &[Weight::one()] };
                C::Storage::assign(target, Coefficient::constant(zero), &sum, context)
            })
        })
    }

    /// [`Plan::run_scaled`] with these options.
    ///
    /// # Errors
    /// As for [`Plan::run`].
    pub fn run_scaled<L>(mut self, operands: L) -> Result<Scaled<L::Elem>, Error>
    where
        L: OperandsOf<Host>,
        L::Elem: ComplexFloat,
    {
        scaled::run(&mut self, &operands.as_operands::<L::Elem>())
    }

    #[inline]
    fn in_one_go<R>(
        &mut self,
        run: impl FnOnce(&mut Context) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.report(0, 1)?;
        let result = match &mut self.context {
            Some(context) => run(context),
            None => run(&mut Context::pooled()),
        };
        // The work is done, so there is nothing left to stop.
        result.inspect(|_| drop(self.report(1, 1)))
    }

    /// The slices add up apart from the target, so that a stopped run leaves it as it was.
    fn sliced_into<K: Storage, T: Scalar>(
        &mut self,
        target: &mut K::Mut<'_, T>,
        operands: &[K::Ref<'_, T>],
    ) -> Result<(), Error> {
        let network = &self.plan.0.network;
        let labels = &network.equation.output.labels;
        let (shape, planned) = (K::target_layout(target).shape, network.shape(labels));
        let fits = || {
            if *shape != planned[..] {
                refuse!(Shape, "the output has shape {shape:?}, but the plan is for {planned:?}");
            }
            Ok(())
        };
        self.cluster().agree("running a plan into a target", &(), fits())?;
        // The tuned kernels' tables and buffers for a permutation are no part of the plan.
        let is_tight = self.plan.is_capped() && !is_row_major(K::target_layout(target));
        let kernel = if is_tight { Kernel::Loops } else { self.kernel() };
        let result = K::run_sliced(self, operands)?;
        let [alpha, beta] = [T::one(), T::zero()].map(Coefficient::constant);
        let output = Output { tensor: target, labels, alpha, beta };
        let input = Input { tensor: K::read(&result), labels, conj: false };
        K::add(output, input, &mut Context::new().with_kernel(kernel).with_workers(1))
    }

    #[inline]
    pub(super) fn report(&mut self, done: u64, total: u64) -> Result<(), Error> {
        let progress = RunProgress { done, total };
        if self.progress.as_mut().is_some_and(|report| report(progress).is_break()) && done < total
        {
            refuse!(Stopped, "the run was stopped after {done} of {total} slices");
        }
        Ok(())
    }

    pub(super) fn cluster(&self) -> Cluster {
        self.plan.cluster().cloned().unwrap_or_else(Cluster::alone)
    }

    #[doc(hidden)]
    pub fn plan(&self) -> &'a Plan {
        self.plan
    }

    #[doc(hidden)]
    pub fn kernel(&self) -> Kernel {
        self.context.as_ref().map_or(Kernel::Auto, |context| context.kernel())
    }

    /// What [`Storage::run_sliced`] does for arrays.
    pub(crate) fn run_on_host<T: Scalar>(
        &mut self,
        operands: &[View<'_, T>],
    ) -> Result<Dense<T>, Error> {
        let fit = Fit::of(self, operands, false);
        let (share, _) = lanes::run(self, operands, fit, &Plain)?;
        lanes::gather(&self.cluster(), share, &Plain).map(|total| total.dense)
    }
}
