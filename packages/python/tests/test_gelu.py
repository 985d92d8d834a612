"""The module against NumPy, and against PyTorch on the CPU and on CUDA where those are present.

    python tests/test_gelu.py -v

`CUBECL_REQUIRE=torch` or `cuda` makes it an error that one of them is missing.
"""

import gc
import importlib.util
import math
import os
import sys
import unittest
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cubecl_gelu import Tensor, gelu, used_bytes

HAS_TORCH = importlib.util.find_spec("torch") is not None
if HAS_TORCH:
    import torch
HAS_CUDA = HAS_TORCH and torch.cuda.is_available()
REQUIRED = os.environ.get("CUBECL_REQUIRE", "").split(",")

VIEWS: dict[str, Callable[[Any], Any]] = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[3::2, 1::3],
    "unaligned rows": lambda x: x[1:, 1:],
    "column": lambda x: x[:, 5],
    "scalar": lambda x: x[2, 3, ...],
    "empty": lambda x: x[:0],
}


def numbers(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def assert_gelu(got: Any, x: Any) -> None:
    erf = np.vectorize(math.erf, otypes=[np.float64])
    np.testing.assert_equal(got.shape, x.shape)
    np.testing.assert_allclose(got, x * (1 + erf(x / math.sqrt(2))) / 2, rtol=1e-5, atol=1e-6)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def __dlpack__(self, stream: int | None = None) -> Any:
        return self.source.__dlpack__(stream=stream)

    def __dlpack_device__(self) -> Any:
        return self.source.__dlpack_device__()


class Requirements(unittest.TestCase):
    def test_what_is_required_is_present(self) -> None:
        self.assertTrue(HAS_TORCH or "torch" not in REQUIRED, "PyTorch is missing")
        self.assertTrue(HAS_CUDA or "cuda" not in REQUIRED, "PyTorch has no CUDA device")


class NumPy(unittest.TestCase):
    def test_values_of_each_view(self) -> None:
        for name, view in VIEWS.items():
            with self.subTest(name):
                x = view(numbers(24, 40))
                assert_gelu(np.from_dlpack(gelu(x)), x)

    def test_a_round_trip_copies_only_on_request(self) -> None:
        x = numbers(24, 40)[3::2, 1::3]
        same, copy = np.from_dlpack(Tensor(x)), np.from_dlpack(Tensor(x), copy=True)
        self.assertEqual((same.ctypes.data, same.strides), (x.ctypes.data, x.strides))
        self.assertFalse(np.shares_memory(copy, x))
        np.testing.assert_array_equal(copy, x)

    def test_a_copy_to_the_cpu_keeps_each_type_and_view(self) -> None:
        for dtype in np.bool_, np.int8, np.float16, np.float32, np.int64:
            for name, view in VIEWS.items():
                with self.subTest(f"{name} of {dtype}"):
                    x = view((9 * numbers(24, 40)).astype(dtype))
                    copy = np.from_dlpack(Tensor(x), device="cpu", copy=True)
                    self.assertFalse(np.shares_memory(copy, x))
                    np.testing.assert_array_equal(copy, x, strict=True)

    def test_the_legacy_form_goes_both_ways(self) -> None:
        x = numbers(7)
        assert_gelu(np.from_dlpack(Legacy(gelu(Legacy(x)))), x)

    def test_a_read_only_array_is_only_read(self) -> None:
        x = np.broadcast_to(numbers(5), (3, 5))
        assert_gelu(np.from_dlpack(gelu(x)), x)
        self.assertFalse(np.from_dlpack(Tensor(x)).flags.writeable)
        self.assertRaisesRegex(BufferError, "read-only", Tensor(x).__dlpack__)
        out = np.zeros(5, dtype=np.float32)
        out.flags.writeable = False
        self.assertRaisesRegex(ValueError, "read-only", gelu, x[0], out=out)
        self.assertFalse(out.any())

    def test_an_array_lives_as_long_as_any_view_of_it(self) -> None:
        x = numbers(100)
        alive = weakref.ref(x)
        view = np.from_dlpack(Tensor(x))
        del x
        self.assertIsNotNone(alive())
        np.testing.assert_array_equal(view, numbers(100))
        del view
        self.assertIsNone(alive())

    def test_an_unused_capsule_frees_its_tensor(self) -> None:
        before = used_bytes("cpu")
        for version in None, (1, 0):
            capsule = gelu(numbers(1000)).__dlpack__(max_version=version)
            self.assertGreater(used_bytes("cpu"), before)
            del capsule
            self.assertEqual(used_bytes("cpu"), before)

    def test_errors_name_their_cause_and_leak_nothing(self) -> None:
        x = numbers(6)
        references = sys.getrefcount(x)
        self.assertRaisesRegex(TypeError, "list", gelu, [1.0])
        self.assertRaisesRegex(BufferError, "backwards", gelu, x[::-1])
        self.assertRaisesRegex(BufferError, "code 5", gelu, x.view(np.complex64))
        self.assertRaisesRegex(ValueError, "i32", gelu, x.view(np.int32))
        self.assertRaisesRegex(ValueError, r"\[5\].*\[6\]|\[6\].*\[5\]", gelu, x, out=numbers(5))
        self.assertRaisesRegex(ValueError, "overlap", gelu, x[:4], out=x[2:])
        self.assertRaisesRegex(BufferError, "no streams", Tensor(x).__dlpack__, stream=5)
        self.assertRaisesRegex(BufferError, "device", Tensor(x).__dlpack__, dl_device=(2, 0))
        gc.collect()
        self.assertEqual(sys.getrefcount(x), references)

    def test_a_capsule_is_used_once(self) -> None:
        x = numbers(3)
        capsule = x.__dlpack__()

        class Repeating(Legacy):
            def __dlpack__(self, stream: int | None = None) -> Any:
                return capsule

        self.assertEqual(Tensor(Repeating(x)).shape, (3,))
        self.assertRaisesRegex(BufferError, "unused", Tensor, Repeating(x))


@unittest.skipUnless(HAS_TORCH, "PyTorch is missing")
class Torch(unittest.TestCase):
    device = "cpu"

    def random(self, *shape: int) -> Any:
        return torch.from_numpy(numbers(*shape)).to(self.device)

    def assert_gelu(self, got: Any, x: Any, tolerance: float = 1e-5) -> None:
        expected = torch.nn.functional.gelu(x.double()).to(x.dtype)
        torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance)

    def test_values_of_each_view(self) -> None:
        for name, view in (VIEWS | {"broadcast": lambda x: x[0].expand(3, 40)}).items():
            with self.subTest(name):
                x = view(self.random(24, 40))
                self.assert_gelu(torch.from_dlpack(gelu(x)), x)

    def test_values_of_each_type(self) -> None:
        for dtype, tolerance in (torch.float16, 4e-3), (torch.bfloat16, 3e-2), (torch.double, 1e-9):
            with self.subTest(str(dtype)):
                x = self.random(1024).to(dtype)
                self.assert_gelu(torch.from_dlpack(gelu(x)), x, tolerance)

    def test_a_strided_output_is_written_in_place(self) -> None:
        x, out = self.random(24, 40), torch.zeros(40, 48, device=self.device)
        before = used_bytes(self.device)
        result = torch.from_dlpack(gelu(x.T, out=out[:, 1::2]))
        self.assertEqual((result.data_ptr(), result.stride()), (out.data_ptr() + 4, (48, 2)))
        self.assertEqual(used_bytes(self.device), before)
        self.assert_gelu(out[:, 1::2], x.T)
        self.assertFalse(out[:, ::2].any())
        self.assertRaisesRegex(ValueError, "overlap", gelu, x[1:], out=x[:-1])

    def test_a_result_lives_as_long_as_its_consumer(self) -> None:
        x, before = self.random(1024), used_bytes(self.device)
        result = gelu(x)
        first, second = torch.from_dlpack(result), torch.from_dlpack(Legacy(result))
        self.assertEqual(first.data_ptr(), second.data_ptr())
        del result, first
        self.assertNotEqual(torch.from_dlpack(gelu(-x)).data_ptr(), second.data_ptr())
        self.assert_gelu(second, x)
        del second
        self.assertEqual(used_bytes(self.device), before)


