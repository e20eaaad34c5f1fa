//! What can only go wrong at run time: the user's names, the caller's line, and nothing written.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::thread;

use tensorops::ErrorKind;
use tensorops::ndarray::{Array1, array};
use tensorops::prelude::*;

use crate::loops::real;

fn message<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn extents_are_reported_in_the_users_names() {
    let (env, n, b) = ([real((2, 3), 1), real((2, 1), 2)], 0, real((4, 3), 3));
    assert_eq!(
        message(try_tensor!([a,b] := env[n][a,c] * b[c,b])),
        "label `c` has extent 3 in `env[n]` (axis 1) but 4 in `b` (axis 0)"
    );
    assert_eq!(
        message(try_tensor!([i,j] := env[n + 1][i,'k] * b.t()['k,j])),
        "label `'k` has extent 1 in `env[n + 1]` (axis 1) but 3 in `b.t()` (axis 0)"
    );
    assert_eq!(
        message(try_tensor!([i,j] := (b[i,k] - 2 * b[i,k]) * b[k,j])),
        "label `k` has extent 3 in `(b[i,k] - 2 * b[i,k])` (axis 1) but 4 in `b` (axis 0)"
    );
    let dynamic = b.into_dyn();
    assert_eq!(
        message(try_tensor!([i] := dynamic[i])),
        "`dynamic` has rank 2 (shape [4, 3]) but 1 label(s)"
    );
}

#[test]
fn a_failing_statement_writes_nothing() {
    let (a, short) = (real((3, 3), 1), real((3, 2), 2));
    let mut c = a.clone();
    let results = [
        try_tensor!(c[i,j] = a[j,i] + short[i,j]),
        try_tensor!(c[i,j] += a[j,i] + (a[i,k] + short[i,k]) * a[k,j]),
        try_tensor!(c[i,j] = a[j,i] + a[i,j] / short[k,k]),
        try_tensor!(c[i,j] = c[i,k] * short[k,j]),
        try_tensor!(c[i,(j,l)] = a[i,j] * short.row(0)[l]),
        try_tensor! { t[i,j] := short[j,i]; t[i,j] = a[i,j]; c[i,j] = a[j,i] },
    ];
    assert_eq!(c, a);
    assert_eq!(
        message(results[4].clone()),
        "label `(j,l)` has extent 6 in `a[i,j] * short.row(0)[l]` (axis 1) but 3 in `c` (axis 1)"
    );
    for result in results {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Shape);
    }
}

#[test]
fn numbers_that_do_not_fit_integers_are_errors() {
    let (x, mut y, zero) = (array![1_i8, 2], array![5_i8, 6], 0);
    assert_eq!(
        message(try_tensor!(y[i] = x[i] + 0.5 * x[i])),
        "the literal `0.5` is not a value of the element type `i8`"
    );
    for result in [
        try_tensor!(y[i] = 300 * x[i]),
        try_tensor!(y[i] = x[i] + x[i] / zero),
        try_tensor!(y[i] = (1 / zero) * x[i]),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Value);
    }
    assert_eq!(y, array![5, 6]);
    assert_eq!(tensor!([i] := 2.0 * x[i]), array![2, 4]);
}

#[test]
fn a_panic_names_the_statements_line() {
    let (x, mut y) = (real(2, 1), Array1::zeros(3));
    let (sender, receiver) = mpsc::channel();
    let (this_thread, others) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(at) if thread::current().id() == this_thread => {
            let _ = sender.send((at.file().to_owned(), at.line()));
        }
        _ => others(info),
    }));
    let line = line!() + 4;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        tensor! {
            t[i] := x[i];
            y[i] = t[i];
        }
    }));
    drop(panic::take_hook());
    assert_eq!(receiver.try_recv(), Ok((file!().to_owned(), line)));
    let text = outcome.unwrap_err().downcast::<String>().unwrap();
    assert_eq!(*text, "label `i` has extent 2 in `t` (axis 0) but 3 in `y` (axis 0)");
}
