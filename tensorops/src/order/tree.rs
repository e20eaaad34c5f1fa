//! A contraction order as a tree without a root, in which any branch can move anywhere.
//!
//! The output is a leaf like the inputs. A step is then a vertex with three edges, and costs the
//! volume of their labels whichever of them leads to the output.

use super::graph::Legs;
use super::legs::LegSet;
use super::{Graph, Pair};

/// One end of an edge: `4 * vertex + slot`, or `LEAF + number` at a leaf. The output is the leaf
/// after the last input.
pub(super) type End = u32;
pub(super) const LEAF: End = 1 << 31;

/// The other two ends at the same vertex.
#[inline(always)]
pub(super) fn beside(end: End) -> [End; 2] {
    let (vertex, slot) = (end & !3, end & 3);
    [vertex | (0b00_10_01 >> (2 * slot) & 3), vertex | (0b01_00_10 >> (2 * slot) & 3)]
}

/// What the search makes small: multiplications, plus a charge on each intermediate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tariff {
    /// The charge for each element.
    pub per_element: f64,
    /// Intermediates with more elements than this pay steeply more.
    pub most_elements: f64,
}

impl Tariff {
    pub const FREE: Self = Self { per_element: 0.0, most_elements: f64::INFINITY };

    pub fn capped(self, most_elements: f64) -> Self {
        Self { most_elements, ..self }
    }

    /// The multiplications and charges of a fully contracted graph.
    pub fn score(&self, order: &Graph) -> f64 {
        let charges = order.intermediates().map(|size| self.charge(size));
        order.cost() + if *self == Self::FREE { 0.0 } else { charges.sum() }
    }

    #[inline(always)]
    pub fn charge(&self, size: f64) -> f64 {
        let excess = size / self.most_elements;
        size * (self.per_element + if excess > 1.0 { 1024.0 * excess } else { 0.0 })
    }
}

#[derive(Clone)]
pub(super) struct Vertex<L> {
    legs: [L; 3],
    far: [End; 3],
    pub cost: f64,
}

#[derive(Clone)]
pub(super) struct Tree<'a, L> {
    pub vertices: Vec<Vertex<L>>,
    /// What [`LegSet::volume`] reads.
    pub table: &'a [f64],
    pub tariff: Tariff,
    /// The vertex that the annealer visits next.
    pub cursor: usize,
}

impl<'a> Tree<'a, Legs> {
    pub fn of_lists(order: &'a Graph, tariff: Tariff) -> Self {
        let wide = |&label: &u32| order.extents[label as usize] > 1.0;
        let legs = |labels: &[u32]| labels.iter().copied().filter(wide).collect();
        Self::new(order, legs, &order.extents, tariff)
    }
}

impl<'a, L: LegSet> Tree<'a, L> {
    /// The tree of a graph that is fully contracted, from at least two inputs.
    pub fn new(
        order: &Graph,
        legs: impl Fn(&[u32]) -> L,
        table: &'a [f64],
        tariff: Tariff,
    ) -> Self {
        let inputs = order.inputs();
        let mut vertices: Vec<Vertex<L>> = Vec::with_capacity(inputs - 1);
        for (step, &[a, b]) in order.pairs.iter().enumerate() {
            let mut far = [a, b, 0].map(|tensor| LEAF + tensor as End);
            far[2] = LEAF + inputs as End;
            for (slot, tensor) in [a, b].into_iter().enumerate() {
                if let Some(earlier) = tensor.checked_sub(inputs) {
                    far[slot] = 4 * earlier as End + 2;
                    vertices[earlier].far[2] = (4 * step + slot) as End;
                }
            }
            let legs = [a, b, inputs + step].map(|tensor| legs(&order.legs[tensor]));
            let cost = legs[0].joint_volume(&legs[1], table);
            vertices.push(Vertex { legs, far, cost });
        }
        Self { vertices, table, tariff, cursor: 0 }
    }

    #[inline(always)]
    pub fn legs(&self, end: End) -> &L {
        &self.vertices[end as usize / 4].legs[end as usize % 4]
    }

