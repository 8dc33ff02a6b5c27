"""A hub on the loopback address, for the tests of the network and of members."""

import pytest

from cefi import CefiError
from support.needs import missing
from support.network import Net


@pytest.fixture
def net(tmp_path):
    with Net(tmp_path / "federation") as found:
        found.set_up()
        try:
            found.start_hub()
        except CefiError as error:
            missing(str(error))
        yield found


@pytest.fixture
def fitted(net):
    members = net.members()
    members[0].fit()
    return members
