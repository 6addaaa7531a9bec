"""What a job takes along to a worker."""

import json

from bernstein.config.model import Settings
from bernstein.extras.cluster.host import for_workers


def test_workers_are_sent_no_setting_that_they_do_not_need():
    servers = {name: {"command": name} for name in ("wanted", "private")}
    settings = Settings(mcp_servers=servers, notify={"webhook": "https://private.test"}, pass_env=("A",))
    sent = for_workers(settings, ["wanted"])
    assert "private" not in json.dumps([sent, for_workers(settings)])
    assert Settings(**sent) == Settings(mcp_servers={"wanted": servers["wanted"]}, pass_env=("A",))


def test_workers_are_sent_the_permission_mode_and_none_of_its_rules():
    assert for_workers(Settings(permissions={"deny": ["shell(make)"]})) == {"permissions": {"mode": "auto"}}
