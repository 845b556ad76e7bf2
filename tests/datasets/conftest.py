import logging

import pytest


@pytest.fixture
def warnings_logged():
    """What the library says. `caplog` hears nothing once a command has run, since that stops propagation."""
    messages, log, handler = [], logging.getLogger("affordant"), logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    log.addHandler(handler)
    yield messages
    log.removeHandler(handler)
