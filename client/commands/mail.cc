#include "client/cli/output.h"
#include "client/commands/commands.h"
#include "client/shared/cluster_options.h"
#include "common/status.h"

namespace jobtop {
namespace {

struct MailOptions {
  std::vector<std::string> words;  // There is at most one.
  ClusterOptions cluster;
};

void DeclareMail(OptionList& list, MailOptions& options) {
  list.SetArguments({"CHOICE", OptionList::Arguments::Count::kAtMostOne,
                     "Give off or on. Without either, jobtop says what you have chosen."},
                    options.words);
  AddConfigOption(list, options.cluster.config_path);
  AddClusterNameOption(list, options.cluster);
}

absl::Status RunMail(const MailOptions& options) {
  std::optional<bool> wants_mail;
  for (const std::string& word : options.words) {
    if (word != "on" && word != "off")
      return absl::InvalidArgumentError("'" + word.substr(0, 100) + "' is neither on nor off");
    wants_mail = word == "on";
  }
  ASSIGN_OR_RETURN(const Cluster::Shared cluster, OpenClusterForHistory(options.cluster));
  if (!cluster->archive().exists())
    return Print("jobtop sends no mail here, because this cluster has no archive.\n");
  ASSIGN_OR_RETURN(const v1::ChooseMailResponse choice, cluster->archive().ChooseMail(wants_mail));
  if (!choice.wants_mail())
    return Print("You get no alerts or digests from jobtop. 'jobtop mail on' brings them back.\n");
  return Print(choice.site_sends_mail()
                   ? "jobtop mails you alerts about your jobs. 'jobtop mail off' stops that.\n"
                   : "You have not opted out, but this cluster has not turned jobtop's mail on.\n");
}

}  // namespace

const Subcommand kMailCommand = {
    .name = "mail",
    .summary = "Turns jobtop's mail to you off or on.",
    .details =
        "That covers its alerts and its weekly digest, but not the mail that you ask the scheduler "
        "for.",
    .set_up = WithOptions<MailOptions, DeclareMail, RunMail>,
};

}  // namespace jobtop
