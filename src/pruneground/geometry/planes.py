"""The plane through a handful of points, for use inside compiled loops."""

from numba import njit


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def fit_plane(
    count: float,
    sx: float,
    sy: float,
    sz: float,
    xx: float,
    yy: float,
    zz: float,
    xy: float,
    xz: float,
    yz: float,
) -> tuple[float, float, float, float]:
    """Return the normal, and the share of variance along it, from sums of powers of the points."""
    xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
    xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count
    trace = xx + yy + zz + 1e-12
    xx, yy, zz = xx / trace + 1e-4, yy / trace + 1e-4, zz / trace + 1e-4
    xy, xz, yz = xy / trace, xz / trace, yz / trace
    # The covariance's adjugate has the normal as its dominant eigenvector.
    a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    ab, ac, bc = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
    if a > b and a > c:
        x, y, z = a, ab, ac
    elif b > c:
        x, y, z = ab, b, bc
    else:
        x, y, z = ac, bc, c
    for _ in range(3):
        x, y, z = a * x + ab * y + ac * z, ab * x + b * y + bc * z, ac * x + bc * y + c * z
    length = (x * x + y * y + z * z) ** 0.5
    x, y, z = x / length, y / length, z / length
    roughness = xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z)
    return x, y, z, roughness
