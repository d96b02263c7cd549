"""Have a packed charm handle config-changed, in a Python that has ops.

It reads the charm's files and config from stdin, and prints its status and any traceback.
"""

import json
import sys
import tempfile
import traceback

from ops import CharmBase, testing


def handle_config_changed(files, config):
    meta = json.loads(files["metadata.yaml"])
    with tempfile.TemporaryDirectory() as root:
        try:
            namespace = {"__name__": "charm"}
            exec(compile(files["src/charm.py"], "src/charm.py", "exec"), namespace)
            (charm,) = (
                v for v in namespace.values() if isinstance(v, type) and issubclass(v, CharmBase)
            )
            options = meta.pop("config", None)
            context = testing.Context(charm, meta=meta, config=options, charm_root=root)
            names = meta.get("containers", ())
            containers = {testing.Container(each, can_connect=True) for each in names}
            state = testing.State(containers=containers, config=config)
            status = context.run(context.on.config_changed(), state).unit_status
            return {"current": status.name, "message": status.message}, ""
        except Exception as error:
            trace = "".join(traceback.format_exception(error.__cause__ or error, limit=-1))
            return {"current": "error", "message": 'hook failed: "config-changed"'}, trace


print(json.dumps(handle_config_changed(*json.load(sys.stdin))))
