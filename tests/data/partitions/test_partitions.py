import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cefi import CefiError
from cefi.core.settings import PartitionSettings, SplitSettings
from cefi.data.partitions import assign, by_size, layouts
from cefi.data.partitions.split import split_rows


def request(labels, devices, seed=0, **more):
    return assign.Request(labels, labels.max() + 1, devices, np.random.default_rng(seed), **more)


def counts(labels, owner, devices):
    return np.array(
        [np.bincount(labels[owner == k], minlength=labels.max() + 1) for k in range(devices)]
    )


@pytest.mark.parametrize(
    ("name", "classes", "expected"),
    [
        ("mild", 10, ["123456789", "012356789", "012345679"]),
        ("moderate", 10, ["0123456", "3456789", "0126789"]),
        ("skewed", 10, ["01234", "34567", "04789"]),
        ("disjoint", 10, ["012", "345", "6789"]),
        ("mild", 6, ["12345", "01345", "01235"]),
        ("moderate", 6, ["0123", "2345", "0145"]),
        ("disjoint", 6, ["01", "23", "45"]),
        ("mild", 5, ["1234", "0134", "0123"]),
        ("moderate", 5, ["012", "234", "0134"]),
    ],
)
def test_the_layouts_for_three_devices(name, classes, expected):
    assert ["".join(map(str, own)) for own in getattr(layouts, name)(classes, 3)] == expected


@given(
    st.sampled_from(["mild", "moderate", "skewed", "disjoint"]),
    st.integers(2, 30),
    st.integers(2, 12),
)
def test_a_layout_holds_every_class_and_splits_it_evenly(name, classes, devices):
    labels = np.arange(classes * 25) % classes
    layout = f"cefi.data.partitions.layouts:{name}"
    if (name == "disjoint" and devices > classes) or (name == "skewed" and classes < 3):
        with pytest.raises(CefiError, match=name):
            assign.by_layout(request(labels, devices), layout)
        return
    held = counts(labels, assign.by_layout(request(labels, devices), layout), devices)
    assert (held.sum(axis=0) == 25).all()
    assert [np.flatnonzero(own).tolist() for own in held] == getattr(layouts, name)(
        classes, devices
    )
    assert all(np.ptp(column[column > 0]) <= 1 for column in held.T)


@given(st.floats(1e-300, 1e300), st.integers(2, 30), st.integers(2, 12), st.integers(0, 99))
def test_dirichlet_ends_and_feeds_every_device_at_any_alpha(alpha, devices, classes, seed):
    labels = np.arange(300) % classes
    owner = assign.dirichlet(request(labels, devices, seed), alpha)
    sizes = np.bincount(owner)
    assert len(sizes) == devices and sizes.sum() == 300 and sizes.min() >= 10


@pytest.mark.parametrize("alpha", [0.1, 0.5, 10])
def test_dirichlets_shares_have_the_right_variance(alpha):
    labels = np.arange(200_000) % 1000
    shares = counts(labels, assign.dirichlet(request(labels, 3), alpha), 3) / 200
    assert shares.var() == pytest.approx(2 / 9 / (3 * alpha + 1), rel=0.1)


def test_too_few_samples_for_the_devices_are_refused():
    with pytest.raises(CefiError, match="20 private samples cannot give 3 devices 10 each"):
        assign.dirichlet(request(np.arange(20) % 2, 3), 0.5)


def test_a_fine_layout_gives_each_device_every_coarse_class_but_other_fine_ones():
    fine = np.arange(2000) % 100
    labels = fine % 20
    owner = assign.by_fine_layout(
        request(labels, 3, fine_labels=fine), "cefi.data.partitions.layouts:disjoint"
    )
    assert counts(labels, owner, 3).all()
    assert ((counts(fine, owner, 3) > 0).sum(axis=0) == 1).all()


def test_permuted_layouts_differ_by_seed():
    labels, settings = np.arange(100) % 10, PartitionSettings(permute_classes=True)
    layout = "cefi.data.partitions.layouts:disjoint"
    first, second = (
        assign.by_layout(request(labels, 3, s, settings=settings), layout) for s in (0, 1)
    )
    assert (first != second).any()


@pytest.mark.parametrize(
    ("partition", "holders"),
    [(by_size.anchored, [3, 3, 3]), (by_size.balanced, [3, 2, 1]), (by_size.disjoint, [1, 1, 1])],
)
def test_partitions_by_size_give_devices_about_equal_samples(partition, holders):
    labels = np.repeat(np.arange(27), [2500, 2400, 1400, *[300] * 6, *[100] * 18])
    held = counts(labels, partition(request(labels, 3)), 3)
    assert (held > 0).sum(axis=0)[[0, 3, 26]].tolist() == holders
    assert np.ptp(held.sum(axis=1)) < 0.05 * len(labels)
    if partition is by_size.anchored:
        assert sorted(held[:, 26]) == [15, 15, 70]


@given(st.integers(60, 400), st.integers(2, 9), st.sampled_from(["test", "dev"]), st.integers(0, 9))
def test_a_split_loses_and_repeats_no_sample(samples, classes, evaluate_on, seed):
    labels, is_test = np.arange(samples) % classes, np.arange(samples) >= samples - 10
    rows = split_rows(labels, is_test, None, evaluate_on, SplitSettings(), seed)
    used = samples if evaluate_on == "test" else samples - 10  # dev touches no test row
    assert sorted(np.concatenate(list(rows.values()))) == list(range(used))
    assert abs(len(rows["shared"]) - 0.2 * (len(rows["shared"]) + len(rows["private"]))) <= 1
    assert len(set(labels[rows["private"]])) == classes


def test_a_dev_split_cuts_through_no_group():
    labels, groups = np.arange(200) % 2, np.arange(200) // 20
    rows = split_rows(labels, np.zeros(200, bool), groups, "dev", SplitSettings(), 0)
    assert len(rows["evaluation"]) == 40
    assert not set(groups[rows["evaluation"]]) & set(groups[rows["private"]])


@pytest.mark.parametrize(("classes", "devices", "each"), [(10, 20, 2), (100, 20, 10), (7, 3, 3)])
def test_every_device_holds_the_number_of_classes_that_is_asked_for(classes, devices, each):
    labels = np.arange(classes * 60) % classes
    held = counts(labels, assign.by_counted_layout(request(labels, devices), each), devices)
    assert (np.count_nonzero(held, axis=1) == each).all()
    assert np.ptp(np.count_nonzero(held, axis=0)) <= 1
    assert all(np.ptp(column[column > 0]) <= 1 for column in held.T)


@pytest.mark.parametrize("each", [0, 3, 11])
def test_a_number_of_classes_that_cannot_be_is_refused(each):
    with pytest.raises(CefiError, match="need from 4 to 10 each"):
        layouts.counted(10, 3, each)
