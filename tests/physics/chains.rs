//! Circuits on a matrix product state against their state vectors, from product states at special angles.

use tensorops_ad::ndarray::{Array, Array1, Array2, Ix0, Ix1, Ix3, Ix4, IxDyn, array};
use tensorops_ad::prelude::*;

use crate::lost_rank::ABSORBS;
use crate::rule::{Random, assert_fails};

type Gate = Var<f64, Ix4>;

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// A rotation of both qubits together, which entangles in first order.
    Joint,
    /// A rotation of each, and then a controlled NOT or Z. Z entangles only in second order.
    Not,
    Z,
}

#[derive(Clone, Copy, Debug)]
struct Circuit {
    kind: Kind,
    qubits: usize,
    layers: usize,
    is_ladder: bool,
}

impl Circuit {
    fn bonds(&self) -> Vec<usize> {
        let mut layer = Vec::from_iter(0..self.qubits - 1);
        layer.sort_by_key(|bond| !self.is_ladder && bond % 2 == 1);
        layer.repeat(self.layers)
    }

    fn gates(&self, angles: &Var<f64, Ix1>) -> impl Iterator<Item = (usize, Gate)> {
        let (one, y) = (Array2::<f64>::eye(2), array![[0.0, -1.0], [1.0, 0.0]]);
        let (x, z, up) = (y.abs(), array![[1.0, 0.0], [0.0, -1.0]], array![[1.0, 0.0], [0.0, 0.0]]);
        self.bonds().into_iter().enumerate().map(move |(n, bond)| {
            let [first, second] = [0, 1].map(|side| angles.get(2 * n + side));
            let [p, q] = [&first, &second].map(|t| tensor!([i,j] := t.cos() * one[i,j] + t.sin() * y[i,j]));
            let (down, target) = (&one - &up, if matches!(self.kind, Kind::Not) { &x } else { &z });
            let gate = match self.kind {
                Kind::Joint => tensor!([s,t,u,v] := first.cos() * one[s,u] * q[t,v] + first.sin() * y[s,u] * x[t,w] * q[w,v]),
                _ => tensor!([s,t,u,v] := (up[s,a] * one[t,b] + down[s,a] * target[t,b]) * p[a,u] * q[b,v]),
            };
            (bond, gate)
        })
    }

    fn dense(&self, angles: &Var<f64, Ix1>) -> Var<f64, Ix0> {
        let mut state = Var::zeros(vec![2; self.qubits]);
        state.set(vec![0; self.qubits], 1.0);
        measured(
            &self
                .gates(angles)
                .fold(state, |state, (bond, gate)| state.apply(&gate, &[bond, bond + 1]).unwrap()),
        )
    }

    fn chain(
        &self,
        angles: &Var<f64, Ix1>,
        cut: Cut,
        absorb: Absorb,
    ) -> Result<Var<f64, Ix0>, Error> {
        let mut sites: Vec<Var<f64, Ix3>> =
            vec![Var::constant(array![[[1.0], [0.0]]]); self.qubits];
        for (n, gate) in self.gates(angles) {
            tensor!(theta[a,s,t,b] := gate[s,t,u,v] * sites[n][a,u,k] * sites[n + 1][k,v,b]);
            (sites[n], sites[n + 1]) =
                try_tensor!([a,s,k], [k,t,b] := split(theta[a,s,t,b], cut, absorb))?;
        }
        let joined = |state, site: &Var<f64, Ix3>| {
            let state: Var<f64, _> = state;
            tensor!([(p,s),b] := state[p,a] * site[a,s,b])
        };
        Ok(measured(&sites.iter().fold(Var::constant(array![[1.0]]), joined).into_dyn()))
    }
}

/// Depends on every amplitude in first and in second order.
fn measured(state: &Var<f64, IxDyn>) -> Var<f64, Ix0> {
    let (state, random) = (state.flatten(), &mut Random::new(1));
    let [u, v]: [Array1<f64>; 2] = [(); 2].map(|()| random.array(state.len()));
    tensor!(u[i] * state[i] * v[j] * state[j])
}

