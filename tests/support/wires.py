"""Wrappers that watch or spoil what crosses."""

from dataclasses import replace

from cefi import Wrapper


def tap(seen):
    """Appends `(sender, receiver, name, tensor)` for each tensor that crosses."""

    class Tap(Wrapper):
        def carry(self, message, sender, receiver):
            seen.extend((sender, receiver, n, t.clone()) for n, t in message.tensors.items())
            return message

    return Tap


def altering(change, wanted):
    """Changes each tensor for which `wanted(kind, sender, receiver)` holds."""

    class Altering(Wrapper):
        def carry(self, message, sender, receiver):
            tensors = {
                name: change(value) if wanted(name.partition("/")[0], sender, receiver) else value
                for name, value in message.tensors.items()
            }
            return replace(message, tensors=tensors)

    return Altering


def listener(change=lambda message, sender: None):
    """A list that gets each sender and its tensors, and the wrapper that fills it."""
    sent = []

    class Listener(Wrapper):
        def carry(self, message, sender, receiver):
            message = change(message, sender) or message
            sent.extend([(sender, message.tensors)] if message.tensors else [])
            return message

    return sent, Listener
