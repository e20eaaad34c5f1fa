//! The labels and extents of networks on which orders are searched.

use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use tensorops::Network;

/// The arguments of [`Network::new`].
#[derive(Clone, Debug)]
pub struct Labels {
    /// The labels of each tensor.
    pub inputs: Vec<Vec<usize>>,
    /// The labels of the result.
    pub output: Vec<usize>,
    /// The extent of each label.
    pub extents: Vec<usize>,
}

impl Labels {
    /// A network with no output, whose labels all have one extent.
    pub fn closed(inputs: Vec<Vec<usize>>, extent: usize) -> Self {
        let labels = inputs.iter().flatten().max().map_or(0, |last| last + 1);
        Self { inputs, output: Vec::new(), extents: vec![extent; labels] }
    }

    /// A tensor on each vertex of a graph, and a label on each edge.
    pub fn of_graph(vertices: usize, edges: &[[usize; 2]], extent: usize) -> Self {
        let mut inputs = vec![Vec::new(); vertices];
        for (label, ends) in edges.iter().enumerate() {
            ends.iter().for_each(|&end| inputs[end].push(label));
        }
        Self::closed(inputs, extent)
    }

    /// A square lattice with open boundaries, row by row.
    pub fn lattice(side: usize, extent: usize) -> Self {
        Self::of_graph(side * side, &lattice_edges(side), extent)
    }

    /// A random graph with three edges of extent 2 at each of an even number of vertices.
    pub fn regular(vertices: usize, seed: u64) -> Self {
        Self::of_graph(vertices, &regular_edges(vertices, seed), 2)
    }

    /// Counts the independent sets of such a graph: each vertex is a label that four tensors hold.
    pub fn independent_sets(vertices: usize, seed: u64) -> Self {
        let weights = (0..vertices).map(|vertex| vec![vertex]);
        let exclusions = regular_edges(vertices, seed).into_iter().map(Vec::from);
        Self::closed(weights.chain(exclusions).collect(), 2)
    }

    /// The checked network.
    ///
    /// # Panics
    /// If the labels make none.
    pub fn network(&self) -> Network {
        Network::new(&self.inputs, &self.output, &self.extents).expect("the labels are valid")
    }
}

/// The bonds of a square lattice with open boundaries, whose sites are numbered row by row.
pub fn lattice_edges(side: usize) -> Vec<[usize; 2]> {
    let sites = 0..side * side;
    let across = sites.clone().filter(|site| site % side + 1 < side);
    let down = sites.skip(side).map(|site| [site - side, site]);
    across.map(|site| [site, site + 1]).chain(down).collect()
}

/// Pairs up three stubs of each vertex until no loop or double edge comes of it.
fn regular_edges(vertices: usize, seed: u64) -> Vec<[usize; 2]> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut stubs: Vec<usize> = (0..3 * vertices).map(|stub| stub / 3).collect();
    loop {
        stubs.shuffle(&mut rng);
        let edges = stubs.chunks(2).map(|e| [e[0].min(e[1]), e[0].max(e[1])]);
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable();
        if edges.iter().all(|[a, b]| a != b) && edges.is_sorted_by(|a, b| a < b) {
            return edges;
        }
    }
}