fn points(circuit: &Circuit) -> [Array1<f64>; 3] {
    let generic: Array1<f64> = Random::new(2).array(2 * circuit.bonds().len());
    let some_zeros =
        Array::from_shape_fn(generic.len(), |n| if n % 3 == 2 { generic[n] } else { 0.0 });
    [&generic * 0.0, some_zeros, generic]
}

fn circuits(qubits: usize, layers: usize) -> impl Iterator<Item = Circuit> {
    let kinds = [Kind::Joint, Kind::Not, Kind::Z].into_iter();
    kinds.flat_map(move |kind| {
        [false, true].map(|is_ladder| Circuit { kind, qubits, layers, is_ladder })
    })
}

#[track_caller]
fn assert_near(
    got: &Array1<f64>,
    expected: &Array1<f64>,
    tolerance: f64,
    what: impl std::fmt::Debug,
) {
    let error = (got - expected).abs().sum() / (1.0 + expected.abs().sum());
    assert!(error < tolerance, "{what:?} is off by {error:e}");
}

#[test]
fn a_chain_has_the_gradient_and_the_curvature_of_its_state_vector() {
    for (circuit, absorb) in
        circuits(5, 2).flat_map(|circuit| ABSORBS.map(|absorb| (circuit, absorb)))
    {
        for (n, angles) in points(&circuit).iter().enumerate() {
            let (v, what) = (Random::new(3).array(angles.len()), (circuit, absorb, n));
            let chain = |x: &Var<f64, Ix1>| circuit.chain(x, Cut::rank(64), absorb);
            let (gradient, product) = hvp(|x| circuit.dense(x), angles, &v);
            let (_, got) = value_and_grad(&Var::constant(angles.view()), chain).unwrap();
            assert_near(&got.into_value(), &gradient, 1e-11, what);
            assert_near(&hvp(chain, angles, &v).1, &product, 1e-9, what);
            assert!((jvp(chain, angles, &v).1[()] - gradient.dot(&v)).abs() < 1e-9, "{what:?}");
        }
    }
}

#[test]
fn the_rank_that_holds_any_state_is_room_enough_for_a_gradient() {
    for (circuit, absorb) in
        circuits(8, 3).flat_map(|circuit| ABSORBS.map(|absorb| (circuit, absorb)))
    {
        let angles = Var::new(points(&circuit)[0].view());
        let expected = circuit.dense(&angles).grad(&angles).into_value();
        let got =
            circuit.chain(&angles, Cut::rank(16), absorb).and_then(|loss| loss.try_grad(&angles));
        assert_near(
            &got.unwrap_or_else(|e| panic!("{circuit:?} {absorb:?} {e}")).into_value(),
            &expected,
            1e-8,
            (circuit, absorb),
        );
    }
}

#[test]
fn without_room_the_gradient_is_right_or_an_error_and_a_nearby_start_works() {
    let mut errors = 0;
    for (circuit, absorb) in
        circuits(8, 3).flat_map(|circuit| ABSORBS.map(|absorb| (circuit, absorb)))
    {
        let gradient = |angles: &Array1<f64>| {
            value_and_grad(&Var::constant(angles.view()), |x| {
                circuit.chain(x, Cut::rank(4), absorb)
            })
        };
        let [zeros, _, generic] = points(&circuit);
        match gradient(&zeros) {
            Ok((_, got)) => {
                let (_, expected) = value_and_grad(&Var::constant(zeros), |x| circuit.dense(x));
                assert_near(&got.into_value(), &expected.into_value(), 1e-8, (circuit, absorb));
            }
            refused => {
                errors += 1;
                assert_fails("start slightly away", refused);
                assert!(gradient(&(generic * 1e-2)).unwrap().1.norm().item() > 0.1);
            }
        }
    }
    assert!(errors > 0);
}
