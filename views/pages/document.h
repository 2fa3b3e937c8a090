// The one HTML document, which holds the pages' script and style, and the data to start from.
#pragma once

#include <functional>
#include <string>

#include "views/text_sink.h"

namespace jobtop {

using TextWriter = std::function<void(const TextSink&)>;

// `write_json` writes the data, in ASCII. `write_text` writes what a browser shows if it runs no
// scripts, already escaped for a terminal.
void WriteDocument(const TextWriter& write_json, const TextWriter& write_text, const TextSink& out);

// The content security policy, which allows only that script and that style, and calls to the
// document's own server. The document states it too, but only a header can forbid framing.
const std::string& DocumentPolicy();

}  // namespace jobtop
