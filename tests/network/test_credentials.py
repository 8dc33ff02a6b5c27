"""Only a listed member gets in, under its own name, and each refusal says which kind it is."""

import json
import shutil
import socket
import stat
import subprocess
import sys

import pytest
from released.pinned import QUERIES
from support.network import NAMES, free_address, until

from cefi import CefiError
from cefi.cli import main
from cefi.network import certificates
from cefi.network.hub import command, set_up
from cefi.network.status import status

OWN = ("certificate.pem", "key.pem")


def take(files, source, target):
    for name in files:
        shutil.copy(source / name, target / name)


def test_no_certificate(net):
    (net.folder / "a/certificate.pem").unlink()
    with pytest.raises(CefiError, match="no certificate"):
        net.member("a")


def test_the_hub_takes_no_plain_connection(net):
    with socket.create_connection(net.address.split(":"), 30) as plain:
        lines = plain.makefile("rb")
        about = json.loads(lines.readline().removeprefix(b"INFO"))
        plain.sendall(b"CONNECT {}\r\nPING\r\n")
        assert b"PONG" not in lines.read()
    assert about["tls_required"] and about["tls_verify"] and about["host"] == "127.0.0.1"


def test_a_foreign_certificate_or_hub(net, tmp_path):
    set_up(tmp_path / "other", NAMES, net.address)
    with pytest.raises(CefiError, match="is not this federation's"):
        status(tmp_path / "other/a")
    take(OWN, tmp_path / "other/a", net.folder / "a")
    with pytest.raises(CefiError, match="refused a's certificate as foreign"):
        net.member("a")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (BrokenPipeError(), "refused a's certificate"),
        (ConnectionResetError(), "refused a's certificate"),
        (ConnectionAbortedError(), "refused a's certificate"),
        (TimeoutError(), "cannot reach the hub .*: no answer"),
    ],
)
def test_each_way_in_which_connecting_ends_is_explained(error, message, tmp_path, monkeypatch):
    async def fail(*arguments, **options):
        raise error

    set_up(tmp_path, NAMES, free_address())
    monkeypatch.setattr("asyncio.open_connection", fail)
    with pytest.raises(CefiError, match=message):
        status(tmp_path / "a")


def test_an_unlisted_member(net, caplog):
    with net.member("c") as running:
        net.relist(["a", "b"])
        until(
            lambda: "authorization violation" in f"{caplog.text}{running._link.dismissal}".lower(),
            20,
        )
    with pytest.raises(CefiError, match="does not list c as a member"):
        net.member("c")


def test_a_member_under_anothers_name(net):
    take(OWN, net.folder / "b", net.folder / "a")
    with pytest.raises(CefiError, match="is another member's, and not a's"):
        net.member("a")


def test_a_hub_that_is_not_there(tmp_path):
    set_up(tmp_path, NAMES, free_address())
    with pytest.raises(CefiError, match=r"cannot reach the hub.*cefi network hub"):
        status(tmp_path / "a")


def test_an_organisation_brings_its_certificate_and_its_issuer_gains_nothing(net, tmp_path):
    issuer = certificates.issue("their authority", None)
    certificates.issue("c.example.org", issuer).write(tmp_path / "c.pem", tmp_path / "c.key")
    shutil.rmtree(net.folder / "c")
    net.relist(NAMES, brought={"c": tmp_path / "c.pem"})
    assert not (net.folder / "c/key.pem").exists()
    shutil.copy(tmp_path / "c.key", net.folder / "c/key.pem")
    members = net.members()
    assert members[2].fit().predict(QUERIES).devices == [0, 1, 2]

    forged = certificates.issue("a.member.cefi.invalid", issuer)
    forged.write(*(net.folder / "a" / name for name in OWN))
    with pytest.raises(CefiError, match="foreign"):
        status(net.folder / "a")


def test_a_brought_certificate_may_not_stand_for_others(tmp_path):
    issuer = certificates.issue("their authority", None)
    theirs = {
        "an authority's": issuer,
        "both name": certificates.issue("a.member.cefi.invalid", issuer),
    }
    for cause, credential in theirs.items():
        credential.write(tmp_path / "c.pem", tmp_path / "c.key")
        with pytest.raises(CefiError, match=cause):
            set_up(tmp_path / "made", NAMES, brought={"c": tmp_path / "c.pem"})


def test_setting_up_again_keeps_the_keys_which_only_their_owner_reads(tmp_path):
    assert main(["network", "setup", str(tmp_path), "a", "b", "--hub", "example.org:1234"]) == 0
    keys = {path: path.read_bytes() for path in tmp_path.glob("*/*key.pem")}
    assert main(["network", "setup", str(tmp_path), "a", "b", "c"]) == 0
    assert len(keys) == 4 and keys == {path: path.read_bytes() for path in keys}
    assert {stat.S_IMODE(path.stat().st_mode) for path in keys} == {0o600}
    assert json.loads((tmp_path / "c/federation.json").read_text())["hub"] == "example.org:1234"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a"], "at least two"),
        (["a", "a"], "each named once"),
        (["a", "../b"], "cannot name a member"),
        (["a", "hub"], "cannot name a member"),
        (["a", "b", "--hub", "nowhere"], "HOST:PORT"),
        (["a", "b", "--certificate", "c=x.pem"], "unknown member"),
        (["a", "b", "--certificate", "b=x.pem"], "cannot read a PEM certificate"),
    ],
)
def test_a_wrong_set_up_makes_nothing(words, cause, tmp_path, capsys):
    assert main(["network", "setup", str(tmp_path / "made"), *words]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "made").exists()


def test_missing_programs_and_packages_are_named(tmp_path, monkeypatch):
    set_up(tmp_path, NAMES)
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(CefiError, match="apt-get install nats-server"):
        command(tmp_path)
    hidden = (
        "import sys; sys.modules['nats'] = None; from cefi import *; Federation; print('fine');"
    )
    run = [sys.executable, "-c", f"{hidden} from cefi import Member"]
    ended = subprocess.run(run, capture_output=True, text=True)
    assert ended.stdout == "fine\n" and "'.[network]'" in ended.stderr
