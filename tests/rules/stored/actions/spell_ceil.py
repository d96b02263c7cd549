from pathlib import Path

from theow import action


@action("spell_ceil")
def spell_ceil(folder):
    """Replace math.ceiling with math.ceil."""
    for path in Path(folder).glob("src/**/*.py"):
        path.write_text(path.read_text().replace("math.ceiling(", "math.ceil("))
    return {"status": "ok"}
