//! A tensor type from outside the crates. It logs its primitives, which shows the pairwise order.

use std::cell::RefCell;

use tensorops::ndarray::{ArrayD, Dimension, IxDyn};
use tensorops::prelude::*;
use tensorops::storage::{
    Host, Input, Layout, Lifetime, Operand, Output, Storage, Target, View, ViewMut,
};

use crate::loops::{product, real};

/// Row-major elements in a `Vec`.
struct Flat<T> {
    elements: Vec<T>,
    shape: Vec<usize>,
}

struct Logged;

#[derive(Default)]
struct Log {
    /// The shape of each pairwise result.
    products: Vec<Vec<usize>>,
    temporaries: isize,
}

thread_local!(static LOG: RefCell<Log> = RefCell::default());

fn row_major(shape: &[usize]) -> Layout<'_> {
    Layout { shape, strides: &[] }
}

impl Storage for Logged {
    type Ref<'a, T: Scalar> = View<'a, T>;
    type Mut<'a, T: Scalar> = ViewMut<'a, T>;
    type Owned<T: Scalar> = Flat<T>;
    type Tensor<T: Scalar, D: Dimension> = Flat<T>;
    type Number<T: Scalar> = T;
    type Coefficient<T: Scalar> = T;

    fn layout<'a, T: Scalar>(a: &'a View<'_, T>) -> Layout<'a> {
        a.layout()
    }

    fn target_layout<'a, T: Scalar>(c: &'a ViewMut<'_, T>) -> Layout<'a> {
        c.layout()
    }

    fn alloc<T: Scalar>(shape: &[usize], lifetime: Lifetime) -> Result<Flat<T>, Error> {
        LOG.with_borrow_mut(|log| log.temporaries += isize::from(lifetime == Lifetime::Temporary));
        let elements = vec![T::zero(); shape.iter().product()];
        Ok(Flat { elements, shape: shape.to_vec() })
    }

    fn free<T: Scalar>(_: Flat<T>) {
        LOG.with_borrow_mut(|log| log.temporaries -= 1);
    }

    fn read<T: Scalar>(tensor: &Flat<T>) -> View<'_, T> {
        tensor.as_operand()
    }

    fn write<T: Scalar>(tensor: &mut Flat<T>) -> ViewMut<'_, T> {
        tensor.as_target()
    }

    fn reshape<T: Scalar>(tensor: Flat<T>, shape: &[usize]) -> Flat<T> {
        Flat { shape: shape.to_vec(), ..tensor }
    }

    fn finish<T: Scalar, D: Dimension>(tensor: Flat<T>) -> Flat<T> {
        tensor
    }

    fn trace<T: Scalar>(
        c: Output<'_, ViewMut<'_, T>, T>,
        a: Input<'_, View<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        Host::trace(c, a, context)
    }

    fn contract<T: Scalar>(
        c: Output<'_, ViewMut<'_, T>, T>,
        a: Input<'_, View<'_, T>>,
        b: Input<'_, View<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let mut shape = c.tensor.layout().shape.to_vec();
        shape.sort_unstable();
        LOG.with_borrow_mut(|log| log.products.push(shape));
        Host::contract(c, a, b, context)
    }

    fn scalar<T: Scalar>(a: View<'_, T>) -> Result<T, Error> {
        Host::scalar(a)
    }
}

impl<A: Scalar> Operand for Flat<A> {
    type Storage = Logged;
    type Elem = A;
    type Dim = IxDyn;

    fn as_operand<T: Scalar>(&self) -> View<'_, T> {
        View::strided(&self.elements, 0, row_major(&self.shape))
    }
}

impl<A: Scalar> Target for Flat<A> {
    fn as_target(&mut self) -> ViewMut<'_, A> {
        ViewMut::strided(&mut self.elements, 0, row_major(&self.shape))
    }
}

fn flat(shape: &[usize], seed: u64) -> Flat<f64> {
    let elements = real(shape, seed).into_iter().collect();
    Flat { elements, shape: shape.to_vec() }
}

#[test]
fn a_users_own_tensor_type() {
    let (a, b, alpha) = (flat(&[3, 3], 1), flat(&[3, 2], 2), 0.5);
    tensor! {
        c[i,j] := alpha * (a[i,k] + a[k,i]) * b[k,j];
        c[i,j] += a[i,k] * c[k,j];
    }
    let a_plain = real((3, 3), 1);
    let first = 0.5 * product(&(&a_plain + &a_plain.t()), &real((3, 2), 2));
    let expected = &first + product(&a_plain, &first);
    assert_eq!(tensor!(c[i,j] * c[i,j]), (&expected * &expected).sum());
    assert_eq!(ArrayD::from_shape_vec(c.shape, c.elements).unwrap(), expected.into_dyn());
    assert!(try_tensor!([i,j] := (b[i,k] + b[i,k]) * a[k,j]).is_err());
    let refusal = try_tensor!([i,j] := b[i,j] / b[i,j]).err().unwrap();
    assert!(refusal.to_string().contains("cannot divide element by element"));
    let (s, huge) = (2.0_f64.powi(600), Flat { elements: vec![2.0_f64.powi(700)], shape: vec![1] });
    assert_eq!(tensor!(huge[i] / s * huge[i] / s / s), 2.0_f64.powi(-400));
    assert_eq!(LOG.take().temporaries, 0);
}

/// The sorted shapes of the intermediates that made `_result`.
fn intermediates(_result: Flat<f64>) -> Vec<Vec<usize>> {
    let mut products = LOG.take().products;
    products.pop();
    products
}

#[test]
fn the_order_is_the_cheapest_unless_it_is_pinned() {
    let (a, b, x) = (flat(&[5, 6], 1), flat(&[6, 7], 2), flat(&[7], 3));
    let (cheap, dear) = ([vec![6]], [vec![5, 7]]);
    assert_eq!(intermediates(tensor!([i] := a[i,j] * b[j,k] * x[k])), cheap);
    assert_eq!(intermediates(tensor!([i] := (a[i,j] * b[j,k]) * x[k])), dear);
    assert_eq!(intermediates(tensor!([i] := conj(a[i,j] * b[j,k]) * x[k])), dear);
    assert_eq!(intermediates(tensor!(#[order(j, k)] [i] := a[i,j] * b[j,k] * x[k])), dear);
    assert_eq!(intermediates(tensor!(#[order(j)] [i] := a[i,j] * (b[j,k] * x[k]))), cheap);
    assert_eq!(intermediates(tensor!([..] := a[-1,2] * b[2,10] * x[10])), dear);
    assert_eq!(intermediates(tensor!([-1] := a[-1,2] * b[2,1] * x[1])), cheap);
    // A positive open label is not NCON.
    assert_eq!(intermediates(tensor!([0] := a[0,1] * b[1,2] * x[2])), cheap);
}

#[test]
fn ncon_labels_decide_what_parentheses_leave_open() {
    let (a, b, c, x) = (flat(&[4, 5], 1), flat(&[5, 6], 2), flat(&[6, 7], 3), flat(&[7], 4));
    let result = tensor!([..] := a[-1,1] * (b[1,2] * c[2,3] * x[3]));
    assert_eq!(intermediates(result), [vec![5, 7], vec![5]]);
}
