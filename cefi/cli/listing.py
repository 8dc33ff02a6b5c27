"""`cefi list`: every name that a suite can use."""

import textwrap

from cefi.bench.plan.analyses import ANALYSES
from cefi.bench.plan.paper_items import ITEMS
from cefi.core import registry
from cefi.core.attacks import ATTACKS
from cefi.data import catalogue
from cefi.methods import recipe
from cefi.methods.catalogue import SPECS


def listing() -> str:
    sections = {
        "Data sets": [
            f"{name} ({data.modality}, {data.classes} classes)"
            for name, data in catalogue.DATASETS.items()
        ],
        "Encoders, frozen": [f"{name} ({spec.model})" for name, spec in registry.ENCODERS.items()],
        "Encoders, trained from scratch": ["scratch (the data set's default)", *registry.HEADS],
        "Encoder set-ups": [f"{name} ({' + '.join(of)})" for name, of in registry.SETUPS.items()],
        "Partitions": [
            *catalogue.PARTITIONS,
            "dirichlet_ALPHA (a smaller ALPHA skews more: 0.1 is severe, and 100 nearly even)",
            "dirichlet_fine_ALPHA (the same, over CIFAR-100's fine classes)",
            "classes_N (each device holds N classes)",
        ],
        "Methods": list(SPECS),
        "Rules": list(registry.RULES),
        "Alignments": list(recipe.ALIGNMENTS),
        "Teachers": list(recipe.TEACHERS),
        "Outputs": list(recipe.OUTPUTS),
        "The paper's tables and figures, for --only": [f"{i.slug} ({i.topic})" for i in ITEMS],
        "Analyses": list(ANALYSES),
        "Attacks": [f"{name} ({goal})" for goal, names in ATTACKS.items() for name in names],
    }
    return "\n".join(
        f"{title}\n{textwrap.indent(chr(10).join(names), '  ')}"
        for title, names in sections.items()
    )
