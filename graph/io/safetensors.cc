#include "oploom/graph/io/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <vector>

#include "oploom/graph/io/elements.h"
#include "oploom/graph/io/files.h"

namespace oploom {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadata = "__metadata__";

// In the order of DType.
constexpr std::array<std::string_view, kNumDTypes> kDTypeNames = {
    "BOOL", "U8", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"};

struct Entry {
  std::string name;
  std::optional<DType> dtype = {};
  std::optional<Dims> shape = {};
  std::optional<Dims> offsets = {};
};

// Takes the header's tokens as they come, so that none of another form is ever stored.
class HeaderReader final : public Json::json_sax_t {
 public:
  std::vector<Entry> entries;

  bool start_object(size_t /*size*/) override { return ++depth_ <= 2 || unexpected("an object"); }
  bool end_object() override { return --depth_, true; }

  bool key(std::string& key) override {
    if (depth_ == 2) {
      field_ = key;
      return true;
    }
    if (!names_.insert(key).second) throw ValueError(concat("the header has '", key, "' twice"));
    in_metadata_ = key == kMetadata;
    if (!in_metadata_) entries.push_back({key});
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == 2 && in_metadata_) return true;
    if (!in_field("dtype") || entries.back().dtype) return unexpected("text");
    const auto* found = std::ranges::find(kDTypeNames, text);
    if (found == kDTypeNames.end()) {
      throw ValueError(concat("'", entries.back().name, "' has the unsupported dtype ", text));
    }
    entries.back().dtype = static_cast<DType>(found - kDTypeNames.begin());
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (!in_field("shape") && !in_field("data_offsets")) return unexpected("a list");
    std::optional<Dims>& list = field_ == "shape" ? entries.back().shape : entries.back().offsets;
    if (list) return unexpected("a second list");
    list_ = &list.emplace();
    ++depth_;
    return true;
  }

  bool end_array() override { return --depth_, true; }

  bool number_unsigned(uint64_t number) override {
    if (depth_ != 3 || number > INT64_MAX) return unexpected(to_text(number));
    list_->push_back(static_cast<int64_t>(number));
    return true;
  }

  bool null() override { return (depth_ == 1 && in_metadata_) || unexpected("null"); }
  bool boolean(bool /*value*/) override { return unexpected("a bool"); }
  bool number_integer(int64_t number) override { return unexpected(to_text(number)); }
  bool number_float(double /*number*/, const std::string& text) override {
    return unexpected(text);
  }
  bool binary(Json::binary_t& /*bytes*/) override { return unexpected("binary data"); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    throw ValueError(concat("the header is not valid JSON at its byte ", position));
  }

 private:
  bool in_field(std::string_view field) const {
    return depth_ == 2 && !in_metadata_ && field_ == field;
  }

  [[noreturn]] bool unexpected(std::string_view what) const {
    throw ValueError(concat("the header has ", what, " where it cannot",
                            entries.empty() ? "" : concat(", at '", entries.back().name, "'")));
  }

  int depth_ = 0;
  bool in_metadata_ = false;
  std::string field_;
  Dims* list_ = nullptr;
  std::set<std::string> names_;
};

void check_header_size(uint64_t bytes) {
  if (bytes > kMaxSafetensorsHeaderBytes) {
    throw ValueError(concat("the safetensors header has ", bytes, " bytes, and the limit is ",
                            kMaxSafetensorsHeaderBytes));
  }
}

std::vector<Entry> read_header(graph::InputFile& file) {
  uint64_t bytes = 0;
  file.read(&bytes, sizeof(bytes));
  check_header_size(bytes);
  const std::string text = file.read_text(bytes);
  // The parser would skip the first, and stop at the second.
  if (text.starts_with("\xef\xbb\xbf") || text.find('\0') != std::string::npos) {
    throw ValueError("the header has a byte-order mark or a zero byte");
  }
  HeaderReader reader;
  Json::sax_parse(text, &reader);
  for (const Entry& entry : reader.entries) {
    if (!entry.dtype || !entry.shape || !entry.offsets || entry.offsets->size() != 2) {
      throw ValueError(concat("'", entry.name, "' needs a dtype, a shape and two data_offsets"));
    }
  }
  std::ranges::sort(reader.entries, {}, [](const Entry& entry) {
    return std::pair((*entry.offsets)[0], (*entry.offsets)[1]);
  });
  return std::move(reader.entries);
}

std::string json_list(const Dims& numbers) {
  std::string text;
  for (const int64_t number : numbers) text += concat(text.empty() ? "" : ",", number);
  return "[" + text + "]";
}

std::string json_key(const std::string& name) {
  if (name == kMetadata) throw ValueError(concat("a tensor cannot be named ", name));
  try {
    return Json(name).dump();
  } catch (const Json::exception&) {
    throw ValueError("a tensor's name is not valid UTF-8");
  }
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors) {
  // The widest come first, which aligns every tensor for readers that map the file.
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, {},
                           [](const auto& named) { return -size_of(named.second.dtype()); });
  std::string header = "{";
  int64_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    const int64_t end =
        offset + static_cast<int64_t>(graph::byte_size(tensor.shape(), tensor.dtype()));
    header +=
        concat(header.size() > 1 ? "," : "", json_key(name), R"(:{"dtype":")",
               kDTypeNames[static_cast<int>(tensor.dtype())], R"(","shape":)",
               json_list(tensor.shape()), R"(,"data_offsets":)", json_list({offset, end}), "}");
    offset = end;
  }
  header += '}';
  const uint64_t header_bytes = (header.size() + 7) / 8 * 8;
  header.resize(header_bytes, ' ');
  check_header_size(header_bytes);

  graph::AtomicFile file(path);
  file.write(&header_bytes, sizeof(header_bytes));
  file.write(header);
  for (const auto& [name, tensor] : ordered) file.write(graph::bytes_of(graph::packed(tensor)));
  file.commit();
}

NamedTensors load_safetensors(const std::filesystem::path& path) {
  return graph::naming_file(path, [&] {
    graph::InputFile file(path);
    NamedTensors tensors;
    uint64_t offset = 0;
    for (const Entry& entry : read_header(file)) {
      const uint64_t end = offset + graph::byte_size(*entry.shape, *entry.dtype);
      const Dims expected = {static_cast<int64_t>(offset), static_cast<int64_t>(end)};
      if (*entry.offsets != expected) {
        throw ValueError(concat("'", entry.name, "' (", *entry.dtype, *entry.shape,
                                ") should have the data_offsets ", expected, ", but has ",
                                *entry.offsets));
      }
      tensors.emplace(entry.name, graph::read_elements(file, *entry.shape, *entry.dtype));
      offset = end;
    }
    if (file.remaining() > 0) {
      throw ValueError(concat(file.remaining(), " bytes follow the last tensor"));
    }
    return tensors;
  });
}

}  // namespace oploom
