import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from PIL import Image

from sortline.core import limits
from sortline.inputs.images import SourceImage
from sortline.inputs.memory_budget import DECODING_BUDGET, MemoryBudget
from sortline.inputs.tables import read_table
from tests.images import encode_image
from tests.regressors import create_workbook


def test_concurrent_reservations_never_exceed_capacity():
    budget, lock, active_sizes = MemoryBudget(100), threading.Lock(), []

    def measure_total_reserved(size):
        with budget.reserve(size):
            with lock:
                active_sizes.append(size)
                total = sum(active_sizes)
            time.sleep(0.001)
            with lock:
                active_sizes.remove(size)
        return total

    sizes = random.Random(0).choices(range(1, 101), k=200)
    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(measure_total_reserved, sizes)) <= 100


def test_reservation_over_capacity_is_released_after_exception():
    budget = MemoryBudget(100)
    with pytest.raises(ValueError, match="corrupt"), budget.reserve(500):
        raise ValueError("corrupt")
    assert budget._available_bytes == 100


def test_only_large_inputs_wait_when_budget_is_exhausted():
    def decode_blank_image(size):
        image = SourceImage(encode_image(Image.new("RGB", size), "BMP"))
        return image.crop_and_resize([image.clip_box(None)], (8, 8))[0].shape

    with ThreadPoolExecutor() as pool:
        with DECODING_BUDGET.reserve(limits.MAX_DECODING_BYTES):
            large_image = pool.submit(decode_blank_image, (3000, 2000))
            table = pool.submit(read_table, create_workbook([["a"], [1]]), {"a": frozenset("a")})
            assert pool.submit(decode_blank_image, (800, 600)).result(30) == (8, 8, 3)
            assert not wait([large_image, table], timeout=0.5).done
        assert (large_image.result(30), table.result(30).columns) == ((8, 8, 3), [[1]])
