//! The race's worker for tensorops. Its argument is the front end: `macro` or `plan`.

mod calls;
mod limits;
mod run_time;

// What is used depends on the cases.
#[allow(unused_imports, clippy::match_single_binding)]
mod sites {
    use tensorops::ndarray::{Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};
    use tensorops::prelude::*;
    use tensorops_harness::{Call, Case};

    use crate::calls::{operand, target, visiting, writing};

    type Site = fn(&str, &Case) -> Box<dyn Call>;

    include!(concat!(env!("OUT_DIR"), "/sites.rs"));
}

fn main() {
    let through_macro = std::env::args().nth(1).is_none_or(|front| front == "macro");
    tensorops_harness::serve(|mode, case| match mode {
        "copy" => Ok(limits::copy(case)),
        "peak" | "peak-avx2" => limits::peak(mode, case),
        _ if mode == "first" || !through_macro => run_time::load(mode, case),
        _ => {
            let site = sites::find(mode, case).ok_or("the build has no call site for it")?;
            Ok(site(mode, case))
        }
    });
}
