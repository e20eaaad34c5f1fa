//! One call of a primitive, run on each kernel and compared with plain loops.

use rand::Rng;
use rand::rngs::SmallRng;
use tensorops::prelude::*;
use tensorops::storage::{Host, Input, Output, Storage, View};

use crate::strided::{Number, Placement, Strided, small};

/// Above this many points, plain loops check a sample, and the kernels must agree on the rest.
const EXHAUSTIVE: usize = 20_000;

#[derive(Debug)]
pub struct Pattern {
    pub extents: Vec<usize>,
    /// One or two lists of labels.
    pub inputs: Vec<Vec<usize>>,
    pub output: Vec<usize>,
}

/// An input of the statement's type, or of its real type.
enum Elements<T: Number<Real: Number>> {
    Full(Strided<T>),
    Real(Strided<T::Real>),
}

impl<T: Number<Real: Number>> Elements<T> {
    fn view(&self) -> View<'_, T> {
        match self {
            Self::Full(tensor) => tensor.view(),
            Self::Real(tensor) => tensor.view(),
        }
    }

    fn get(&self, index: impl Iterator<Item = usize>) -> T {
        match self {
            Self::Full(tensor) => tensor.memory[tensor.placement.place(index)],
            Self::Real(tensor) => {
                <T as tensorops::Holds<T::Real>>::hold(tensor.memory[tensor.placement.place(index)])
            }
        }
    }
}

/// Steps `point` to the next value of `labels`, or returns false after the last.
fn advance(point: &mut [usize], labels: &[usize], extents: &[usize]) -> bool {
    labels.iter().any(|&label| {
        point[label] = (point[label] + 1) % extents[label];
        point[label] != 0
    })
}

impl Pattern {
    fn shape(&self, labels: &[usize]) -> Vec<usize> {
        labels.iter().map(|&label| self.extents[label]).collect()
    }

    /// The sum for one element of the output, by plain loops. Off a diagonal it is zero.
    fn sum<T: Number<Real: Number>>(&self, inputs: &[(Elements<T>, bool)], index: &[usize]) -> T {
        let mut point = vec![0; self.extents.len()];
        self.output.iter().zip(index).for_each(|(&label, &i)| point[label] = i);
        let is_summed = |label: &usize| {
            !self.output.contains(label) && self.inputs.iter().any(|labels| labels.contains(label))
        };
        let summed: Vec<usize> = (0..self.extents.len()).filter(is_summed).collect();
        let mut sum = T::zero();
        let mut more = self.output.iter().zip(index).all(|(&label, &i)| point[label] == i)
            && !self.shape(&summed).contains(&0);
        while more {
            let factors = inputs.iter().zip(&self.inputs).map(|((tensor, conj), labels)| {
                let x = tensor.get(labels.iter().map(|&label| point[label]));
                if *conj { x.conj() } else { x }
            });
            sum = sum + factors.fold(T::one(), |product, x| product * x);
            more = advance(&mut point, &summed, &self.extents);
        }
        sum
    }

    /// Checks the pattern with random layouts, flags and factors.
    pub fn check<T: Number<Real: Number>>(&self, rng: &mut SmallRng) {
        let mut story = format!("{} {self:?}", std::any::type_name::<T>());
        let mut random_input = |labels: &Vec<usize>| {
            let (placement, real, conj) = (
                Placement::random(self.shape(labels), true, rng),
                rng.random_bool(0.2),
                rng.random(),
            );
            story += &format!("\n  strides {:?}, real {real}, conj {conj}", placement.strides);
            (
                if real {
                    Elements::Real(Strided::random(placement, rng))
                } else {
                    Elements::Full(Strided::random(placement, rng))
                },
                conj,
            )
        };
        let inputs: Vec<(Elements<T>, bool)> = self.inputs.iter().map(&mut random_input).collect();
        let placement = Placement::random(self.shape(&self.output), false, rng);
        let alpha = if rng.random() { T::one() } else { small(rng) };
        let beta = [T::zero(), T::zero(), T::one(), small(rng)][rng.random_range(0..4)];
        story +=
            &format!("\n  output strides {:?}, alpha {alpha:?}, beta {beta:?}", placement.strides);
        // With beta zero the old values must not be read, so they are poison too.
        let old = if beta.is_zero() {
            Strided::poisoned(placement.clone(), rng)
        } else {
            Strided::<T>::random(placement.clone(), rng)
        };

        let points: usize = self.extents.iter().product();
        let places = placement.places();
        let is_large = points > EXHAUSTIVE;
        let samples = if is_large {
            (5 * EXHAUSTIVE / (points / places.len().max(1)).max(1)).clamp(2, 200)
        } else {
            places.len()
        };
        let expected = (0..samples.min(places.len())).map(|sample| {
            let number = if is_large { rng.random_range(0..places.len()) } else { sample };
            let (mut index, mut rest) = (placement.shape.clone(), number);
            for (i, &extent) in index.iter_mut().zip(&placement.shape).rev() {
                (*i, rest) = (rest % extent, rest / extent);
            }
            let new = alpha * self.sum(&inputs, &index);
            (
                places[number],
                if beta.is_zero() { new } else { beta * old.memory[places[number]] + new },
            )
        });
        let expected: Vec<(usize, T)> = expected.collect();

        let mut first: Option<Strided<T>> = None;
        for kernel in Kernel::available().filter(|&kernel| !is_large || kernel != Kernel::Loops) {
            let mut c = Strided::<T>::poisoned(placement.clone(), rng);
            c.memory.copy_from_slice(&old.memory);
            let output = Output { tensor: &mut c.view_mut(), labels: &self.output, alpha, beta };
            let input = |side: usize| Input {
                tensor: inputs[side].0.view(),
                labels: &self.inputs[side],
                conj: inputs[side].1,
            };
            let context = &mut Context::pooled().with_kernel(kernel);
            match inputs.len() {
                1 => Host::trace(output, input(0), context).unwrap(),
                _ => Host::contract(output, input(0), input(1), context).unwrap(),
            }
            let (now, reference): (&[T], &[T]) = (&c.memory, &first.as_ref().unwrap_or(&c).memory);
            for &(place, value) in &expected {
                assert_eq!(now[place], value, "{kernel:?} at {place}: {story}");
            }
            // A NaN differs from itself, so this also finds elements that were left out.
            let differing = places.iter().find(|&&place| now[place] != reference[place]);
            assert_eq!(differing, None, "{kernel:?} differs from the first kernel: {story}");
            if places.len() < now.len() {
                let mut outside = now.to_vec();
                places.iter().for_each(|&place| outside[place] = old.memory[place]);
                let bytes = bytemuck::cast_slice::<T, u8>;
                assert!(
                    bytes(&outside) == bytes(&old.memory),
                    "{kernel:?} wrote outside the view: {story}"
                );
            }
            first.get_or_insert(c);
        }
    }
}
