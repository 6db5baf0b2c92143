#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "codegen/describe.h"

namespace oploom::codegen {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

const fs::path kFolder = "tests/codegen";

std::string read_file(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

// The op's description, or the report of its mistakes.
std::string compile(const std::string& name, const std::string& text) {
  Library library({kFolder / "callees/twice.yaml", kFolder / "callees/pong.yaml"});
  const auto spec = read_spec(name + ".yaml", text);
  const std::string description = describe_op(*spec, library, {});
  return description.empty() ? spec->diagnostics.report() : description;
}

std::string repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

const std::string kSpec = R"yaml(op: plain
doc: Größe, 大小.
inputs:
  x: {dtype: float32}
  z: {dtype: float32}
attrs:
  exact: {type: bool, default: false}
outputs:
  y: {dtype: float32, shape: x.shape}
composite: twice(x)
)yaml";

std::vector<std::string> mistakes() {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(kFolder / "mistakes")) {
    const fs::path& file = entry.path();
    if (file.extension() == ".yaml") names.push_back(file.stem());
  }
  return names;
}

using Mistake = ::testing::TestWithParam<std::string>;

TEST_P(Mistake, GetsItsGoldenReportHoweverTheFileIsSaved) {
  const fs::path stem = kFolder / "mistakes" / GetParam();
  const std::string text = read_file(stem.string() + ".yaml");
  const std::string golden = read_file(stem.string() + ".txt");
  ASSERT_THAT(golden, HasSubstr(": error: "));
  EXPECT_EQ(compile(GetParam(), text), golden);
  EXPECT_EQ(
      compile(GetParam(), "\xef\xbb\xbf" + std::regex_replace(text, std::regex("\n"), "\r\n")),
      golden);
}

INSTANTIATE_TEST_SUITE_P(Spec, Mistake, ::testing::ValuesIn(mistakes()),
                         [](const auto& info) { return info.param; });

TEST(Spec, NamesANoBreakSpace) {
  EXPECT_THAT(compile("plain", std::regex_replace(kSpec, std::regex("doc: "), "doc:\xc2\xa0")),
              HasSubstr("plain.yaml:2:5: error: this is a no-break space"));
}

TEST(Spec, ReadsTheSameHoweverItIsWritten) {
  const std::string clean = compile("plain", kSpec);
  ASSERT_THAT(clean, HasSubstr("Größe, 大小."));
  for (const std::string& variant : {
           "\xef\xbb\xbf" + kSpec,
           std::regex_replace(kSpec, std::regex("\n"), "\r\n"),
           std::regex_replace(kSpec, std::regex("\n"), "  # A comment.\n\n"),
           "# A title.\n---\n" + kSpec + "...\n",
           kSpec.substr(0, kSpec.size() - 1),
           std::string(
               R"yaml({op: plain, doc: "Größe, 大小.", inputs: {x: &in {dtype: float32}, z: *in},
               attrs: {exact: {type: bool, default: False}},
               outputs: {y: {<<: *in, shape: 'x.shape'}}, composite: twice(x)})yaml"),
       }) {
    EXPECT_EQ(compile("plain", variant), clean) << variant;
  }
}

TEST(Spec, NamesTheCauseWhenItCannotBeRead) {
  EXPECT_THAT(compile("plain", std::string("\xff\xfeo\0p\0", 6)), HasSubstr("not UTF-8"));
  EXPECT_THAT(compile("plain", "op: plain\ndoc: Gr\xf6\xdf"),
              HasSubstr("2:8: error: this is not UTF-8"));
  EXPECT_THAT(compile("plain", ""), HasSubstr("a spec is a mapping"));
  EXPECT_THAT(compile("plain", kSpec + "---\n" + kSpec), HasSubstr("a single YAML document"));
}

TEST(Spec, IsRefusedPastTheLimits) {
  EXPECT_THAT(compile("plain", kSpec + repeat("# padding\n", 110'000)), HasSubstr("at most 1 MiB"));
  EXPECT_THAT(compile("plain", kSpec + "let: " + repeat("[", 100) + repeat("]", 100)),
              HasSubstr("64 deep"));
  EXPECT_THAT(compile("plain", kSpec + "let: &self [*self]"), HasSubstr("64 deep"));
  for (const std::string& deep :
       {repeat("(", 100) + "exact" + repeat(")", 100), repeat("not ", 100) + "exact",
        "1" + repeat(" + 1", 100) + " > 0"}) {
    EXPECT_THAT(compile("plain", kSpec + "requires: " + deep), HasSubstr("64 deep"));
  }

  std::string aliases = "let:\n  a0: &a0 [1, 1]\n";
  std::string lets = "let:\n  a0: x.ndim\n";
  for (int i = 1; i < 40; ++i) {
    const std::string name = "a" + std::to_string(i);
    const std::string last = "a" + std::to_string(i - 1);
    aliases += join({"  ", name, ": &", name, " [*", last, ", *", last, "]\n"}, "");
    lets += join({"  ", name, ": ", last, " + ", last, "\n"}, "");
  }
  EXPECT_THAT(compile("plain", kSpec + aliases), HasSubstr("100,000 nodes"));
  EXPECT_THAT(compile("plain", kSpec + lets), HasSubstr("too long"));
}

TEST(Gradient, SavesOnlyTheElementsThatItReads) {
  const std::string shape_alone =
      compile("plain", kSpec + "grad: {x: grad(y) if z.ndim > y.ndim else None}");
  EXPECT_THAT(shape_alone, HasSubstr("gradient_.grad(0)"));
  EXPECT_THAT(shape_alone, Not(HasSubstr("saved_.")));

  const std::string by_attr = compile("plain", kSpec + "grad: {x: twice(z) if exact else y}");
  EXPECT_THAT(std::regex_replace(by_attr, std::regex("\",\\s*\""), " "),
              HasSubstr("if (wants_(0)) { if (exact) { saved_.args |= 1U << 1;  // z } else { "
                        "saved_.outputs |= 1U << 0;  // y } }"));
}

}  // namespace
}  // namespace oploom::codegen
