"""A local Ray is never started in a way that reaches the network."""

import os
from unittest import mock

import pytest

from mner.cluster import session
from mner.errors import MnerError


@pytest.mark.parametrize("gone", ["Node", "Node.start_api_server"])
def test_a_ray_without_the_method_that_we_replace_is_not_started(monkeypatch, gone):
    monkeypatch.setattr(session, "_connect", lambda *_, **__: pytest.fail("Ray was started"))
    with mock.patch.dict(os.environ, session._SETTINGS):
        pytest.importorskip("ray")
        monkeypatch.delattr(f"ray._private.node.{gone}")
        with pytest.raises(MnerError, match=r"cannot keep Ray 2.*mner\[ray\]"), session.local_ray():
            pass
