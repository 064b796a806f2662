import os
import subprocess
import sys
from pathlib import Path

from tests.support import call, calls


def test_a_script_runs_tools_by_hand_and_gets_a_typed_answer(server, model, user):
    key = server.manage("masheev_key", "--inbox", "default", "--user", user.username).split()[-1]
    model.script(
        calls(call("count_stock", item="mug"), call("whoami"), call("count_stock", item="kettle")),
        call("count_stock", item="spoon"),
        '{"item": "mug", "quantity": 37}',
    )
    env = os.environ | {"MASHEEV_KEY": key}
    env.pop("DJANGO_SETTINGS_MODULE", None)

    command = [sys.executable, Path(__file__).with_name("stocktake.py"), f"{server.url}/masheev/"]
    printed = subprocess.check_output(command, env=env, text=True, timeout=90)

    assert printed.splitlines() == [
        "count_stock: mug",
        "count_stock: kettle",
        "count_stock: spoon",
        "Reorder(item='mug', quantity=37)",
    ]
    mugs, who, kettles, spoons = model.results
    assert (mugs, kettles) == ("3", "40")
    assert "customer" in who
    assert "We do not stock that." in spoons
