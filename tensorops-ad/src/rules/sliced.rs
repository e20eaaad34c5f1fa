//! Plans with slices. The forward pass keeps only the operands, and the backward pass records and
//! pulls back one slice at a time.

use std::any::type_name;

use tensorops::internal::{self, Split, Stage};
use tensorops::storage::{Host, Lifetime, Storage, Sum, Weight};
use tensorops::{Cluster, Context, Error, Kernel, Plan, Runner, Scalar};

use super::Read;
use crate::Graph;
use crate::graph::{Node, Pull, Rule, Tape};
use crate::value::{Elements, Form, Kind, Source, Value, Window, dispatch};

impl Node {
    pub(crate) fn run_sliced<T: Scalar>(
        runner: &mut Runner<'_>,
        operands: &[Read<'_>],
    ) -> Result<Self, Error> {
        // The kernels' views cannot say that their numbers are still to be conjugated.
        let conjugate = |operand: &Read<'_>| match operand.source {
            Source::Value(value) if operand.source.conj() => Some(value.copied()),
            _ => None,
        };
        let copies: Vec<_> = operands.iter().map(conjugate).collect();
        let sources = operands.iter().zip(&copies);
        let views = sources
            .map(|(operand, copy)| copy.as_ref().map_or(operand.source, Source::Value).view::<T>());
        let (numbers, shape) = Host::run_sliced(runner, &Vec::from_iter(views))?.into_parts();
        let value =
            Value::new(Elements::of(numbers), Form::row_major(Kind::of::<T>(), &shape).into());
        if operands.iter().all(|operand| operand.edge.is_none()) {
            return Ok(value.into());
        }
        let inputs = operands.iter().map(|operand| operand.to_node());
        let inputs: Vec<Self> = inputs.collect::<Result<_, _>>()?;
        let rule = |_: &[Value]| Sliced {
            plan: runner.plan().clone(),
            kernel: runner.kernel(),
            inputs: inputs.iter().map(|input| input.value.clone()).collect(),
        };
        Ok(Self::record_many(vec![value], &inputs, rule).remove(0))
    }
}

struct Sliced {
    plan: Plan,
    kernel: Kernel,
    inputs: Vec<Value>,
}

fn narrowed(whole: &Window, part: &internal::Window) -> Window {
    let cut = (0..part.shape.len()).filter(|&axis| part.shape[axis] < whole.form.shape[axis]);
    let narrow = |window: Window, axis| window.narrowed(axis, part.starts[axis], part.shape[axis]);
    cut.fold(whole.clone(), narrow)
}

impl Sliced {
    fn evaluate<'a, T: Scalar>(
        &self,
        stage: &Stage,
        operands: impl Iterator<Item = &'a Node>,
    ) -> Result<Node, Error> {
        let operands: Vec<_> = operands.map(Node::read).collect();
        stage.with_formula(|formula| {
            let sum = Sum::<Graph, T> { formula, operands: &operands, weights: &[Weight::one()] };
            Graph::create(Lifetime::Kept, &sum, &mut Context::pooled().with_kernel(self.kernel))
        })
    }

    /// Adds one slice's part to the cotangent of each of its `operands`.
    fn pull_slice<T: Scalar>(
        &self,
        (split, slice): (&Split, u64),
        operands: &[Node],
        (g, recording): (&Node, bool),
        sums: &mut [Option<Node>],
    ) -> Result<(), Error> {
        let window = |place| split.operand_window(place, slice);
        let windows: Vec<_> = (0..operands.len()).map(window).collect();
        let parts = operands.iter().zip(&windows).map(|(operand, window)| match window {
            Some(part) => operand.view(|whole| narrowed(whole, part)),
            None => operand.clone(),
        });
        let parts = Node::arguments(parts.collect(), |place| operands[place].is_tracked());
        let result = self.evaluate::<T>(&split.each, parts.iter())?;
        let seed = g.view(|whole| narrowed(whole, &split.output_window(slice)));
        let cotangents = Tape::pull_back_plainly(&[result], [Some(seed)], &parts, recording)?;
        for (place, cotangent) in cotangents.into_iter().enumerate() {
            let Some(cotangent) = cotangent else { continue };
            let base = operands[place].value.form().packed(cotangent.kind());
            let whole = Window::from(base.clone());
            let part = windows[place].as_ref().map(|part| narrowed(&whole, part));
            cotangent.scatter(&mut sums[place], &base, &part.unwrap_or(whole));
        }
        Ok(())
    }

    fn pull_in<T: Scalar>(&self, pull: &mut Pull<'_>, g: Node) -> Result<(), Error> {
        let (split, recording) =
            (&*self.plan.split_for_gradient(size_of::<T>()), pull.is_recording());
        let wanted: Vec<bool> = (0..self.inputs.len()).map(|input| pull.wants(input)).collect();
        let inputs = self.inputs.iter().enumerate();
        let inputs = inputs.map(|(input, value)| pull.input(input, value)).collect();
        let mut tensors = Node::arguments(inputs, |input| wanted[input]);

        // A sum over processes is not recorded, so what is differentiated again is done on each.
        let alone = Cluster::alone();
        let shared = self.plan.cluster().filter(|_| !recording && !g.is_tracked());
        let cluster = shared.unwrap_or(&alone);
        let once = split.once.iter().try_for_each(|stage| {
            let result = self.evaluate::<T>(stage, stage.inputs.iter().map(|&t| &tensors[t]))?;
            tensors.push(result);
            Ok(())
        });
        let purpose = (split.fingerprint(), type_name::<T>(), &wanted);
        let count = cluster.agree("differentiating a plan", &purpose, once.and(split.count()))?;

        let operands: Vec<Node> = split.each.inputs.iter().map(|&t| tensors[t].clone()).collect();
        let mut sums = vec![None; operands.len()];
        cluster.work_through(count, |mut slices| {
            slices.try_for_each(|slice| {
                self.pull_slice::<T>((split, slice), &operands, (&g, recording), &mut sums)
            })
        })?;
        let parts = Tape::pull_back_plainly(&operands, sums, &tensors[..wanted.len()], recording);
        let parts = cluster.agree("differentiating a plan", &(), parts)?;
        for (input, mut part) in parts.into_iter().enumerate().filter(|part| wanted[part.0]) {
            if shared.is_some() {
                let value = &self.inputs[input];
                let mut own =
                    part.map_or_else(|| Value::zeros_like(value.form()), |part| part.value);
                own.own_as(&Form::row_major(value.kind(), value.shape()));
                dispatch!(own.kind(), F => cluster.sum(own.dense_mut::<F>()))?;
                part = Some(own.into());
            }
            if let Some(part) = part {
                pull.add(input, part);
            }
        }
        Ok(())
    }
}

impl Rule for Sliced {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        dispatch!(g.kind(), F => self.pull_in::<F>(pull, g))
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
