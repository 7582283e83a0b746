from tests.integration.console.conftest import admin, home, hub, lab, reference

__all__ = ["admin", "home", "hub", "lab", "reference"]
