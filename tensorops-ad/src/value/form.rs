//! A value's number type, extents and strides.

use std::cmp::Reverse;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tensorops::Error;
use tensorops::storage::Layout;

use super::Kind;
use crate::failure::{OrPanic, refuse};

pub type Axes = SmallVec<[usize; 6]>;
pub type Strides = SmallVec<[isize; 6]>;

/// Invariant: an axis of extent 1, and every axis of an empty form, has stride 0. So two forms
/// place their elements alike exactly when their shapes and strides are equal.
#[derive(Debug, PartialEq)]
pub struct Form {
    pub kind: Kind,
    pub len: usize,
    /// Whether the elements fill the offsets `0..len`, in any order of axes.
    pub dense: bool,
    pub shape: Axes,
    pub strides: Strides,
}

/// The number of elements of a shape.
#[inline]
pub fn count(shape: &[usize]) -> Result<usize, Error> {
    // As in ndarray, the product must be in range even when another extent is 0.
    let times = |n: isize, &extent: &usize| n.checked_mul(extent.max(1).try_into().ok()?);
    match shape.iter().try_fold(1, times) {
        Some(_) if shape.contains(&0) => Ok(0),
        Some(len) => Ok(len as usize),
        None => refuse!(TooLarge, "a tensor of shape {shape:?} has too many elements"),
    }
}

/// The shape that both broadcast to, by NumPy's rule.
pub fn joint_shape(a: &[usize], b: &[usize]) -> Result<Axes, Error> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut shape = Axes::from_slice(long);
    for (extent, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            refuse!(Shape, "shapes {a:?} and {b:?} do not broadcast together");
        }
    }
    count(&shape)?;
    Ok(shape)
}

impl Form {
    pub fn new(kind: Kind, shape: Axes, mut strides: Strides) -> Arc<Self> {
        if shape.is_empty() {
            return Self::scalar(kind);
        }
        let len = count(&shape).or_panic();
        let axes = strides.iter_mut().zip(&shape);
        axes.filter(|axis| *axis.1 == 1 || len == 0).for_each(|axis| *axis.0 = 0);
        let mut form = Self { kind, len, dense: true, shape, strides };
        form.dense = len <= 1 || form.fills_its_span();
        Arc::new(form)
    }

    fn fills_its_span(&self) -> bool {
        let mut span = 1;
        let moving = self.shape.iter().filter(|&&extent| extent > 1);
        moving.clone().all(|_| {
            let next = self.strides.iter().position(|&stride| stride == span as isize);
            next.inspect(|&axis| span *= self.shape[axis]).is_some()
        })
    }

    /// The form of rank 0. Each thread has its own, so that threads do not contend for its count.
    #[inline]
    pub fn scalar(kind: Kind) -> Arc<Self> {
        thread_local! {
            static SCALARS: [Arc<Form>; 4] = Kind::ALL.map(|kind| Form::ordered(kind, &[], 0..0));
        }
        let known = SCALARS.try_with(|forms| Arc::clone(&forms[kind as usize]));
        known.unwrap_or_else(|_| Self::ordered(kind, &[], 0..0))
    }

    pub fn row_major(kind: Kind, shape: &[usize]) -> Arc<Self> {
        match shape {
            [] => Self::scalar(kind),
            _ => Self::ordered(kind, shape, 0..shape.len()),
        }
    }

    /// A dense form with its axes in `order`, slowest first.
    fn ordered(
        kind: Kind,
        shape: &[usize],
        order: impl DoubleEndedIterator<Item = usize>,
    ) -> Arc<Self> {
        let len = count(shape).or_panic();
        let (mut strides, mut span): (Strides, _) = (smallvec![0; shape.len()], 1);
        for axis in order.rev().filter(|&axis| shape[axis] > 1 && len > 0) {
            strides[axis] = span as isize;
            span *= shape[axis];
        }
        let shape = Axes::from_slice(shape);
        Arc::new(Self { kind, len, dense: true, shape, strides })
    }

    /// A dense form of this shape, in the same memory order as far as there is one.
    #[inline]
    pub fn packed(self: &Arc<Self>, kind: Kind) -> Arc<Self> {
        if self.dense && self.kind == kind { Arc::clone(self) } else { self.repacked(kind) }
    }

    fn repacked(&self, kind: Kind) -> Arc<Self> {
        if self.rank() < 2 || self.repeats() {
            Self::row_major(kind, &self.shape)
        } else {
            Self::ordered(kind, &self.shape, self.order().into_iter())
        }
    }

    /// The axes, slowest first.
    pub fn order(&self) -> Axes {
        let mut order: Axes = (0..self.rank()).collect();
        order.sort_by_key(|&axis| Reverse(self.strides[axis].unsigned_abs()));
        order
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Whether `axis` shows one element many times.
    pub fn repeats_along(&self, axis: usize) -> bool {
        self.strides[axis] == 0 && self.shape[axis] > 1 && self.len > 0
    }

    /// Whether every index shows the same element.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.strides.iter().all(|&stride| stride == 0)
    }

    pub fn repeats(&self) -> bool {
        !self.dense && (0..self.rank()).any(|axis| self.repeats_along(axis))
    }

    /// Whether both put each index at the same offset.
    #[inline]
    pub fn places_like(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.has_shape(&other.shape) && self.strides.iter().eq(&other.strides)
    }

    #[inline]
    pub fn has_shape(&self, shape: &[usize]) -> bool {
        self.shape.iter().eq(shape)
    }

    #[inline]
    pub fn layout(&self) -> Layout<'_> {
        Layout { shape: &self.shape, strides: &self.strides }
    }
}
