//! Plans on several processes against the same plans on one.

use std::ops::ControlFlow;

use tensorops::ErrorKind;
use tensorops_ad::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::loops::{self, assert_close};

/// Runs `test` on 2 and on 3 ranks that reach each other through shared memory and loopback.
#[cfg(feature = "mpi")]
fn under_mpirun(test: impl FnOnce()) {
    let mpirun = "mpirun --timeout 120 --oversubscribe --allow-run-as-root --bind-to none \
        --mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none \
        --mca oob_tcp_if_include lo --mca plm isolated -n";
    let launchers = ["2", "3"].map(|ranks| mpirun.split_whitespace().chain([ranks]).collect());
    crate::process::launched(&launchers, test);
}

#[cfg(feature = "mpi")]
fn on_ranks(test: impl FnOnce(Cluster)) {
    under_mpirun(|| {
        let cluster = Cluster::world().unwrap();
        assert!(cluster.size() > 1);
        test(cluster);
    });
}

/// Without MPI, the same programs run on this process alone.
#[cfg(not(feature = "mpi"))]
fn on_ranks(test: impl FnOnce(Cluster)) {
    test(Cluster::world().unwrap());
}

fn lattice() -> Labels {
    let mut labels = Labels::lattice(4, 3);
    labels.output = vec![5];
    labels
}

#[test]
fn ranks_share_the_slices_of_values_and_gradients() {
    on_ranks(|cluster| {
        let (labels, mut own) = (lattice(), 0.0);
        let plan =
            labels.network().search().steps(5000).min_slices(400).on(&cluster).plan().unwrap();
        let alone = labels.network().search().plan().unwrap();
        let arrays = loops::operands(&labels, loops::complex);
        let expected = alone.run(&arrays).unwrap();
        let runner = plan.runner().progress(|now| {
            own = now.done as f64;
            ControlFlow::Continue(())
        });
        assert_close(&runner.run(&arrays).unwrap(), &expected);
        assert!((own - plan.slices() / cluster.size() as f64).abs() < 1.0);
        let scaled = plan.run_scaled(&arrays).unwrap();
        assert_close(&(scaled.mantissa * f64::exp2(scaled.exponent as f64)), &expected);

        let vars: Vec<_> = arrays.into_iter().map(Var::new).collect();
        let [shared, single] =
            [&plan, &alone].map(|plan| plan.run(&vars).unwrap().norm().backward());
        for var in &vars {
            assert_close(&shared.wrt(var).to_owned(), &single.wrt(var).to_owned());
        }
    });
}

#[test]
fn networks_with_too_few_slices_and_second_derivatives_are_right_too() {
    on_ranks(|cluster| {
        for seed in 0..30 {
            let labels = loops::random_network(seed);
            let plan = labels.network().search().on(&cluster).plan().unwrap();
            let integers = loops::operands(&labels, loops::integer);
            assert_eq!(
                plan.run(&integers).unwrap(),
                loops::contract(&labels, &integers),
                "seed {seed}"
            );
        }
        // The sum of cubes has the second derivative 6 x.
        let labels = Labels::closed(vec![vec![0]; 3], 6);
        let plan = labels.network().search().on(&cluster).plan().unwrap();
        let array = loops::operands(&labels, loops::real).remove(0);
        let x = Var::new(array.clone());
        let second = plan.run([&x; 3]).unwrap().sum().grad(&x).sum().grad(&x);
        assert_close(&second.into_value(), &(array * 6.0));
    });
}

