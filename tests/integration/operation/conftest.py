from tests.integration.cli.conftest import adaptms, home, lab, prepared, server  # noqa: F401
