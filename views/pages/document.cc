#include "views/pages/document.h"

#include <openssl/sha.h>

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/posix.h"
#include "common/text.h"

// The build makes these two texts from the folder web.
extern "C" const char kJobtopPagesScript[];  // NOLINT(modernize-avoid-c-arrays)
extern "C" const char kJobtopPagesStyle[];   // NOLINT(modernize-avoid-c-arrays)

namespace jobtop {
namespace {

std::string PolicyHashOf(absl::string_view text) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::StrCat("'sha256-", absl::Base64Escape(digest), "'");
}

std::string AsHtmlText(absl::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Sentences from `model` have this host's local times, so the pages use its zone for all others.
std::string TimeZoneName() {
  std::string name(absl::StripPrefix(Environment("TZ"), ":"));
  std::error_code ignored;
  if (name.empty()) name = std::filesystem::read_symlink("/etc/localtime", ignored);
  constexpr absl::string_view kFolder = "zoneinfo/";
  const size_t start = absl::string_view(name).find(kFolder);
  return start == std::string::npos ? name : name.substr(start + kFolder.size());
}

}  // namespace

const std::string& DocumentPolicy() {
  static const auto* const kPolicy = new std::string(
      absl::StrCat("default-src 'none'; script-src ", PolicyHashOf(kJobtopPagesScript),
                   "; style-src ", PolicyHashOf(kJobtopPagesStyle),
                   "; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"));
  return *kPolicy;
}

void WriteDocument(const TextWriter& write_json, const TextWriter& write_text,
                   const TextSink& out) {
  out(absl::StrCat(R"(<!DOCTYPE html>
<html lang="en" data-time-zone=")",
                   AsHtmlText(EscapeForTerminal(TimeZoneName())), R"("><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content=")",
                   DocumentPolicy(), R"(">
<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath d='M1 1h7l2 2-2 2H1z' fill='%2300a651'/%3E%3Cpath d='M1 6h10l2 2-2 2H1z' fill='%23f5c400'/%3E%3Cpath d='M1 11h13l2 2-2 2H1z' fill='%23e5392f'/%3E%3C/svg%3E">
<title>jobtop</title><style>)",
                   kJobtopPagesStyle, "</style></head><body>\n<noscript><pre>"));
  write_text([&out](absl::string_view piece) { out(AsHtmlText(piece)); });
  out(R"(</pre></noscript>
<script type="application/json" id="data">)");
  // JSON has this character only in strings, where it could otherwise end the element.
  write_json([&out](absl::string_view piece) {
    out(absl::StrReplaceAll(piece, {{"<", "\\u003c"}}));
  });
  out(absl::StrCat("</script>\n<script>", kJobtopPagesScript, "</script></body></html>\n"));
}

}  // namespace jobtop
