#include "oploom/runtime/selected_rows.h"

#include <algorithm>

#include "oploom/runtime/dispatch.h"
#include "oploom/runtime/node.h"
#include "oploom/runtime/storage.h"

namespace oploom {
namespace {

// A private int64 copy, so that rows that were checked stay as they were.
Tensor checked_rows(const Tensor& rows, int64_t height) {
  std::vector<int64_t> ids;
  if (rows.dtype() == DType::kInt32) {
    const std::vector<int32_t> narrow = rows.to_vector<int32_t>();
    ids.assign(narrow.begin(), narrow.end());
  } else {
    ids = rows.to_vector<int64_t>();
  }
  const auto outside =
      std::ranges::find_if(ids, [&](int64_t id) { return id < 0 || id >= height; });
  if (outside != ids.end()) {
    throw index_out_of_range("rows", rows.shape(), outside - ids.begin(), *outside, height);
  }
  const Tensor copy = tensor(ids);
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  if (const auto repeat = std::ranges::adjacent_find(ids); repeat != ids.end()) {
    throw ValueError(concat("rows must be distinct, but ", *repeat, " is repeated"));
  }
  return copy.to(rows.device());
}

// `value` as the rows of `table`, with gradients going back to it.
Tensor linked(const Tensor& table, const Tensor& value) {
  pass_gradient(value, table, [rows = table.impl().rows](const Tensor& grad) {
    return dispatch(hook_op(Hook::kTakeRows), {grad, rows});
  });
  return table;
}

Tensor checked_table(const Tensor& rows, const Tensor& value, int64_t height) try {
  if (rows.dtype() != DType::kInt32 && rows.dtype() != DType::kInt64) {
    throw TypeError(concat("rows must be int32 or int64, but is ", rows));
  }
  if (rows.rank() != 1 || value.view().rank() < 1 || value.shape()[0] != rows.shape()[0]) {
    throw ValueError(concat("value needs one row for each of rows, but rows is ", rows,
                            " and value is ", value));
  }
  if (rows.device() != value.device()) {
    throw ValueError(concat("rows is on ", rows.device(), " but value is on ", value.device()));
  }
  if (height < 0) throw ValueError(concat("height must not be negative, but is ", height));
  const Tensor table = SelectedRows::unchecked(checked_rows(rows, height), value, height);
  mark_as_view(table);
  return linked(table, value);
} catch (Error& error) {
  error.add_context("SelectedRows");
  throw;
}

}  // namespace

SelectedRows::SelectedRows(const Tensor& rows, const Tensor& value, int64_t height)
    : Tensor(checked_table(rows, value, height)) {}

SelectedRows::SelectedRows(const Tensor& tensor) : Tensor(tensor) {
  if (!is_selected_rows()) throw TypeError(concat("expected SelectedRows, but got ", tensor));
}

SelectedRows SelectedRows::unchecked(const Tensor& rows, const Tensor& value, int64_t height) {
  Dims shape = value.shape();
  shape[0] = height;
  const Tensor table = placeholder(shape, value.dtype(), value.device());
  TensorImpl& impl = table.impl();
  impl.rows = rows.detach();
  impl.rows.impl().read_only = true;
  impl.value = value.detach();
  impl.read_only = value.is_read_only();
  return SelectedRows(table);
}

Tensor SelectedRows::value() const {
  Tensor result = impl().value.detach();
  mark_as_view(result);
  pass_gradient(*this, result, [rows = rows(), height = height()](const Tensor& grad) {
    const Tensor dense = grad.is_selected_rows() ? SelectedRows(grad).to_dense() : grad;
    return linked(unchecked(rows, dense, height), dense);
  });
  return result;
}

Tensor SelectedRows::to_dense() const { return dispatch(hook_op(Hook::kToDense), {*this}); }

}  // namespace oploom
