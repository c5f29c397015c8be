import torch


def _matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """A number stands for that multiple of the identity."""
    return a @ b if a.ndim and b.ndim else a * b


def _sum(x: torch.Tensor, p: torch.Tensor) -> torch.Tensor:
    """A number counts once for each weight."""
    return x.sum() if x.ndim else x * p.numel()


def _norm(x: torch.Tensor, p: torch.Tensor) -> torch.Tensor:
    """A number counts once for each weight."""
    return x.norm() if x.ndim else x.abs() * p.numel() ** 0.5


def _as_tensor(number: float) -> torch.Tensor:
    return torch.tensor(float(number), dtype=torch.float64)


def _orthogonal(
    x: torch.Tensor,
    steps: float = 5,
    a: float = 3.4445,
    b: float = -4.775,
    c: float = 2.0315,
    eps: float = 1e-7,
) -> torch.Tensor:
    """Brings every singular value near 1, by the Newton-Schulz iteration."""
    is_tall = x.shape[0] > x.shape[1]
    x = (x.T if is_tall else x) / x.norm().clamp(min=eps)
    for _ in range(min(max(int(steps + 0.5), 1), 99)):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x.T if is_tall else x


def _eigenvectors(x: torch.Tensor) -> torch.Tensor:
    """As columns, from the highest eigenvalue down, each with its largest element positive."""
    exact = x.to("cpu", torch.float64)
    vectors = torch.linalg.eigh((exact + exact.T) / 2).eigenvectors.flip(1)
    signs = vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()
    return (vectors * signs).to(x)


def _qr(x: torch.Tensor) -> torch.Tensor:
    """The Q whose R has no negative number on its diagonal."""
    q, r = torch.linalg.qr(x.to(torch.promote_types(x.dtype, torch.float32)))
    return torch.where(r.diagonal() < 0, -q, q).to(x.dtype)


def _matrix_power(x: torch.Tensor, power: float) -> torch.Tensor:
    """Of a symmetric matrix. For a negative power, no eigenvalue is under 1e-6 of the highest."""
    exact = x.to("cpu", torch.float64)
    values, vectors = torch.linalg.eigh((exact + exact.T) / 2)
    least = 1e-6 * max(values[-1].item(), 0) if power < 0 else 0
    if power < 0 and least == 0:
        return torch.zeros_like(x)
    return (vectors * values.clamp(min=least) ** power @ vectors.T).to(x)


def _sort_columns(x: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
    return x[:, by.flatten().argsort(descending=True, stable=True)]


def _sort_rows(x: torch.Tensor, by: torch.Tensor) -> torch.Tensor:
    return x[by.flatten().argsort(descending=True, stable=True)]