    /// The other end of the same edge.
    #[inline(always)]
    pub fn far(&self, end: End) -> End {
        self.vertices[end as usize / 4].far[end as usize % 4]
    }

    #[inline(always)]
    pub fn cost(&self, end: End) -> f64 {
        self.vertices[end as usize / 4].cost
    }

    #[inline(always)]
    pub fn is_charged(&self) -> bool {
        self.tariff != Tariff::FREE
    }

    #[inline(always)]
    pub fn charge(&self, legs: &L) -> f64 {
        if !self.is_charged() {
            return 0.0;
        }
        self.tariff.charge(legs.volume(self.table))
    }

    /// The multiplications and charges of the whole order.
    #[inline(always)]
    pub fn score(&self) -> f64 {
        let mut score = self.vertices.iter().map(|vertex| vertex.cost).sum();
        if self.is_charged() {
            for end in (0..4 * self.vertices.len() as End).filter(|end| end % 4 < 3) {
                if self.far(end) < end {
                    score += self.charge(self.legs(end));
                }
            }
        }
        score
    }

    /// Joins `end` to `far` by an edge with these legs.
    #[inline(always)]
    pub fn link(&mut self, end: End, far: End, legs: L) {
        if far < LEAF {
            let vertex = &mut self.vertices[far as usize / 4];
            (vertex.far[far as usize % 4], vertex.legs[far as usize % 4]) = (end, legs.clone());
        }
        let vertex = &mut self.vertices[end as usize / 4];
        (vertex.far[end as usize % 4], vertex.legs[end as usize % 4]) = (far, legs);
    }

    /// Brings a vertex's cost up to date with its legs.
    #[inline(always)]
    pub fn reprice(&mut self, end: End) {
        let vertex = &mut self.vertices[end as usize / 4];
        vertex.cost = vertex.legs[0].joint_volume(&vertex.legs[1], self.table);
    }

    /// Exchanges the branches at `a` and `b`, whose vertices are joined by the edge at `bridge`,
    /// an end beside `a`.
    #[inline(always)]
    pub fn swap(&mut self, a: End, bridge: End, b: End) {
        let (from_a, from_b) = (self.legs(a).clone(), self.legs(b).clone());
        let (far_a, far_b, across) = (self.far(a), self.far(b), self.far(bridge));
        let (by_a, by_b) = (self.legs(third(a, bridge)), self.legs(third(b, across)));
        let middle = L::between([by_a, &from_b], [by_b, &from_a]);
        self.link(a, far_b, from_b);
        self.link(b, far_a, from_a);
        self.link(bridge, across, middle);
        self.reprice(a);
        self.reprice(b);
    }

    /// The order, with the steps of each branch together.
    pub fn pairs(&self) -> Vec<Pair> {
        let inputs = self.vertices.len() + 1;
        let ends = (0..4 * self.vertices.len() as End).filter(|end| end % 4 < 3);
        let mut pending: Vec<_> = ends.filter(|&e| self.far(e) == LEAF + inputs as End).collect();
        // Parents come before their children here, so the reverse can be executed.
        let mut steps = Vec::with_capacity(inputs - 1);
        while let Some(end) = pending.pop() {
            let children = beside(end).map(|end| self.far(end));
            pending.extend(children.into_iter().filter(|&child| child < LEAF));
            steps.push((end, children));
        }
        let mut numbers = vec![0; inputs - 1];
        for (step, (end, _)) in steps.iter().rev().enumerate() {
            numbers[*end as usize / 4] = inputs + step;
        }
        let number = |end: End| match end.checked_sub(LEAF) {
            Some(input) => input as usize,
            None => numbers[end as usize / 4],
        };
        steps.iter().rev().map(|step| step.1.map(number)).collect()
    }
}

/// The remaining end at the vertex of two others.
#[inline(always)]
pub(super) fn third(a: End, b: End) -> End {
    (a & !3) | (3 - (a & 3) - (b & 3))
}