#[test]
fn a_failure_on_the_last_rank_is_an_error_on_all() {
    on_ranks(|cluster| {
        let (labels, odd) = (lattice(), cluster.rank() + 1 == cluster.size());
        let search = || labels.network().search().min_slices(9).on(&cluster);
        let failed = if odd { search().max_bytes::<f64>(1) } else { search() };
        assert!(failed.plan().is_err());
        let failed = if odd { search().pairs(&[]) } else { search() };
        assert!(failed.plan().unwrap_err().to_string().contains("but 0 were given"));

        let (plan, arrays) = (search().plan().unwrap(), loops::operands(&labels, loops::real));
        let mut misshapen = arrays.clone();
        misshapen.swap(0, if odd { 5 } else { 0 });
        assert!(plan.run(&misshapen).unwrap_err().to_string().contains("operand 0 has shape"));
        let stopping = plan.runner().progress(|now| match odd && now.done == 1 {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
        assert_eq!(stopping.run(&arrays).unwrap_err().kind(), ErrorKind::Stopped);

        // The cluster is still in step.
        let alone = labels.network().search().plan().unwrap();
        assert_close(&plan.run(&arrays).unwrap(), &alone.run(&arrays).unwrap());
    });
}

#[cfg(feature = "mpi")]
#[test]
fn ranks_that_differ_or_leave_are_an_error_on_all() {
    on_ranks(|cluster| {
        let odd = cluster.rank() == 1;
        let other =
            Labels::lattice(4, if odd { 2 } else { 3 }).network().search().on(&cluster).plan();
        assert!(other.unwrap_err().to_string().contains("ranks 0 and 1 disagree"));

        let plan = lattice().network().search().on(&cluster).plan().unwrap();
        let reals = loops::operands(&lattice(), loops::real);
        let mixed = match odd {
            true => plan.run(&loops::operands(&lattice(), loops::complex)).map(drop),
            false => plan.run(&reals).map(drop),
        };
        assert!(mixed.unwrap_err().to_string().contains("ranks 0 and 1 disagree"));
        if !odd {
            for _ in 0..2 {
                assert!(plan.run(&reals).unwrap_err().to_string().contains("rank 1 left"));
            }
        }
    });
}

#[test]
fn ranks_agree_to_run_again_when_a_slice_of_one_underflows() {
    on_ranks(|cluster| {
        let network = Network::from_einsum("si,si->", &[&[6, 2], &[6, 2]]).unwrap();
        let plan = network.search().on(&cluster).plan().unwrap();
        let [a, b] = [900, -900].map(|power| {
            let entry = |(s, i)| if s == 5 { 2_f64.powi([power, -power][i]) } else { 1.0 };
            tensorops::ndarray::Array2::from_shape_fn((6, 2), entry)
        });
        let sum = plan.run_scaled([&a, &b]).unwrap();
        assert_eq!((sum.mantissa[[]], sum.exponent), (1.5, 3));
    });
}

/// Shares a dot product among the ranks, and checks it.
#[cfg(feature = "mpi")]
fn share_a_sum(cluster: &Cluster) -> Result<Plan, Error> {
    let plan = Network::from_einsum("i,i->", &[&[6], &[6]])?.search().on(cluster).plan()?;
    let ones = tensorops::ndarray::Array1::<f64>::ones(6);
    assert_eq!(plan.run([&ones; 2])?[[]], 6.0);
    Ok(plan)
}

#[cfg(feature = "mpi")]
#[test]
fn a_cluster_outlives_the_thread_that_made_it() {
    under_mpirun(|| {
        for _ in 0..2 {
            let worker = std::thread::spawn(|| share_a_sum(&Cluster::world()?).map(drop));
            worker.join().unwrap().unwrap();
            assert!(!mpi::environment::is_finalized());
        }
    });
}

#[cfg(feature = "mpi")]
#[test]
fn a_program_that_runs_mpi_itself_is_left_alone() {
    use mpi::traits::{Communicator, CommunicatorCollectives};

    under_mpirun(|| {
        let universe = mpi::initialize().unwrap();
        let (world, rank) = (universe.world(), universe.world().rank());
        // Only the first rank keeps its plan over the program's own collective.
        let plan = Some(share_a_sum(&Cluster::world().unwrap()).unwrap()).filter(|_| rank == 0);
        let mut ranks = vec![0; world.size() as usize];
        world.all_gather_into(&rank, &mut ranks[..]);
        assert_eq!(ranks, Vec::from_iter(0..world.size()));
        drop(plan);

        // The program asked for a thread level that allows calls from this thread only.
        let cluster = Cluster::world().unwrap();
        let elsewhere = std::thread::scope(|s| s.spawn(|| share_a_sum(&cluster)).join().unwrap());
        assert!(elsewhere.unwrap_err().to_string().contains("the thread that initialised it"));
        share_a_sum(&cluster).unwrap();

        if rank != 1 {
            assert!(share_a_sum(&cluster).unwrap_err().to_string().contains("rank 1 left"));
        }
        drop(universe);
        assert!(share_a_sum(&cluster).unwrap_err().to_string().contains("finalised"));
    });
}
