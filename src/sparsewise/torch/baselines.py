"""The regularizers that *Nonoverlap-Promoting Variable Selection* compares with.

Each returns a scalar to be scaled and added to the loss. `W` is a weight with one unit in each
row; further dimensions, as in a convolution, are flattened. `c` is the cosine between two units,
and 0 if either is all zeros. Sums and means are over the pairs i < j.

The paper gives no formulas. Those for CS, IC, MA, AC and LCD are our reading, and have not been
checked against the full text of their own papers. MA's authors optimize a smooth bound on it, and
AC's enforce their constraint by ADMM.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from sparsewise._checks import as_number
from sparsewise.torch.divergence import divergence, precise

__all__ = [
    "angular_constraint",
    "cosine_similarity",
    "decorrelation",
    "incoherence",
    "l1",
    "ldd",
    "local_decorrelation",
    "mutual_angle",
]


def cosine_similarity(W: Tensor) -> Tensor:
    """Cosine similarity (CS): the sum of c over the pairs of units.

    c is the cosine between two units, or 0 if either is all zeros. Each pair counts once.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # c is 0.6
    >>> baselines.cosine_similarity(W)
    tensor(0.6000)
    """
    return _cosines(W).sum()


def incoherence(W: Tensor, *, sharpness: float = 10.0) -> Tensor:
    """Incoherence (IC): a smooth maximum of `|c|`, `log(mean(exp(sharpness |c|))) / sharpness`.

    c is the cosine between two units, or 0 if either is all zeros. Each pair counts once.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.
    sharpness : float, default=10.0
        The larger it is, the nearer the result comes to the largest `|c|`.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # c is 0.6
    >>> baselines.incoherence(W)
    tensor(0.6000)
    """
    sharpness = as_number(sharpness, "sharpness", low=1e-3)
    sizes = _cosines(W).abs()
    if not len(sizes):
        return sizes.sum()
    return ((sharpness * sizes).logsumexp(0) - math.log(len(sizes))) / sharpness


def mutual_angle(W: Tensor, *, variance_weight: float = 1.0) -> Tensor:
    """Mutual angle (MA), negated to be minimized: `variance_weight var(a) - mean(a)`.

    The angles are `a = arccos |c|`, in radians.
    c is the cosine between two units, or 0 if either is all zeros. Each pair counts once.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.
    variance_weight : float, default=1.0
        How much it matters that the angles are alike, beside their being wide.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # c is 0.6
    >>> baselines.mutual_angle(W)
    tensor(-0.9273)
    """
    variance_weight = as_number(variance_weight, "variance_weight")
    sizes = _cosines(W).abs()
    if not len(sizes):
        return sizes.sum()
    # The slope of arccos is infinite at 1, for parallel units.
    angles = sizes.clamp(max=1 - torch.finfo(sizes.dtype).eps).acos()
    return variance_weight * angles.var(correction=0) - angles.mean()


def decorrelation(activations: Tensor) -> Tensor:
    """Decorrelation (DC): the sum of the squared covariances between different units.

    Each pair counts once. Unlike the other baselines it takes a layer's output, not its weight.

    Parameters
    ----------
    activations : Tensor
        One sample in each row, and one unit in each column. Further dimensions are flattened.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> activations = torch.tensor([[1.0, 2.0], [-1.0, -2.0]])  # the covariance is 2
    >>> baselines.decorrelation(activations)
    tensor(4.)
    """
    rows = _rows(activations, "activations")
    centred = rows - rows.mean(dim=0)
    return (_pair_products(centred.T) / len(rows)).square().sum()


def angular_constraint(W: Tensor, *, tau: float = 0.1) -> Tensor:
    """The angular constraint (AC), `|c| <= tau`, as a penalty: the sum of `max(|c| - tau, 0)^2`.

    c is the cosine between two units, or 0 if either is all zeros. Each pair counts once.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.
    tau : float, default=0.1
        From 0 to 1: the largest `|c|` that costs nothing.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # c is 0.6
    >>> baselines.angular_constraint(W)
    tensor(0.2500)
    """
    return (_cosines(W).abs() - as_number(tau, "tau", high=1.0)).relu().square().sum()


def local_decorrelation(W: Tensor, *, sharpness: float = 10.0) -> Tensor:
    """Local decorrelation (LCD): the sum of `log(1 + exp(sharpness (c - 1)))`.

    c is the cosine between two units, or 0 if either is all zeros. Each pair counts once.
    Opposed units cost next to nothing.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.
    sharpness : float, default=10.0
        The larger it is, the more nearly parallel two units must be to count.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])  # c is 0.6
    >>> baselines.local_decorrelation(W)
    tensor(0.0181)
    """
    return functional.softplus(as_number(sharpness, "sharpness") * (_cosines(W) - 1)).sum()


def ldd(W: Tensor) -> Tensor:
    """The log-determinant divergence (LDD): `tr G - log det G - m`, for `G = W @ W.T` of order m.

    It is least when the units are orthogonal and of length 1, and is exactly what
    `Nonoverlap.penalty` has for one block.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])
    >>> baselines.ldd(W)
    tensor(21.2274)
    """
    return divergence(_rows(W, "W")[None])


def l1(W: Tensor) -> Tensor:
    """The L1 norm: the sum of `|W|`.

    In a loss it gives no true zeros; `Nonoverlap(..., ldd=0)` does.

    Parameters
    ----------
    W : Tensor
        A weight with one unit in each row. Further dimensions, as in a convolution, are flattened.

    Returns
    -------
    Tensor
        A scalar, to be scaled and added to the loss.

    Examples
    --------
    >>> import torch
    >>> from sparsewise.torch import baselines
    >>> W = torch.tensor([[1.0, 0.0], [3.0, 4.0]])
    >>> baselines.l1(W)
    tensor(8.)
    """
    return _rows(W, "W").abs().sum()


def _rows(tensor: Tensor, name: str) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.ndim < 2:
        raise ValueError(f"{name} must be a tensor with two dimensions or more.")
    return precise(tensor).flatten(1)


def _cosines(W: Tensor) -> Tensor:
    rows = _rows(W, "W")
    lengths = torch.linalg.vector_norm(rows, dim=1, keepdim=True)
    return _pair_products(rows / lengths.masked_fill(lengths == 0, math.inf))


def _pair_products(rows: Tensor) -> Tensor:
    count = len(rows)
    products = rows.new_zeros(count, count).addmm_(rows, rows.T)  # in place, to escape autocast
    first, second = torch.triu_indices(count, count, 1, device=rows.device)
    return products.flatten().index_select(0, first * count + second)
