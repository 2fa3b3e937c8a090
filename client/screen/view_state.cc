#include "client/screen/view_state.h"

#include <algorithm>
#include <bit>

namespace jobtop {
namespace {

constexpr size_t kFewestRows = 32;
constexpr size_t kFewestCommandBytes = 512;

const Page& PageOfRows(const ViewState& state) {
  return *std::find_if(state.pages.rbegin(), state.pages.rend(),
                       [](const Page& page) { return page.focus.kind == Focus::Kind::kRows; });
}

}  // namespace

v1::ProcessQuery QueryOf(const ViewState& state) {
  const Focus& focus = PageOfRows(state).focus;
  v1::ProcessQuery query = state.query;
  query.set_census(true);
  query.set_fold_key(focus.fold_key);
  query.set_open_files(focus.files);
  query.set_threads((state.threads || focus.pid) && !focus.files);
  query.set_tree(state.tree && focus.fold_key.empty() && !focus.pid);
  if (focus.pid) {
    query.set_pid(*focus.pid);
    query.clear_filter();
  }
  const bool folds = state.fold && !query.threads() && !query.tree() && focus.fold_key.empty() &&
                     focus.node.empty();
  query.set_fold_members(folds ? kListedMembers : 0);
  return query;
}

OverviewChoice OverviewChoiceOf(const ViewState& state) {
  return {
      .query = state.query, .fold = state.overview_fold, .group = PageOfRows(state).focus.group};
}

ProcessRequest ProcessRequestOf(const ViewState& state, std::optional<size_t> height) {
  const Page& page = PageOfRows(state);
  ProcessRequest request{.query = QueryOf(state), .node = page.focus.node};
  if (!height) return request;
  // The limits are powers of two, since each change of them opens a new stream to every node.
  const auto rows = static_cast<uint32_t>(
      std::bit_ceil(std::max((page.focus.files ? 0 : page.scroll) + *height, kFewestRows)));
  if (request.query.limit() == 0 || rows < request.query.limit()) request.query.set_limit(rows);
  if (!page.focus.pid)
    request.query.set_max_command_bytes(std::bit_ceil(std::max(2 * page.pan, kFewestCommandBytes)));
  return request;
}

}  // namespace jobtop
