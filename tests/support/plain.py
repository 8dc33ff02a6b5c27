"""The equations as loops over Python floats, to check the vectorised code against."""

from math import exp, log, sqrt


def softmax(values, temperature=1):
    weights = [exp(value / temperature) for value in values]
    return [weight / sum(weights) for weight in weights]


def argmax(values):
    return max(range(len(values)), key=values.__getitem__)


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def variance(values):
    return mean((value - mean(values)) ** 2 for value in values)


def cosine(a, b):
    dot = sum(x * y for x, y in zip(a, b, strict=True))
    return dot / sqrt(sum(x * x for x in a) * sum(y * y for y in b))


def divergence(p, q):
    return sum(a * log(a / b) for a, b in zip(p, q, strict=True) if a)


def mix(weights, rows):
    return [
        sum(weight * value for weight, value in zip(weights, column, strict=True))
        for column in zip(*rows, strict=True)
    ]
