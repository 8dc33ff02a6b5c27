"""One progress bar in place of Snakemake's output, for `make run`. Warnings and errors still show.

PYTHONPATH=workflow/plugins snakemake --logger progress
"""

import logging
import sys

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self.bar = tqdm(desc="jobs", unit="job", delay=1)

    def emit(self, record: logging.LogRecord) -> None:
        about = vars(record)
        if about.get("event") == LogEvent.PROGRESS:
            self.bar.total = about["total"]
            self.bar.update(about["done"] - self.bar.n)
            if about["done"] == about["total"]:
                self.bar.close()
        elif record.levelno >= logging.WARNING:
            tqdm.write(self.format(record), sys.stderr)
