"""Fits each device's CE layer on the shared set, and saves it."""

from cefi.bench.stages.participants import Common, StoredParticipant
from cefi.bench.stages.task import Record, Task
from cefi.methods.alignment import aligner
from cefi.models.checkpoints import save_states
from cefi.protocol.cluster import LocalCluster


def run(task: Task) -> Record:
    common, devices = Common(task), range(task.record("features")["devices"])
    cluster = LocalCluster(
        lambda node: aligner(task.values["function"], node, task.settings),
        {device: StoredParticipant(common, device) for device in devices},
        task.seed,
        task.processor,
    )
    peers = cluster.peers(cluster.coordinator)
    cluster.instances[cluster.coordinator].lead(peers)

    for device, node in cluster.nodes.items():
        save_states(task.folder / f"layers_{device}.npz", node.states())
    return {"ledger": peers.ledger, "curves": cluster.curves}
