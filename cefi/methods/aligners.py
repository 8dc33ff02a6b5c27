"""From an alignment's import path to its instance at one participant."""

from cefi.core.imports import resolve
from cefi.core.settings import Settings
from cefi.methods.alignment import Aligner
from cefi.methods.joint_alignment import JointAlignment
from cefi.protocol.node import Node


def aligner(path: str, node: Node, settings: Settings) -> Aligner:
    found = resolve(path)
    if isinstance(found, type) and issubclass(found, Aligner):
        return found(node, settings)
    return JointAlignment(node, settings, found)
