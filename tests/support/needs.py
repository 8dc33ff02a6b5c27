"""Skipping a test for want of something outside the repository. In CI, that is a failure."""

import os

import pytest


def missing(reason):
    (pytest.fail if os.environ.get("CEFI_TEST_EVERYTHING") else pytest.skip)(reason)
