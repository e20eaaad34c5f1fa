//! The `f64` cases of `networks.tsv`, on the tuned kernels and through permute-and-multiply.

use tensorops::ndarray::ArrayD;
use tensorops::prelude::*;
use tensorops_harness::Case;

use crate::operands;
use crate::stopwatch::{Stopwatch, duration, ratio};

pub fn against_matrixmultiply(stopwatch: &mut Stopwatch) {
    stopwatch.section("Networks: time over tensor!'s", &["tensor!", "matrixmultiply"]);
    let cases = Case::table(include_str!("../cases/networks.tsv"));
    for case in cases.filter(|case| case.dtype == "f64") {
        let (tensors, mut result) = (operands(&case), ArrayD::zeros(case.shape(&case.output)));
        let statement = statement(&case.name);
        let group = format!("network {}", case.name);
        let routes = [("tensor!", Kernel::Auto), ("matrixmultiply", Kernel::MatrixMultiply)];
        let [ours, permuted] = routes.map(|(name, kernel)| {
            let mut context = Context::new().with_kernel(kernel);
            stopwatch.time(&group, name, || statement(&mut context, &tensors, &mut result))
        });
        stopwatch.row(&case.name, &[duration(ours), ratio(permuted, ours)]);
    }
}

type Statement = fn(&mut Context, &[ArrayD<f64>], &mut ArrayD<f64>);

/// The statement for a case. What follows `@` in its name is a size, or a gate's qubits.
fn statement(name: &str) -> Statement {
    let family = name.split('@').next().filter(|&family| family != "gate");
    match family.unwrap_or(name) {
        "mps_transfer" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[c,d] = t[0][a,b] * t[1][a,s,c] * t[2][b,s,d]
            }
        },
        "dmrg_one_site" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[a,t,c] = t[0][a,w,b] * t[1][b,s,d] * t[2][w,t,s,v] * t[3][c,v,d]
            }
        },
        "dmrg_two_site" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[a,t,p,c] =
                    t[0][a,w,b] * t[1][b,s,u,d] * t[2][w,t,s,v] * t[3][v,p,u,z] * t[4][c,z,d]
            }
        },
        "ctmrg_corner" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[e,d,c,r] = t[0][a,b] * t[1][b,u,c] * t[2][e,l,a] * t[3][u,l,d,r]
            }
        },
        "peps_corner" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[e,d,D,c,r,R] =
                    t[0][a,b] * t[1][b,u,U,c] * t[2][e,l,L,a] * t[3][s,u,l,d,r] * t[4][s,U,L,D,R]
            }
        },
        "trg_plaquette" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[i,j,k,l] = t[0][a,b,i] * t[1][b,c,j] * t[2][c,d,k] * t[3][d,a,l]
            }
        },
        "mera_ternary" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[A,B,C,D] =
                    t[0][A,a,b,c] * t[1][b,d,e,f] * t[2][a,e,g,C] * t[3][c,h,d,i]
                    * t[4][f,i,g,j] * t[5][B,h,k,l] * t[6][j,k,l,D]
            }
        },
        "gate@20:0,1" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[Y,Z,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t] =
                    t[0][Y,Z,a,b] * t[1][a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t]
            }
        },
        "gate@20:10,13" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[a,b,c,d,e,f,g,h,i,j,Y,l,m,Z,o,p,q,r,s,t] =
                    t[0][Y,Z,k,n] * t[1][a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t]
            }
        },
        "gate@20:2,19" => |context, t, y| {
            tensor! {
                #[with(context)]
                y[a,b,Y,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,Z] =
                    t[0][Y,Z,c,t] * t[1][a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t]
            }
        },
        _ => panic!("{name} needs a statement here"),
    }
}
