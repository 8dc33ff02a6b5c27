"""Only a listed member gets in, under its own name, and each refusal says which kind it is."""

import json
import shutil
import socket
import stat
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from released.folders import set_up_as_released
from released.pinned import QUERIES
from support.network import NAMES, Net, cli, device, free_address, status, until

from cefi import CefiError, CefiWarning
from cefi.cli import main
from cefi.network import certificates
from cefi.network.hub import command, listed_users
from cefi.network.setting_up import set_up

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


def test_an_unlisted_member_ends(net):
    running = net.member("c")
    net.relist(["a", "b"])
    with pytest.raises(CefiError, match=r"has left the hub: .* does not list c as a member"):
        running.serve_forever()
    with pytest.raises(CefiError, match="does not list c as a member"):
        net.member("c")


@pytest.mark.parametrize("how", ["renewal", "command"])
def test_a_copy_of_the_old_folder_is_refused_once_the_key_is_replaced(how, net):
    shutil.copytree(net.folder / "c", net.folder / "stolen")
    thief = net.member("stolen", own=device("c"))
    if how == "renewal":
        (net.folder / "c/certificate.pem").unlink()
    assert (
        cli(*(["setup", net.folder, *NAMES] if how == "renewal" else ["revoke", net.folder, "c"]))
        == 0
    )
    until(lambda: not thief.is_connected, 20)
    thief.close()
    with pytest.raises(CefiError, match="this certificate is revoked"):
        net.member("stolen", own=device("c"))
    assert net.members()[2].fit().predict(QUERIES).devices == [0, 1, 2]


@pytest.mark.parametrize("lost", [["authority.pem"], ["authority.pem", "authority-key.pem"]])
def test_the_authority_can_be_renewed_and_passes_strict_checks(lost, net):
    before = (net.folder / "a/authority.pem").read_bytes()
    for name in lost:
        (net.folder / "hub" / name).unlink()
    net.relist(NAMES)
    assert (net.folder / "a/authority.pem").read_bytes() != before
    assert net.members()[0].fit().predict(QUERIES).devices == [0, 1, 2]
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", net.folder / "a/authority.pem"]
    subprocess.run([*verify, *net.folder.glob("*/certificate.pem")], check=True)


def test_a_further_name_keeps_the_keys_and_address_of_folders_that_were_handed_over(net, tmp_path):
    for name in NAMES:
        shutil.move(net.folder / name, tmp_path / name)
    assert [set_up(net.folder, [*NAMES, "d"]) for _ in range(2)] == [["d"], []]
    assert json.loads((net.folder / "d/federation.json").read_text())["hub"] == net.address
    net.relist([*NAMES, "d"])
    assert all("away: it is not connected" in status(tmp_path / name) for name in NAMES)


def test_folders_that_commit_5e6fbf7_set_up_still_connect_and_can_be_revoked(tmp_path):
    with Net(tmp_path / "federation") as net:
        set_up_as_released(net.folder, NAMES, net.address)
        net.start_hub()
        shutil.copytree(net.folder / "c", net.folder / "old")
        members = net.members()
        assert members[0].fit().predict(QUERIES).devices == [0, 1, 2]
        net.relist(NAMES)
        assert status(net.folder / "old")  # the certificates are new, and the old ones still hold
        net.relist(NAMES, revoked=["c"])
        with pytest.raises(CefiError, match="revoked"):
            status(net.folder / "old")


def signed_by_itself(folder, *names):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject, year = x509.Name.from_rfc4514_string("CN=theirs"), timedelta(365)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - year, now + year)
    builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    credential = certificates.Credential(builder.sign(key, hashes.SHA256()), key)
    credential.write(folder / "brought.pem", folder / "key.pem")
    return folder / "brought.pem"


def test_a_brought_certificate_is_only_itself_whatever_its_letter_case(net):
    west, others = x509.DNSName("West.example.org"), listed_users(net.folder / "hub")
    north = signed_by_itself(net.folder / "b", x509.DNSName("north.example.org"))
    for taken in (others["a"], "north.example.org"):
        path = signed_by_itself(net.folder / "c", west, x509.UniformResourceIdentifier(taken))
        with pytest.raises(CefiError, match=f"names? '{taken}'"):
            net.set_up(brought={"b": north, "c": path})
    net.relist(NAMES, brought={"b": north, "c": signed_by_itself(net.folder / "c", west)})
    assert net.members()[2].fit().predict(QUERIES).devices == [0, 1, 2]


def test_members_cut_off_one_whom_their_rosters_drop_though_the_hub_lists_it(fitted, net):
    for name in "ab":
        path = net.folder / name / "federation.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"members": ["a", "b"]}))
    before = fitted[2]._service.health.queries
    with pytest.warns(CefiWarning, match="lacks c: a's federation.json does not list it"):
        assert fitted[0].predict(QUERIES).missing == [2]
    assert fitted[2]._service.health.queries == before
    with pytest.warns(CefiWarning, match="its federation.json does not list this member"):
        assert fitted[2].predict(QUERIES).missing == [0, 1]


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

    forged = certificates.issue(listed_users(net.folder / "hub")["a"], issuer)
    forged.write(*(net.folder / "a" / name for name in OWN))
    with pytest.raises(CefiError, match="foreign"):
        status(net.folder / "a")


def test_a_brought_certificate_may_not_stand_for_others(tmp_path):
    issuer = certificates.issue("their authority", None)
    theirs = {
        "an authority's": issuer,
        "only the federation's own": certificates.issue("a.member.cefi.invalid", issuer),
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
