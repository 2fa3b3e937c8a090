#include <unistd.h>

#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "client/shared/history_options.h"
#include "client/web/page_listener.h"
#include "client/web/portals.h"
#include "client/web/routes.h"
#include "common/status.h"
#include "common/users.h"
#include "gather/cluster_plan.h"

namespace jobtop {
namespace {

constexpr const char* kSiteSocket = "/run/jobtop-web/web.sock";

struct WebOptions {
  std::optional<std::string> address;
  bool is_for_site = false;
  AccountingFiles files;
  ClusterOptions cluster;
};

absl::Status CheckWebOptions(const WebOptions& options) {
  if (!options.is_for_site) return CheckNoClusterForFiles(options.cluster, options.files);
  if (!options.files.paths.empty()) return NotTogether("--site", "--from");
  if (options.cluster.socket) return NotTogether("--site", "--socket");
  if (!options.cluster.nodes.empty()) return NotTogether("--site", "--nodes");
  if (options.address && options.address->find('/') == std::string::npos)
    return absl::InvalidArgumentError(
        "with --site, --listen must be the path of a Unix socket, because anybody could name any "
        "user on a port");
  return absl::OkStatus();
}

void DeclareWeb(OptionList& list, WebOptions& options) {
  list.AddText({"--listen", "ADDR",
                "Listens on this port of 127.0.0.1, or on the Unix socket at this path. The "
                "default is any free port."},
               options.address);
  list.AddFlag(
      "--site",
      "Serves all users, behind the site's proxy, which names each in the header "
      "X-Remote-User. The socket is /run/jobtop-web/web.sock unless --listen gives another.",
      options.is_for_site);
  AddFromOptions(list, options.files);
  AddClusterOptions(list, options.cluster);
  list.AddCheck([&options] { return CheckWebOptions(options); });
}

absl::Status ServeSite(const Cluster::Shared& cluster, const WebOptions& options) {
  BlockStopSignals();
  const Config& config = cluster->config();
  if (geteuid() != 0 && FindUser(config.auth.service_user) != geteuid())
    return absl::PermissionDeniedError(
        "--site needs root, or the account that auth.service_user names");
  const std::optional<uid_t> proxy = FindUser(config.web.proxy_user);
  if (!proxy)
    return absl::InvalidArgumentError(
        "--site needs web.proxy_user in jobtop.toml to name the account of the site's proxy, such "
        "as \"www-data\"");
  ASSIGN_OR_RETURN(const PageListener listener,
                   PageListener::Open(options.address.value_or(kSiteSocket)));
  RETURN_IF_ERROR(StartHttpServer(
      listener.fd(), PagesHandler(ProxyGate(config, *proxy), SiteClusterPortal(cluster))));
  RETURN_IF_ERROR(Print(config.web.url.empty() ? "" : config.web.url + "\n"));
  AwaitStopSignal();
  return absl::OkStatus();
}

absl::Status RunWeb(const WebOptions& options) {
  const bool has_files = !options.files.paths.empty();
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenCluster(options.cluster));
  if (options.is_for_site) return ServeSite(cluster, options);
  ASSIGN_OR_RETURN(Portal portal,
                   has_files ? FilesPortal(cluster, options.files) : OwnClusterPortal(cluster));
  // This comes only now, so that Ctrl-C works while the files are read.
  BlockStopSignals();
  ASSIGN_OR_RETURN(const PageListener listener, PageListener::Open(options.address.value_or("")));
  const Gate gate = listener.GateForOwner(has_files || CallerSeesAll(cluster->config()));
  RETURN_IF_ERROR(StartHttpServer(listener.fd(), PagesHandler(gate, std::move(portal))));
  RETURN_IF_ERROR(Print(listener.url() + "\n"));
  WriteAll(STDERR_FILENO, listener.Directions() + "Press Ctrl-C to stop.\n", "").IgnoreError();
  AwaitStopSignal();
  return absl::OkStatus();
}

}  // namespace

const Subcommand kWebCommand = {
    .name = "web",
    .summary = "Shows your jobs, with plots, in a browser.",
    .details =
        "It prints an address with a secret in it, and serves the pages with your own rights until "
        "you stop it. With --from, it shows the jobs in accounting files.",
    .set_up = WithOptions<WebOptions, DeclareWeb, RunWeb>,
};

}  // namespace jobtop
