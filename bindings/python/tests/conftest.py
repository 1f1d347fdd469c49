import os
import tempfile

# No installed tuning reaches the tests, and they install none.
_configuration = tempfile.TemporaryDirectory()
os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_CONFIG_DIRS"] = _configuration.name


def pytest_unconfigure():
    _configuration.cleanup()
