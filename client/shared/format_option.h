// The option --format.
#pragma once

#include "client/cli/option_list.h"

namespace jobtop {

enum class Format { kText, kJson, kCsv, kSeff, kHtml, kSnakemake, kNextflow };

// The formats that every command has: text and JSON.
inline Choices<Format> BasicFormats() { return {{"text", Format::kText}, {"json", Format::kJson}}; }

// The formats of a list, which adds CSV.
inline Choices<Format> ListFormats() {
  Choices<Format> formats = BasicFormats();
  formats.emplace_back("csv", Format::kCsv);
  return formats;
}

// The formats of a usage report, which adds HTML.
inline Choices<Format> ReportFormats() {
  Choices<Format> formats = ListFormats();
  formats.emplace_back("html", Format::kHtml);
  return formats;
}

// The formats of a job's summary, which adds the layout of Slurm's seff.
inline Choices<Format> SummaryFormats() {
  Choices<Format> formats = ReportFormats();
  formats.emplace_back("seff", Format::kSeff);
  return formats;
}

inline void AddFormatOption(OptionList& list, const Choices<Format>& formats, Format& format) {
  list.AddChoice("--format", "Chooses the format of the output. The default is text.", formats,
                 format);
}

}  // namespace jobtop
