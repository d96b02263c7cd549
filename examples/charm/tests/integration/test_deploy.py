import os

import jubilant
from pytest_bdd import given, scenarios, then

scenarios("features/deploy.feature")


@given("the greeter is deployed")
def deployed(juju: jubilant.Juju):
    # An LLM's retry runs on the kept Juju model, where the application exists already.
    if "greeter" not in juju.status().apps:
        resources = {"greeter-image": "hashicorp/http-echo:1.0"}
        juju.deploy(os.environ["CHARM_PATH"], "greeter", resources=resources)


@then("it reports that it is serving")
def serving(juju: jubilant.Juju):
    status = juju.wait(jubilant.all_active, error=jubilant.any_error, timeout=600, successes=1)
    assert status.apps["greeter"].app_status.message == "serving on port 8080"
