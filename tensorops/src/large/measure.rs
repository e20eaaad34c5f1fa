//! What the calls of a run take, found by compiling them as the run will.

use super::{Network, Stage};
use crate::cpu::{Element, Footprint, Kernel, Outline};
use crate::error::Error;
use crate::front::labelled_formula;
use crate::notation::Axes;
use crate::plan::{self, Schedule, Source};
use crate::storage::Layout;

/// What decides the memory of a run, beside the plan.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub element: &'static Element,
    pub kernel: Kernel,
    /// Whether each step is a call of its own.
    pub stepwise: bool,
    /// The strides of each input of the network, and whether it is real in a complex run. Empty
    /// stands for row-major inputs of the run's type.
    pub inputs: &'a [(&'a [isize], bool)],
    /// The bytes that the caller holds meanwhile.
    pub held: f64,
    /// Past this many bytes, a lower bound will do.
    pub cap: f64,
}

pub(super) fn row_major(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1_isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

fn dense(shape: &[usize]) -> Layout<'_> {
    Layout { shape, strides: &[] }
}

impl Setting<'_> {
    /// What a search assumes: row-major operands, on the best kernel.
    pub fn new(element: &'static Element) -> Self {
        Self {
            element,
            kernel: Kernel::Auto,
            stepwise: false,
            inputs: &[],
            held: 0.0,
            cap: f64::INFINITY,
        }
    }

    pub fn is_assumed(&self, element: &Element) -> bool {
        let Self { kernel, stepwise, inputs, held, .. } = *self;
        let is_plain = kernel == Kernel::Auto && !stepwise && inputs.is_empty() && held == 0.0;
        is_plain && self.element.id == element.id
    }

    pub fn bytes(&self, shape: &[usize]) -> f64 {
        shape.iter().map(|&extent| extent as f64).product::<f64>() * self.element.size as f64
    }

    /// One stage with labels of these extents, and the shape of its result.
    pub fn stage(
        &self,
        network: &Network,
        stage: &Stage,
        extent: impl Fn(usize) -> usize,
    ) -> Result<(Footprint, Axes), Error> {
        let shape = |place| stage.labels(place).map(&extent).collect::<Axes>();
        let shapes: Vec<Axes> = (0..stage.inputs.len()).map(shape).collect();
        let input = |&tensor: &usize| match (
            self.inputs.get(tensor),
            network.equation.operands.get(tensor),
        ) {
            (Some(&(strides, real)), _) => (strides.to_vec(), real),
            (None, Some(input)) => (row_major(&network.shape(&input.labels)), false),
            (None, None) => (Vec::new(), false),
        };
        let (strides, real): (Vec<_>, Vec<_>) = stage.inputs.iter().map(input).unzip();
        let layouts = shapes.iter().zip(&strides).map(|(shape, strides)| Layout { shape, strides });
        let result = shape(stage.inputs.len());
        let operands = &Vec::from_iter(layouts);
        let call = Outline { operands, real: &real, target: dense(&result), adds: false };
        let footprint = stage.with_formula(|formula| match self.stepwise {
            true => self.steps(&plan::schedule(formula, &call, self.element, self.kernel)?, &call),
            false => plan::footprint(formula, &call, self.element, self.kernel, self.cap),
        })?;
        Ok((footprint, result))
    }

    /// Adding a part of this shape to a window of the row-major result, of the shape `whole`.
    pub fn addition(&self, part: &[usize], whole: &[usize]) -> Result<Footprint, Error> {
        let target = Layout { shape: part, strides: &row_major(whole) };
        self.elementwise(&Outline { operands: &[dense(part)], real: &[], target, adds: true })
    }

    fn elementwise(&self, call: &Outline<'_>) -> Result<Footprint, Error> {
        let labels = &Vec::from_iter(0..call.target.shape.len());
        self.primitive(&[(labels, false)], labels, call)
    }

    fn primitive(
        &self,
        inputs: &[(&[usize], bool)],
        output: &[usize],
        call: &Outline<'_>,
    ) -> Result<Footprint, Error> {
        labelled_formula(output, inputs, |f| {
            plan::footprint(f, call, self.element, self.kernel, self.cap)
        })
    }

    /// A product whose steps are calls of their own, on row-major copies of the operands.
    fn steps(&self, schedule: &Schedule, whole: &Outline<'_>) -> Result<Footprint, Error> {
        let mut calls = Footprint { program: schedule.bytes() as f64, ..Footprint::default() };
        let steps = &schedule.terms[0];
        if schedule.is_zero(steps) {
            return Ok(calls);
        }
        let tensors = self.live_bytes(schedule);
        if tensors > self.cap {
            return Ok(Footprint { arena: tensors, ..calls });
        }
        for step in steps {
            for read in &step.inputs {
                if let Source::Operand(at) = read.source {
                    let (operands, real) = (&whole.operands[at..=at], &whole.real[at..=at]);
                    let target = dense(operands[0].shape);
                    let copy = Outline { operands, real, target, adds: false };
                    calls = calls.then(self.elementwise(&copy)?);
                }
            }
            let inputs: Vec<_> = step.inputs.iter().map(|read| (&read.labels[..], false)).collect();
            let shapes: Vec<_> = inputs.iter().map(|input| schedule.shape_of(input.0)).collect();
            let operands = &Vec::from_iter(shapes.iter().map(|shape| dense(shape)));
            let result = &schedule.shape_of(&step.labels);
            let call = Outline { operands, real: &[], target: dense(result), adds: false };
            calls = calls.then(self.primitive(&inputs, &step.labels, &call)?);
        }
        Ok(Footprint { arena: calls.arena + tensors, ..calls })
    }

    /// The most that those copies and the steps' results take at once.
    fn live_bytes(&self, schedule: &Schedule) -> f64 {
        let bytes = |labels: &[usize]| self.bytes(&schedule.shape_of(labels));
        let (mut live, mut most) = (0.0, 0.0_f64);
        for step in &schedule.terms[0] {
            let copied =
                step.inputs.iter().filter(|read| matches!(read.source, Source::Operand(_)));
            live += bytes(&step.labels) + copied.map(|read| bytes(&read.labels)).sum::<f64>();
            most = most.max(live);
            live -= step.inputs.iter().map(|read| bytes(&read.labels)).sum::<f64>();
        }
        most
    }
}
