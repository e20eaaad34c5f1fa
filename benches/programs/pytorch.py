"""PyTorch's side of the race of whole programs: the algorithms of examples/dmrg and examples/ipeps.

It speaks as main.rs does. Each network is contracted pairwise, in its cheapest order.
"""

import json
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, einsum, tensordot

torch.set_default_dtype(torch.float64)
KRYLOV = 6
TOLERANCE = 1e-8


class Numbers:
    """Numbers from 0 to 1, the same as in main.rs."""

    def __init__(self) -> None:
        self.used = 0

    def take(self, *shape: int) -> Tensor:
        count = torch.Size(shape).numel()
        n = torch.arange(self.used + 1, self.used + count + 1)
        self.used += count
        return (n * n % 1_000_003 * 740_497 % 1_000_003 / 1_000_003).reshape(shape)


def lanczos(h: Callable[[Tensor], Tensor], v: Tensor) -> tuple[float, Tensor]:
    shape, v = v.shape, v.flatten()
    basis, projected = torch.empty(KRYLOV, len(v)), torch.zeros(KRYLOV, KRYLOV)
    size = 0
    while size < KRYLOV and (length := float(torch.linalg.vector_norm(v))) >= 1e-12:
        torch.div(v, length, out=basis[size])
        v = h(basis[size].view(shape)).flatten()
        size += 1
        for _ in range(2):
            overlaps = basis[:size] @ v
            projected[size - 1, :size] += overlaps
            v.addmv_(basis[:size].T, overlaps, alpha=-1)
    values, vectors = torch.linalg.eigh(projected[:size, :size])
    return float(values[0]), (vectors[:, 0] @ basis[:size]).view(shape)


class Chain:
    """Two-site DMRG for the Heisenberg chain."""

    def __init__(self, sites: int, bond: int) -> None:
        one, z = torch.eye(2), torch.tensor([[0.5, 0.0], [0.0, -0.5]])
        up = torch.tensor([[0.0, 1.0], [0.0, 0.0]])
        self.w = torch.zeros(5, 5, 2, 2)
        self.w[0, :4] = torch.stack([one, z, up / 2, up.T / 2])
        self.w[1:, 4] = torch.stack([z, up.T, up, one])
        self.bond, numbers = bond, Numbers()
        extents = [min(bond, 2 ** min(cut, sites - cut)) for cut in range(sites + 1)]
        self.psi = [numbers.take(extents[n], 2, extents[n + 1]) - 0.5 for n in range(sites)]
        self.left = [torch.eye(5)[0].view(1, 5, 1)] * sites
        self.right = [torch.eye(5)[4].view(1, 5, 1)] * sites
        for n in range(sites - 1, 0, -1):
            q, r = torch.linalg.qr(self.psi[n].flatten(1).T)
            self.psi[n] = q.T.reshape(self.psi[n].shape)
            self.psi[n - 1] = self.psi[n - 1] @ (r.T / r.norm())
            self.grow_right(n)

    def grow_left(self, n: int) -> None:
        x = einsum("auA,ASB->auSB", self.left[n], self.psi[n])
        x = einsum("auSB,uvsS->asvB", x, self.w)
        self.left[n + 1] = einsum("asb,asvB->bvB", self.psi[n], x)

    def grow_right(self, n: int) -> None:
        x = einsum("asb,bvB->asvB", self.psi[n], self.right[n])
        x = einsum("asvB,uvsS->auSB", x, self.w)
        self.right[n - 1] = einsum("auSB,ASB->auA", x, self.psi[n])

    def update(self, n: int, rightwards: bool) -> float:
        left, right = self.left[n], self.right[n + 1]
        ww = einsum("uvsS,vxtT->stxuST", self.w, self.w).reshape(20, 20)

        def h(theta: Tensor) -> Tensor:
            # With the axes in this order, all three products run without a copy.
            a, b = theta.shape[0], theta.shape[3]
            x = ww @ tensordot(left, theta, 1).view(a, 20, b)
            return x.view(4 * a, 5 * b) @ right.flatten(1).T

        energy, theta = lanczos(h, tensordot(self.psi[n], self.psi[n + 1], 1))
        u, s, vh = torch.linalg.svd(theta.flatten(2).flatten(0, 1), full_matrices=False)
        u, s, vh = u[:, : self.bond], s[: self.bond], vh[: self.bond]
        u, vh = (u, s[:, None] * vh) if rightwards else (u * s, vh)
        self.psi[n] = u.contiguous().view(-1, 2, len(s))
        self.psi[n + 1] = vh.contiguous().view(len(s), 2, -1)
        return energy

    def sweep(self) -> list[float]:
        pairs = len(self.psi) - 1
        for n in range(pairs - 1):
            self.update(n, rightwards=True)
            self.grow_left(n)
        for n in reversed(range(pairs)):
            energy = self.update(n, rightwards=False)
            self.grow_right(n + 1)
        return [energy]


