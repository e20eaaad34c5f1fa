//! Tensors of small whole numbers in random layouts. Their sums are exact in every type.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use tensorops::prelude::*;
use tensorops::storage::{Layout, View, ViewMut};

use crate::guarded::Guarded;

pub trait Number: Scalar + bytemuck::Pod {
    /// What lies between the elements: it spoils any result that reads it.
    const POISON: Self;
    fn from_parts(re: i8, im: i8) -> Self;
}

macro_rules! numbers {
    ($($real:ty),*) => {$(
        impl Number for $real {
            const POISON: Self = Self::NAN;
            fn from_parts(re: i8, _: i8) -> Self {
                re.into()
            }
        }

        impl Number for tensorops::num_complex::Complex<$real> {
            const POISON: Self = Self::new(<$real>::NAN, <$real>::NAN);
            fn from_parts(re: i8, im: i8) -> Self {
                Self::new(re.into(), im.into())
            }
        }
    )*};
}
numbers!(f32, f64);

impl Number for i64 {
    const POISON: Self = 1 << 20;
    fn from_parts(re: i8, _: i8) -> Self {
        re.into()
    }
}

pub fn small<T: Number>(rng: &mut SmallRng) -> T {
    let bits: u8 = rng.random();
    T::from_parts((bits % 5) as i8 - 2, (bits / 5 % 5) as i8 - 2)
}

/// Where a tensor's elements lie.
#[derive(Clone, Debug)]
pub struct Placement {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub origin: usize,
    pub len: usize,
}

impl Placement {
    /// Row-major half of the time. Otherwise permuted, and here and there padded, stepped, reversed
    /// or, for an input, broadcast.
    pub fn random(shape: Vec<usize>, is_input: bool, rng: &mut SmallRng) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        let mut oddness = 0.0;
        if rng.random() {
            order.shuffle(rng);
            oddness = 1.0 / (shape.len() + 2) as f64 * f64::from(rng.random_range(0..2));
        }
        let (mut strides, mut origin, mut next, mut len) = (vec![0; shape.len()], 0, 1, 1);
        for axis in order {
            if is_input && rng.random_bool(oddness) {
                continue;
            }
            let stride = next * (1 + usize::from(rng.random_bool(oddness)));
            let reach = stride * shape[axis].saturating_sub(1);
            let reversed = rng.random_bool(oddness);
            strides[axis] = if reversed { -(stride as isize) } else { stride as isize };
            origin += if reversed { reach } else { 0 };
            next = stride * (shape[axis].max(1) + usize::from(rng.random_bool(oddness)));
            len += reach;
        }
        Self { len: if shape.contains(&0) { 0 } else { len }, shape, strides, origin }
    }

    pub fn place(&self, index: impl Iterator<Item = usize>) -> usize {
        let offset: isize = index.zip(&self.strides).map(|(i, stride)| i as isize * stride).sum();
        self.origin.wrapping_add_signed(offset)
    }

    /// The place of every element, in row-major order.
    pub fn places(&self) -> Vec<usize> {
        let mut places = vec![self.origin];
        for (&extent, &stride) in self.shape.iter().zip(&self.strides).rev() {
            let inner = std::mem::take(&mut places);
            for index in 0..extent as isize {
                places.extend(inner.iter().map(|place| place.wrapping_add_signed(index * stride)));
            }
        }
        places
    }
}

pub struct Strided<T> {
    pub placement: Placement,
    pub memory: Guarded<T>,
}

impl<T: Number> Strided<T> {
    pub fn poisoned(placement: Placement, rng: &mut SmallRng) -> Self {
        Self { memory: Guarded::new(placement.len, T::POISON, rng.random_bool(0.7)), placement }
    }

    pub fn random(placement: Placement, rng: &mut SmallRng) -> Self {
        let mut tensor = Self::poisoned(placement, rng);
        let (memory, values): (&mut [T], Vec<T>) =
            (&mut tensor.memory, (0..1009).map(|_| small(rng)).collect());
        for (count, place) in tensor.placement.places().into_iter().enumerate() {
            memory[place] = values[count % values.len()];
        }
        tensor
    }

    pub fn view<U: Scalar>(&self) -> View<'_, U> {
        let Placement { shape, strides, origin, .. } = &self.placement;
        View::strided(&self.memory, *origin, Layout { shape, strides })
    }

    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        let Placement { shape, strides, origin, .. } = &self.placement;
        ViewMut::strided(&mut self.memory, *origin, Layout { shape, strides })
    }
}
