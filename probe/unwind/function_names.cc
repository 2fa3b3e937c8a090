#include "probe/unwind/function_names.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace jobtop {
namespace {

// Returns the length of the operator's name with which `text` starts, or 0.
size_t OperatorLength(absl::string_view text) {
  constexpr absl::string_view kWord = "operator";
  if (!absl::ConsumePrefix(&text, kWord) || text.empty() || absl::ascii_isalnum(text[0]) ||
      text[0] == '_')
    return 0;
  if (absl::StartsWith(text, "()")) return kWord.size() + 2;
  const size_t end = text[0] == ' ' ? text.find('(') : text.find_first_of("( ");
  return kWord.size() + std::min(end, text.size());
}

// "void ns::Solver<3>::step(int) const" becomes "ns::Solver::step".
std::string WithoutTypes(absl::string_view demangled) {
  const std::string text = absl::StrReplaceAll(
      demangled, {{"(anonymous namespace)::", ""}, {") const", ")"}, {") &&", ")"}, {") &", ")"}});
  std::string name;
  int depth = 0;
  for (absl::string_view rest = text; !rest.empty();) {
    const bool starts_name = depth == 0 && (name.empty() || name.back() == ':');
    const size_t length = std::max<size_t>(starts_name ? OperatorLength(rest) : 0, 1);
    const char first = rest.front();
    if (absl::StrContains("<([", first)) {
      ++depth;
    } else if (absl::StrContains(">)]", first)) {
      depth = std::max(depth - 1, 0);
    } else if (depth == 0 && first == ' ') {
      // A space follows a return type, and parts an operator from its template's arguments.
      if (!absl::StartsWith(rest, " <")) name.clear();
    } else if (depth == 0) {
      name.append(rest.data(), length);
    }
    rest.remove_prefix(length);
  }
  return name;
}

}  // namespace

std::string ReadableFunctionName(absl::string_view symbol) {
  // A version follows "@", and a dot starts what the compiler adds to a copy or a piece.
  std::string name(symbol.substr(0, symbol.find_first_of("@.", 1)));
  if (absl::StartsWith(name, "_Z")) {
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return demangled ? WithoutTypes(demangled.get()) : name;
  }
  // gfortran writes a module's procedure as __MODULE_MOD_NAME, and Intel's compilers write it as
  // MODULE_mp_NAME_. Both add an underscore to any other procedure.
  if (const size_t mark = name.find("_MOD_");
      absl::StartsWith(name, "__") && mark != std::string::npos)
    return name.substr(mark + 5);
  if (name.empty() || name.front() == '_' || name.back() != '_' || absl::EndsWith(name, "__") ||
      std::ranges::any_of(name, absl::ascii_isupper))
    return name;
  name.pop_back();
  const size_t mark = name.find("_mp_");
  return mark == std::string::npos ? name : name.substr(mark + 4);
}

}  // namespace jobtop
