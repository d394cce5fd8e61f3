"""The logger for summaries, which are shown by default."""

import logging
import sys


class _CurrentStderr(logging.Handler):
    """Look up stderr for each message, since notebooks and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(record.getMessage(), file=sys.stderr)


logger = logging.getLogger("exprclass")
logger.addHandler(_CurrentStderr())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)
