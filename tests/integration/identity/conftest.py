from tests.integration.hub.conftest import home, hub, lab, reference

__all__ = ["home", "hub", "lab", "reference"]
