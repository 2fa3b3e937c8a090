// Slow to compile.
#include <future>
#include <map>
#include <regex>
#include <sstream>

int main(int, char** arguments) {
  std::map<std::string, std::wregex> patterns = {{arguments[0], std::wregex(L"a+b")}};
  std::ostringstream out;
  out << std::async([&] { return std::regex_replace(arguments[1], std::regex("x|y"), "z"); }).get();
  return std::regex_match(L"aab", patterns.begin()->second) ? out.str().size() : 0;
}
