//! The standard types that are trees.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use ndarray::{Array, ArrayView, Dimension};
use num_complex::Complex;
use tensorops::Error;
use tensorops::storage::Element;

use super::Tree;
use crate::graph::Node;
use crate::{Gradients, Var};

impl<T: Element, D: Dimension> Tree for Var<T, D> {
    type Owned = Self;
    type Gradient<'g> = ArrayView<'g, T, D>;

    fn visit(&self, visit: &mut dyn FnMut(&Node)) {
        visit(self.node());
    }

    fn rebuild(&self, node: &mut dyn FnMut(&Node) -> Node) -> Self {
        Self::from_node(node(self.node()))
    }

    fn gradient_in<'g>(&self, gradients: &'g Gradients) -> Result<ArrayView<'g, T, D>, Error> {
        gradients.view_of(self)
    }
}

impl<T: Tree + ?Sized> Tree for &T {
    type Owned = T::Owned;
    type Gradient<'g> = T::Gradient<'g>;

    fn visit(&self, visit: &mut dyn FnMut(&Node)) {
        T::visit(self, visit);
    }

    fn rebuild(&self, node: &mut dyn FnMut(&Node) -> Node) -> T::Owned {
        T::rebuild(self, node)
    }

    fn gradient_in<'g>(&self, gradients: &'g Gradients) -> Result<T::Gradient<'g>, Error> {
        T::gradient_in(self, gradients)
    }
}

/// Implements `Tree` for a container of trees, from its members in a fixed order, and from how to
/// collect a list of other things, in that order, into a container like it.
macro_rules! container {
    ([$($generics:tt)*] $Container:ty => $Owned:ty, $Gradient:ty; |$own:ident| $members:expr; $collect:expr) => {
        impl<T: Tree, $($generics)*> Tree for $Container {
            type Owned = $Owned;
            type Gradient<'g> = $Gradient;

            fn visit(&self, visit: &mut dyn FnMut(&Node)) {
                let $own = self;
                $members.for_each(|member| member.visit(visit));
            }

            fn rebuild(&self, node: &mut dyn FnMut(&Node) -> Node) -> Self::Owned {
                let $own = self;
                $collect($members.map(|member| member.rebuild(node)))
            }

            fn gradient_in<'g>(&self, gradients: &'g Gradients) -> Result<Self::Gradient<'g>, Error> {
                let $own = self;
                let list: Result<Vec<_>, _> = $members.map(|member| member.gradient_in(gradients)).collect();
                Ok($collect(list?.into_iter()))
            }
        }
    };
}
container!([] [T] => Vec<T::Owned>, Vec<T::Gradient<'g>>; |own| own.iter(); Vec::from_iter);
container!([] Vec<T> => Vec<T::Owned>, Vec<T::Gradient<'g>>; |own| own.iter(); Vec::from_iter);
container!([const N: usize] [T; N] => [T::Owned; N], [T::Gradient<'g>; N]; |own| own.iter(); array_of);
container!([] Option<T> => Option<T::Owned>, Option<T::Gradient<'g>>; |own| own.iter(); Iterator::last);
container!([] Box<T> => Box<T::Owned>, Box<T::Gradient<'g>>; |own| std::iter::once(&**own); box_of);
container!([K: Ord + Clone] BTreeMap<K, T> => BTreeMap<K, T::Owned>, BTreeMap<K, T::Gradient<'g>>;
    |own| own.values(); keyed(own.keys()));
container!([K: Ord + Hash + Clone] HashMap<K, T> => HashMap<K, T::Owned>, HashMap<K, T::Gradient<'g>>;
    |own| sorted(own).into_values(); keyed(sorted(own).into_keys()));

fn array_of<X, const N: usize>(mut list: impl Iterator<Item = X>) -> [X; N] {
    std::array::from_fn(|_| list.next().expect("the list has a member for each place"))
}

fn box_of<X>(list: impl Iterator<Item = X>) -> Box<X> {
    let [only] = array_of(list);
    Box::new(only)
}

fn keyed<'a, K: Clone + 'a, L: Iterator, M: FromIterator<(K, L::Item)>>(
    keys: impl Iterator<Item = &'a K>,
) -> impl FnOnce(L) -> M {
    |list| keys.cloned().zip(list).collect()
}

/// A hash map's entries in the order of their keys, which equal maps share.
fn sorted<K: Ord, T>(map: &HashMap<K, T>) -> BTreeMap<&K, &T> {
    map.iter().collect()
}

macro_rules! tuples {
    () => {};
    ($First:ident $($Rest:ident)*) => {
        tuples!(@one $First $($Rest)*);
        tuples!($($Rest)*);
    };
    (@one $($T:ident)*) => {
        #[expect(non_snake_case)]
        impl<$($T: Tree),*> Tree for ($($T,)*) {
            type Owned = ($($T::Owned,)*);
            type Gradient<'g> = ($($T::Gradient<'g>,)*);

            fn visit(&self, visit: &mut dyn FnMut(&Node)) {
                let ($($T,)*) = self;
                $($T.visit(visit);)*
            }

            fn rebuild(&self, node: &mut dyn FnMut(&Node) -> Node) -> Self::Owned {
                let ($($T,)*) = self;
                ($($T.rebuild(node),)*)
            }

            fn gradient_in<'g>(&self, gradients: &'g Gradients) -> Result<Self::Gradient<'g>, Error> {
                let ($($T,)*) = self;
                Ok(($($T.gradient_in(gradients)?,)*))
            }
        }
    };
}
tuples!(A B C D E F G H I J K L);

macro_rules! pass_through {
    (@[$($generics:tt)*] $Plain:ty) => {
        impl<$($generics)*> Tree for $Plain {
            type Owned = Self;
            type Gradient<'g> = Self;

            fn visit(&self, _: &mut dyn FnMut(&Node)) {}

            fn rebuild(&self, _: &mut dyn FnMut(&Node) -> Node) -> Self {
                Clone::clone(self)
            }

            fn gradient_in(&self, _: &Gradients) -> Result<Self, Error> {
                Ok(Clone::clone(self))
            }
        }
    };
    ($($Plain:ty),*) => {$(pass_through!(@[] $Plain);)*};
}
pass_through!((), bool, char, String, &'static str, f32, f64, Complex<f32>, Complex<f64>);
pass_through!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
pass_through!(@[T: Copy, D: Dimension] Array<T, D>);
