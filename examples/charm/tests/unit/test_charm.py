from ops import testing

from charm import GreeterCharm


def configured(config=None, *, can_connect=True):
    context = testing.Context(GreeterCharm)
    container = testing.Container("greeter", can_connect=can_connect)
    state = testing.State(containers={container}, config=config or {})
    return context.run(context.on.config_changed(), state)


def test_serves_the_greeting():
    state = configured({"greeting": "Ahoy"})
    service = state.get_container("greeter").plan.services["greeter"]
    assert service.command == "/http-echo -listen=:8080 -text=Ahoy"
    assert state.unit_status == testing.ActiveStatus("serving on port 8080")


def test_waits_for_pebble():
    assert configured(can_connect=False).unit_status == testing.WaitingStatus("waiting for Pebble")


def test_blocks_on_a_port_out_of_range():
    state = configured({"port": 70000})
    assert state.unit_status == testing.BlockedStatus("port 70000 is out of range")
