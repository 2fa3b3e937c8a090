#include "client/views/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text.h"

namespace jobtop {

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), lines_(1) {
  for (const Column& column : columns_) lines_[0].push_back(column.title);
}

void Table::AddRow(const std::vector<std::string>& cells) {
  std::vector<std::string>& line = lines_.emplace_back();
  for (const std::string& cell : cells) line.push_back(EscapeForTerminal(cell));
}

std::string Table::Render(size_t width) const {
  std::vector<std::string> texts(lines_.size());
  for (size_t c = 0; c < columns_.size(); ++c) {
    const auto is_empty = [c](const std::vector<std::string>& line) { return line[c].empty(); };
    if (columns_[c].optional && std::all_of(lines_.begin() + 1, lines_.end(), is_empty)) continue;
    size_t column_width = 0;
    for (const auto& line : lines_) column_width = std::max(column_width, DisplayWidth(line[c]));
    const bool left = columns_[c].align == Align::kLeft;
    for (size_t row = 0; row < lines_.size(); ++row) {
      const std::string cell = is_empty(lines_[row]) ? "-" : lines_[row][c];
      const bool padded = !left || c + 1 < columns_.size();
      const std::string padding(padded ? column_width - DisplayWidth(cell) : 0, ' ');
      absl::StrAppend(&texts[row], left ? cell : padding, left ? padding : cell, "  ");
    }
  }
  std::string text;
  for (const std::string& line : texts) {
    absl::StrAppend(&text, CutToWidth(absl::StripTrailingAsciiWhitespace(line), width), "\n");
  }
  return text;
}

}  // namespace jobtop
