#include "daemon/records/bookmark.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::StatusOr<Bookmark::Mark> MarkWithin(Sqlite& database, const char* table, const char* check,
                                          Bookmark::Mark mark) {
  ASSIGN_OR_RETURN(mark.id, database.Number(absl::StrCat("SELECT rowid FROM ", table,
                                                         " WHERE rowid = ? AND ", check, " = ?"),
                                            {mark.id, mark.check}));
  return mark;
}

}  // namespace

Bookmark Bookmark::Parse(absl::string_view text) {
  const std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
  Bookmark bookmark;
  const bool is_whole = words.size() == 4 && absl::SimpleAtoi(words[0], &bookmark.part.id) &&
                        absl::SimpleAtoi(words[1], &bookmark.part.check) &&
                        absl::SimpleAtoi(words[2], &bookmark.facts.id) &&
                        absl::SimpleAtoi(words[3], &bookmark.facts.check);
  return is_whole ? bookmark : Bookmark();
}

std::string Bookmark::Text() const {
  return absl::StrCat(part.id, " ", part.check, " ", facts.id, " ", facts.check);
}

absl::StatusOr<Bookmark> Bookmark::Within(Sqlite& database) const {
  Bookmark found;
  ASSIGN_OR_RETURN(found.part, MarkWithin(database, "parts", kCheckOfPart, part));
  ASSIGN_OR_RETURN(found.facts, MarkWithin(database, "facts", kCheckOfFacts, facts));
  return found;
}

}  // namespace jobtop
