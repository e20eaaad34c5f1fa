//! `result = beta * c + alpha * op(a, b)` and its five gradients, as TensorOperations.jl 5.8.0's
//! ChainRules rules give them. Arrays are flat and row-major, and each number is `[re, im]`.

use serde_json::Value;
use tensorops::Holds;
use tensorops_ad::ndarray::{Array0, ArrayD, arr0};
use tensorops_ad::prelude::*;

use crate::rule::{Number, assert_close};

fn number<T: Number>(pair: &Value) -> T {
    T::from_parts(pair[0].as_f64().unwrap(), pair[1].as_f64().unwrap())
}

struct Case(Value);

impl Case {
    fn labels(&self, tensor: &str) -> &str {
        self.0[format!("{tensor}_labels")].as_str().unwrap()
    }

    fn flag(&self, name: &str) -> bool {
        self.0[name].as_bool().unwrap()
    }

    fn scalar<T: Number>(&self, name: &str) -> Array0<T> {
        arr0(number(&self.0[name]))
    }

    fn array<T: Number>(&self, name: &str, like: &str) -> ArrayD<T> {
        let extent = |label: char| self.0["extents"][label.to_string()].as_u64().unwrap() as usize;
        let shape: Vec<usize> = self.labels(like).chars().map(extent).collect();
        let numbers = self.0[name].as_array().unwrap().iter().map(number).collect();
        ArrayD::from_shape_vec(shape, numbers).unwrap()
    }

    fn operand<'a, O: At>(&self, name: &str, tensor: &'a O) -> tensorops::Labelled<'a, O> {
        let labelled = tensor.at(self.labels(name));
        if self.flag(&format!("conj_{name}")) { labelled.conj() } else { labelled }
    }

    fn check<A: Number, T: Number + Holds<A>>(&self) {
        let (a, old) = (Var::new(self.array::<A>("a", "a")), Var::new(self.array::<T>("c", "c")));
        let [alpha, beta] = ["alpha", "beta"].map(|name| Var::new(self.scalar::<T>(name)));
        let b = self.0.get("b").map(|_| Var::new(self.array::<T>("b", "b")));
        let mut c = old.clone();
        let (target, first) = (c.at_mut(self.labels("c")), self.operand("a", &a));
        match (&b, self.0["op"].as_str().unwrap()) {
            (Some(b), _) => tensorcontract::<_, _, Var<T, _>>(
                target,
                first,
                self.operand("b", b),
                &alpha,
                &beta,
            ),
            (None, "add") => tensoradd(target, first, &alpha, &beta),
            (None, _) => tensortrace(target, first, &alpha, &beta),
        }
        .unwrap();
        assert_close(&c.value(), &self.array("result", "c"));
        let g = c.pullback(&self.array::<T>("cotangent", "c"));
        assert_close(&g.wrt(&a), &self.array("grad_a", "a"));
        assert_close(&g.wrt(&old), &self.array("grad_c", "c"));
        assert_close(&g.wrt(&alpha), &self.scalar("grad_alpha"));
        assert_close(&g.wrt(&beta), &self.scalar("grad_beta"));
        if let Some(db) = g.wrt(&b) {
            assert_close(&db, &self.array("grad_b", "b"));
        }
    }
}

#[test]
fn pullbacks_match_tensoroperations() {
    let lines = include_str!("pullbacks.jsonl").lines();
    let cases: Vec<Case> = lines.map(|line| Case(serde_json::from_str(line).unwrap())).collect();
    assert_eq!(cases.len(), 30);
    for case in cases {
        match (case.flag("all_real"), case.flag("a_real")) {
            (true, _) => case.check::<f64, f64>(),
            (false, true) => case.check::<f64, Complex64>(),
            (false, false) => case.check::<Complex64, Complex64>(),
        }
    }
}
