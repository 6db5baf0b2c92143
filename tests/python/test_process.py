"""Threads, fork, memory, imports and exit."""

import concurrent.futures
import os
import sys
import threading

import numpy as np
import pytest

import oploom as ol
from support import assert_same, normal, run_python, whole_numbers


def test_the_default_thread_count():
    code = "import oploom; print(oploom.get_num_threads())"
    assert run_python(code, OMP_NUM_THREADS="3") == "3"
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(pinned + code) == "1"


def test_results_do_not_depend_on_the_thread_count():
    x, before = normal(1 << 20, "float32"), ol.get_num_threads()
    expected = ol.cumsum(x)
    for threads in (1, 7, before):
        ol.set_num_threads(threads)
        assert ol.get_num_threads() == threads
        assert_same(ol.cumsum(x), expected)
    with pytest.raises(ValueError):
        ol.set_num_threads(0)


def test_eight_threads_call_ops_and_one_predictor(tmp_path):
    table = ol.tensor(normal((100, 300)), requires_grad=True)
    with ol.static.Program():
        ids = ol.static.data("ids", [None], "int64")
        best = ol.embedding(ids, table).cumsum(1).top_k(5).values
    ol.static.save_inference_model(tmp_path, [ids], [best], ol.static.Executor())
    predictor = ol.inference.Predictor(tmp_path)
    assert (predictor.input_names, predictor.output_names) == (["ids"], [best.name])

    def work(turn):
        # From too small to release the GIL for, to large enough to share among threads.
        ids = whole_numbers(4 ** (turn % 6), "int64", high=100)
        best = ol.embedding(ids, table).cumsum(1).top_k(5).values
        with pytest.raises(IndexError):
            predictor.run({"ids": np.append(ids, 100)})
        assert_same(predictor.run({"ids": ids})[0], best)
        return ol.grad(best, [table])[0]

    expected = [work(turn) for turn in range(6)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for turn, gradient in enumerate(pool.map(work, range(300))):
            assert_same(gradient, expected[turn % 6])


def test_no_grad_is_per_thread():
    with ol.no_grad(), concurrent.futures.ThreadPoolExecutor(1) as pool:
        assert pool.submit(ol.is_grad_enabled).result()


@pytest.mark.parametrize(("size", "released"), [(1 << 18, True), (8, False)])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_gil_is_released_on_large_work(size, released):
    # A fork suspends this, and must not end it.
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)

    x, go, seen = ol.tensor(normal(size)), threading.Lock(), []
    go.acquire()
    other = threading.Thread(target=lambda: seen.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only when this one lets go.
    try:
        other.start()
        go.release()
        for _ in range(500):
            if seen:
                break
            ol.sort(x)
        assert bool(seen) == released
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_fork_after_threaded_work():
    code = """
        import os, warnings, oploom as ol
        warnings.simplefilter("ignore")
        ol.set_num_threads(4)
        total = lambda: ol.cumsum(ol.full([1 << 22], 1.0))[-1].item()
        total()
        if os.fork() == 0:
            os._exit(total() != 1 << 22)
        print(os.wait()[1], total())
    """
    assert run_python(code) == "0 4194304.0"


def test_fork_waits_for_the_ops_of_other_threads():
    """A child would inherit the locks that they hold."""
    code = """
        import os, sys, threading, warnings, numpy as np, oploom as ol
        warnings.simplefilter("ignore")
        x = np.random.default_rng(0).random(1 << 21)
        out = np.zeros_like(x), np.zeros(x.shape, "int64")
        sys.setswitchinterval(1000)  # This thread goes on only when the op lets go of the GIL.
        threading.Thread(target=lambda: ol.sort(x, out=out)).start()
        if os.fork() == 0:
            os._exit(not out[0].all())
        print(os.wait()[1])
    """
    assert run_python(code) == "0"


def test_torch_is_never_imported():
    code = """
        import sys, numpy as np, oploom as ol
        ol.top_k(np.ones(3), 1), ol.zeros([1], "bfloat16").numpy()
        print("torch" in sys.modules)
    """
    assert run_python(code) == "False"


def test_exit_with_tensors_alive():
    code = """
        import numpy as np, oploom as ol
        x = ol.from_dlpack(np.ones(3))
        x.requires_grad = True
        cycle = [x * x, x.numpy(), np.from_dlpack(x), x.__dlpack__()]
        cycle.append(cycle)
    """
    assert run_python(code) == ""


def test_exit_while_a_daemon_thread_runs_ops():
    code = """
        import threading, time, numpy as np, oploom as ol
        def work(x=np.ones(10_000)):
            while True:
                ol.cumsum(x)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
    """
    assert run_python(code) == ""


def test_memory_stays_flat_over_a_million_calls():
    code = """
        import contextlib, resource, numpy as np, oploom as ol
        x, array, bad_id = ol.tensor([1.0, 2.0], requires_grad=True), np.ones(2), np.array([1])
        with ol.static.Program() as program:
            row = ol.embedding(ol.static.data("ids", [1], "int64"), ol.zeros([1, 2]))
        executor = ol.static.Executor()
        def peak_after(rounds):
            for _ in range(rounds):
                ol.top_k(x, 1).values.backward(), ol.top_k(array, 1), ol.cumsum(array, out=array)
                x.__dlpack__(), x.shape, x.numpy(), executor.run(program, {"ids": 0}, row)
                with contextlib.suppress(ValueError):
                    ol.top_k(array, 3)
                with contextlib.suppress(TypeError):
                    ol.add(array, [1])
                with contextlib.suppress(IndexError):
                    executor.run(program, {"ids": bad_id}, row)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(-peak_after(1000) + peak_after(100_000))
    """
    assert int(run_python(code)) < 1024  # kB, where one leaked object a round would be over 3,000.


def test_calls_work_again_after_running_out_of_memory():
    code = """
        import resource, numpy as np, oploom as ol
        ol.set_num_threads(2)
        stretched = lambda *shape: np.broadcast_to(np.float32(1), shape)
        with ol.static.Program() as program:
            sums = ol.cumsum(ol.static.data("x", [None]))
        executor, first = ol.static.Executor(), np.array([0])
        run = lambda size: executor.run(program, {"x": stretched(size)}, sums)[0][-1]
        table = ol.from_dlpack(stretched(1 << 30, 1))
        table.requires_grad = True

        run(1 << 20)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 29),) * 2)
        # The machine may have 4 GiB, but this process may not.
        for name, call in {
            "result": lambda: ol.cumsum(stretched(1 << 30)),
            "second result": lambda: ol.sort(np.broadcast_to(np.int8(1), 1 << 28)),
            "copy of an input": lambda: ol.sample(stretched(1, 1 << 30)),
            "gradient": lambda: ol.embedding(first, table).backward(),
            "program": lambda: run(1 << 30),
            "overflow of bytes": lambda: ol.number_count(first, 1 << 62),
            "overflow of a shape": lambda: ol.add(stretched(1 << 40, 1), stretched(1 << 40)),
            "overflow of an extent": lambda: ol.moe_dispatch(
                stretched(1, 1), first[None], 4, align=1 << 62
            ),
        }.items():
            try:
                call()
                print("no error from the", name)
            except MemoryError:
                assert run(1 << 20) == ol.cumsum(stretched(1 << 20))[-1] == 1 << 20
        print(table.grad)
    """
    assert run_python(code) == "None"
