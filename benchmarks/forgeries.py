"""Sources of true data, and ways to forge them, on which the report is tried."""

import numpy as np
from scipy.ndimage import gaussian_filter

SIDE = 32


def modes(n, random):
    """Three unequal clusters, in six correlated columns."""
    centres = np.array([[0, 0, 0, 0, 0, 0], [6, 0, 3, 0, 0, 0], [0, 7, 0, 3, 0, 0]])
    spread = random.standard_normal((n, 6)).cumsum(1) / np.arange(1, 7) ** 0.5
    return centres[random.choice(3, n, p=[0.6, 0.3, 0.1])] + spread


def sizes(n, random):
    """Correlated log-normal columns."""
    return np.exp(random.standard_normal((n, 4)).cumsum(1) / 2)


def wide(n, random):
    return random.standard_normal((n, 30)) + random.standard_normal((n, 1))


def heavy(n, random):
    return random.standard_normal((n, 3)) / random.chisquare(2, (n, 1)) ** 0.5


def records(n, random):
    """A count, a rounded value, one that is often zero, and a flag."""
    z = random.standard_normal(n)
    rain = np.maximum(z + random.standard_normal(n), 0)
    return np.column_stack([random.poisson(3 * np.exp(z / 2)), z.round(1), rain, z > 0.5])


def ring(n, random):
    angle = random.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle)])


def blurred(x, width):
    return gaussian_filter(x, width, mode="wrap", axes=(-2, -1))


def smooth(n, random):
    """A Gaussian field, and a second channel that follows it."""
    field = 10 * blurred(random.standard_normal((n, SIDE, SIDE)), 3)
    return np.stack([field, blurred(np.tanh(field), 2)], 1)


def phases(n, random):
    """A material of two kinds, and a smooth response to it."""
    material = np.where(smooth(n, random)[:, 0] > 0, 5.0, 1.0)
    return np.stack([blurred(1 / material, 3), material], 1)


def fronts(n, random):
    """Two steps that travel, on a grid of time and place."""
    time, place = np.mgrid[:SIDE, :SIDE] / SIDE
    start, speed, height = random.uniform(-1, 1, (3, 2, n, 1, 1))
    return (height * np.tanh(60 * (place - (1 + start + speed * time) / 2))).sum(0)[:, None]


def vortices(n, random):
    """The velocity round a few small vortices."""
    spots = random.standard_normal((n, SIDE, SIDE)) * (random.random((n, SIDE, SIDE)) < 0.01)
    stream = 20 * blurred(spots, 1.5)
    return np.stack([np.gradient(stream, axis=2), -np.gradient(stream, axis=1)], 1)


TABLES = {source.__name__: source for source in (modes, sizes, wide, heavy, records, ring)}
FIELDS = {source.__name__: source for source in (smooth, phases, fronts, vortices)}


def gaussian(x, random):
    """The same mean and covariance."""
    weights = random.standard_normal((len(x), len(x))) / len(x) ** 0.5
    return x.mean(0) + np.tensordot(weights, x - x.mean(0), 1)


def lost_tails(x, random):
    """Without the tenth of the rows that lie furthest out."""
    reach = np.square((x - x.mean(0)) / x.std(0).clip(1e-9)).reshape(len(x), -1).sum(1)
    return x[reach < np.quantile(reach, 0.9)]


def lost_mode(x, random):
    """Without the tenth of the rows at one end of the second column, or of the fields' means."""
    place = x[:, 1] if x.ndim == 2 else x[:, 0, :8, :8].mean((1, 2))
    return x[place < np.quantile(place, 0.9)]


def broken_dependence(x, random):
    """The first column or channel, or half of a lone channel, comes from another row."""
    part = np.s_[:, 0] if x.shape[1] > 1 else np.s_[..., : SIDE // 2]
    forged = x.copy()
    forged[part] = np.roll(x[part], 1, 0)
    return forged


def blur(x, random):
    if x.ndim > 2:
        return blurred(x, 1)
    return x + np.subtract(*np.quantile(x, [0.85, 0.15], axis=0)) / 2 * random.normal(size=x.shape)


def ripple(x, random):
    return x + 0.03 * x.std((0, 2, 3), keepdims=True) * random.standard_normal(x.shape)


def repeats(x, random):
    """Each of a fifth of the rows, five times."""
    return random.permutation(np.repeat(x[: len(x) // 5], 5, 0))


def one_too_wide(x, random):
    forged = x.copy()
    forged[:, -1] += 2 * (x[:, -1] - x[:, -1].mean(0))
    return forged


WAYS = gaussian, lost_tails, lost_mode, broken_dependence, blur, ripple, repeats, one_too_wide
FORGERIES = {way.__name__: way for way in WAYS}


def pairs():
    """Each source with each forgery that changes its distribution."""
    for source in TABLES | FIELDS:
        for forgery in FORGERIES:
            same = (source, forgery) == ("wide", "gaussian")
            if not (same or (forgery == "ripple" and source in TABLES)):
                yield source, forgery