def grow(c: Tensor, t: Tensor, a: Tensor, chi: int) -> tuple[Tensor, Tensor]:
    x = tensordot(t @ c, t, 1)
    corner = einsum("iluj,uldr->idjr", x, a).flatten(2).flatten(0, 1)
    values, vectors = torch.linalg.eigh(corner)
    p = vectors[:, values.abs().argsort(descending=True)[:chi]]
    # The first large entry of each vector is positive, so that the entries converge.
    squares = p.detach() ** 2
    pivots = (squares >= 0.0137 * squares.amax(0)).byte().argmax(0, keepdim=True)
    p = p * p.detach().gather(0, pivots).sign()
    c = p.T @ (corner @ p)
    p = p.view(len(t), len(a), -1)
    x = einsum("iux,ilj->xulj", p, t)
    t = einsum("xrjd,jdy->xry", einsum("xulj,uldr->xrjd", x, a), p)
    c, t = c + c.T, t + t.transpose(0, 2)
    return c / c.norm(), t / t.norm()


def size_of(tensors: tuple[Tensor, ...] | list[Tensor]) -> float:
    return float(torch.stack([tensor.norm() for tensor in tensors]).norm())


def ipeps(parameters: Tensor, chi: int) -> list[float]:
    """The energy and its gradient, which goes through the fixed point of the corner matrices."""
    leaf = parameters.clone().requires_grad_()
    a = leaf + leaf.permute(0, 1, 4, 3, 2)
    a = a + a.permute(0, 3, 2, 1, 4)
    a = a + a.permute(0, 2, 1, 4, 3)
    a, bond = a / a.norm(), a.shape[1]
    opened = einsum("suldr,SULDR->sSuUlLdDrR", a, a).reshape(2, 2, *[bond * bond] * 4)
    closed = opened[0, 0] + opened[1, 1]
    c, t = torch.ones(1, 1), torch.eye(bond).view(1, -1, 1)
    with torch.no_grad():
        while True:
            old, (c, t) = (c, t), grow(c, t, closed, chi)
            grew = old[0].shape != c.shape or old[1].shape != t.shape
            if not grew and size_of([c - old[0], t - old[1]]) <= TOLERANCE * size_of([c, t]):
                break

    c, t = c.requires_grad_(), t.requires_grad_()
    x = tensordot(tensordot(t.transpose(0, 2) @ c, t, 1) @ c, t, 1)
    half = einsum("iuldj,sSuldr->sSirj", x, opened)
    rho = einsum("sSirj,tTirj->stST", half, half).reshape(4, 4)
    h = torch.tensor([[-1.0, 0, 0, -2], [0, 1, 0, 0], [0, 0, 1, 0], [-2, 0, 0, -1]]) / 4
    energy = 2 * (rho * h).sum() / rho.trace()
    *term, direct = torch.autograd.grad(energy, (c, t, opened))

    step, total = grow(c, t, closed, chi), term
    while True:
        term = list(torch.autograd.grad(step, (c, t), term, retain_graph=True))
        total = [y + more for y, more in zip(total, term, strict=True)]
        if size_of(term) <= TOLERANCE * size_of(total):
            break
    (gradient,) = torch.autograd.grad([*step, opened], leaf, [*total, direct])
    return [energy.item(), *gradient.flatten().tolist()]


def main() -> None:
    program, size, bond = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    print("ready", flush=True)
    input()
    if program == "dmrg":
        run = Chain(size, bond).sweep
    else:
        parameters = Numbers().take(2, size, size, size, size) - 0.4

        def run() -> list[float]:
            return ipeps(parameters, bond)

    for _ in sys.stdin:
        start = time.perf_counter()
        results = run()
        print(json.dumps([time.perf_counter() - start, results]), flush=True)


if __name__ == "__main__":
    main()
