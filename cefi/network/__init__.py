"""A federation over NATS: its credentials, its hub, and a transport that checks what arrives."""

from importlib.util import find_spec

from cefi.core.errors import CefiError

if not (find_spec("nats") and find_spec("cryptography")):
    raise CefiError("the network needs more packages: in cefi's folder, pip install '.[network]'")
