// Working without the GIL, in a process that may fork or exit meanwhile.
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "python/bindings.h"

namespace oploom::python {
namespace {

// A thread at work may hold a lock of the allocator, the BLAS or an executor, which a child would
// inherit and never see released. So a fork waits for those threads, and until it is over new work
// keeps the GIL.
std::atomic<int> threads_at_work = 0;
int forks_under_way = 0;  // Guarded by the GIL.

void prepare_fork() {
  ++forks_under_way;
  if (threads_at_work == 0) return;
  // To finish, a thread may have to free a Python object.
  const nb::gil_scoped_release released;
  while (threads_at_work > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace

ReleasedGil::ReleasedGil() {
  if (forks_under_way > 0) return;
  ++threads_at_work;
  state_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  if (state_ == nullptr) return;
  --threads_at_work;
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is ending this thread, whose stack cannot be unwound without the GIL.
    while (true) pause();
  }
}

void ReleasedGil::guard_forks() {
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(prepare_fork),
      nb::arg("after_in_parent") = nb::cpp_function([] { --forks_under_way; }),
      nb::arg("after_in_child") = nb::cpp_function([] { forks_under_way = 0; }));
}

}  // namespace oploom::python
