import pytest
from support.needs import missing
from support.network import Net

from cefi import CefiError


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
