//! A target that is also on the right gets the value that `:=` would give.

use std::cell::RefCell;

use tensorops::ndarray::{Array2, ArrayView1, array, s};
use tensorops::prelude::*;

use crate::loops::{complex, product, real, sum, table};

#[test]
fn transposes_in_place() {
    let mut a = array![[1, 2], [3, 4]];
    tensor!(a[i,j] = a[j,i]);
    assert_eq!(a, array![[1, 3], [2, 4]]);
    tensor!(a[i,j] -= a[j,i]);
    assert_eq!(a, array![[0, 1], [-1, 0]]);
}

#[test]
fn the_order_of_terms_does_not_matter() {
    let (l, r, start, e) = (real((3, 3), 1), real((4, 4), 2), real((3, 2, 4), 3), 0.5);
    let expected = table((3, 2, 4), |(i, j, k)| {
        sum(3, |a| sum(4, |b| l[[i, a]] * start[[a, j, b]] * r[[b, k]])) + e * start[[i, j, k]]
    });
    let (mut x, mut y) = (start.clone(), start);
    tensor!(x[i,j,k] = l[i,a] * x[a,j,b] * r[b,k] + e * x[i,j,k]);
    tensor!(y[i,j,k] = e * y[i,j,k] + l[i,a] * y[a,j,b] * r[b,k]);
    assert_eq!((&x, &y), (&expected, &expected));
}

#[test]
fn views_indices_and_guards_of_the_target_count() {
    let m = real((3, 3), 1);
    let mut c = m.clone();
    tensor!(c.row_mut(0)[i] = c.column(2)[i] + { c[[0, 0]] } * c.row(0)[i]);
    assert_eq!(c.row(0), table(3, |i| m[[i, 2]] + m[[0, 0]] * m[[0, i]]));

    let mut list = [m.clone(), real((3, 3), 2)];
    tensor!(list[1][i,j] = list[0][i,k] * list[0][k,j]);
    assert_eq!(list[1], product(&m, &m));

    let cell = RefCell::new(m.clone());
    tensor!(cell.borrow_mut()[i,j] = cell.borrow()[j,i]);
    assert_eq!(cell.into_inner(), m.t());

    let mut v = array![1, 2, 3];
    tensor!((&mut v)[i] = ArrayView1::from(&v).slice(s![..;-1])[i]);
    assert_eq!(v, array![3, 2, 1]);
}

#[test]
fn a_diagonal_or_wider_target_may_be_read() {
    let mut d = array![[1, 2], [3, 4]];
    tensor!(d[i,i] = d[i,k] * d[k,i]);
    assert_eq!(d, array![[7, 0], [0, 22]]);

    let mut z = complex(3, 1);
    let expected = z.mapv(|z| Complex64::from(z.im));
    tensor!(z[i] = z.mapv(|z| z.im)[i]);
    assert_eq!(z, expected);
}

struct Chain {
    state: Array2<f64>,
    gates: (Array2<f64>, Array2<f64>),
    j: f64,
}

impl Chain {
    fn state(&self) -> &Array2<f64> {
        &self.state
    }

    fn step(&mut self) {
        tensor! {
            self.gates.1[i,j] = self.j * self.gates.0[j,i];
            self.state[i,j] = self.gates.1[i,k] * self.state[k,j];
            self.state[i,j] += self.state()[j,i];
        }
    }
}

#[test]
fn field_paths_are_followed() {
    let (state, gate) = (real((3, 3), 1), real((3, 3), 2));
    let expected = 2.0 * product(&gate.t(), &state);
    let gates = (gate, real((3, 3), 3));
    let mut chain = Chain { state, gates, j: 2.0 };
    chain.step();
    assert_eq!(chain.state, &expected + &expected.t());
}