@unittest.skipUnless(HAS_CUDA, "PyTorch has no CUDA device")
class Cuda(Torch):
    """Each test of order holds a stream up, so that work which does not wait gets old values."""

    device = "cuda"

    def setUp(self) -> None:
        self.x = self.random(1 << 20)
        self.side, self.other = torch.cuda.Stream(), torch.cuda.Stream()
        # Compiling, loading and allocating may all wait for the device, so they come first.
        for stream in torch.cuda.default_stream(), self.side, self.other:
            with torch.cuda.stream(stream):
                warm = [torch.from_dlpack(gelu(-self.x)).clone().zero_() for _ in range(3)]
                torch.cuda._sleep(1)
                del warm
        gc.collect()
        torch.cuda.synchronize()

    def stall(self) -> None:
        """Keeps the current stream busy for a few tenths of a second."""
        torch.cuda._sleep(400_000_000)

    def test_streams_wait_for_each_other_and_the_host_does_not(self) -> None:
        default = torch.cuda.default_stream()
        for producer, consumer in (
            (self.side, self.other),
            (default, self.side),
            (self.side, default),
        ):
            gelu(-self.x)
            late = torch.zeros_like(self.x)
            torch.cuda.synchronize()
            with torch.cuda.stream(producer):
                self.stall()
                held = Tensor(late.copy_(self.x))
            result = gelu(held)
            with torch.cuda.stream(consumer):
                view = torch.from_dlpack(result)
                got = view.clone()
            self.assertFalse(producer.query(), "the host waited")
            torch.cuda.synchronize()
            self.assert_gelu(got, self.x)
            del held, result, view, got

    def test_a_tensor_that_its_producer_frees_stays_until_the_kernel_is_done(self) -> None:
        before = torch.cuda.memory_allocated()
        with torch.cuda.stream(self.side):
            self.stall()
            held = Tensor(self.x.clone())
            result = gelu(held)
            self.assertEqual(torch.cuda.memory_allocated(), before + self.x.nbytes)
            del held
            self.assertTrue(self.side.query(), "the deleter ran before the kernel")
            self.assertEqual(torch.cuda.memory_allocated(), before)
            torch.zeros_like(self.x)
        self.assert_gelu(torch.from_dlpack(result), self.x)

    def test_a_result_is_not_reused_under_its_consumers_queued_work(self) -> None:
        negated = Tensor(-self.x)
        view = torch.from_dlpack(gelu(self.x))
        address = view.data_ptr()
        torch.cuda.synchronize()
        with torch.cuda.stream(self.side):
            self.stall()
            got = view.clone()
        del view
        reused = torch.from_dlpack(gelu(negated))
        self.assertEqual(reused.data_ptr(), address)
        torch.cuda.synchronize()
        self.assert_gelu(got, self.x)
        self.assert_gelu(reused, -self.x)

    def test_a_result_comes_to_the_cpu_as_a_copy(self) -> None:
        x = self.random(24, 40)
        assert_gelu(np.from_dlpack(gelu(x), device="cpu"), x.cpu().numpy())
        np.testing.assert_array_equal(np.from_dlpack(Tensor(x.T), device="cpu"), x.T.cpu())
        self.assertRaisesRegex(
            BufferError, "copy", gelu(x).__dlpack__, dl_device=(1, 0), copy=False
        )

    def test_devices_and_streams_are_checked(self) -> None:
        self.assertRaisesRegex(ValueError, "another device", gelu, self.x, out=self.x.cpu())
        self.assertRaisesRegex(BufferError, "no stream", gelu(self.x).__dlpack__, stream=0)
        pinned = self.x[:100].cpu().pin_memory()
        self.assert_gelu(torch.from_dlpack(gelu(pinned)), pinned)


if __name__ == "__main__":
    unittest.main()
