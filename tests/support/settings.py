"""Tests share brief settings among methods, and a method refuses those that it does not read."""

from cefi.api.resolved import ResolvedMethod


def read_by(method, settings):
    unread = ResolvedMethod.of(method, settings).unread
    return {
        group: {key: value for key, value in values.items() if f"{group}.{key}" not in unread}
        for group, values in settings.items()
    }
