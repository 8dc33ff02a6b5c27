# The cefi benchmark. Choose a suite with --configfile; the default is config/quick.yaml.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# In a checkout, the library need not be installed.
if Path(workflow.basedir, "cefi").is_dir():
    sys.path.insert(0, str(workflow.basedir))


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
        # Without these, Snakemake would take the published results for a finished run.
        commands.last_records(),
