"""Kernels as plain Python, for a debugger."""

import numba

from sparktree.compiled import kernel


def test_a_kernel_stays_a_plain_function_when_numba_is_switched_off(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)

    def double(number):
        return 2 * number

    assert kernel(double) is double
