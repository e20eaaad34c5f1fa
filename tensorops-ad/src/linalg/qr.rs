//! The derivative of QR.

use tensorops::Error;
use tensorops::internal::linalg::{Factors, invert_upper};

use super::matrices::{add_product, matrix_of, product, table};
use crate::failure::refuse;
use crate::graph::{Node, Pull, Rule};
use crate::value::{Value, dispatch};

/// The constant factors of `a` as functions of it.
pub fn attach(found: Factors<Node, Node>, a: &Node) -> Result<Factors<Node, Node>, Error> {
    let (size, r) = (found.bond, found.right.expect("QR has two factors"));
    let outputs = vec![found.left.value, r.first_columns(size).value.into_row_major()];
    let mut factors =
        Node::record_many(outputs, &[a.first_columns(size)], |outputs| Tall(outputs.to_vec()));
    // The columns of a wide matrix beyond the first square do not affect Q.
    if size < a.shape()[1] {
        factors[1] = product(&factors[0].adjoint(), a)?.stored(|_| r.value);
    }
    Ok(Factors {
        right: factors.pop(),
        left: factors.remove(0),
        values: None,
        bond: size,
        discarded: 0.0,
    })
}

/// Q and R of a matrix that is not wide.
struct Tall(Vec<Value>);

impl Rule for Tall {
    /// `(G_Q + Q (T + T^H)) R^-H`, where T is the lower half of `R G_R^H - G_Q^H Q`.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let [q, r] = [0, 1].map(|place| pull.output(place, &self.0[place]));
        let (mut g_q, mut m) = (pull.cotangent_of(0), None);
        if let Some(g_r) = pull.cotangent_of(1) {
            add_product(&mut m, 1.0, &r, &g_r.adjoint())?;
        }
        if let Some(g_q) = &g_q {
            add_product(&mut m, -1.0, &g_q.adjoint(), &q)?;
        }
        let half = table(r.kind().real(), [r.shape()[0]; 2], |i, j| {
            f64::from(i > j) + 0.5 * f64::from(i == j)
        });
        let lower = m.expect("an output has a cotangent") * &half;
        add_product(&mut g_q, 1.0, &q, &(lower.adjoint() + &lower))?;
        let g = product(&g_q.expect("it was just written"), &inverse(&r, q.shape()[0])?.adjoint())?;
        pull.add(0, g);
        Ok(())
    }
}

/// The inverse of the R of a matrix with this many rows.
fn inverse(r: &Node, rows: usize) -> Result<Node, Error> {
    let (n, plain) = (r.shape()[0], r.detached());
    let rounding = 4.0 * r.kind().epsilon() * (rows as f64).sqrt();
    for (j, pivot) in plain.diagonal().numbers().into_iter().enumerate() {
        if pivot.re <= rounding * plain.index(1, &[j]).size() {
            refuse!(
                Gradient,
                "`qr` has no derivative here, since column {j} of its matrix depends on those \
                 before it: use `split`, which drops the zero singular values"
            );
        }
    }
    let found = dispatch!(r.kind(), F => matrix_of(invert_upper(r.value.dense::<F>(), n), &[n, n]));
    Ok(Node::record(found.value, [r.edge()], |inverse| Inverse(inverse.clone())))
}

struct Inverse(Value);

impl Rule for Inverse {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let adjoint = pull.output(0, &self.0).adjoint();
        let g = product(&product(&adjoint, &pull.cotangent())?, &adjoint)?;
        pull.add(0, -g);
        Ok(())
    }
}
