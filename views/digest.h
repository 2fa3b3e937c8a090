// The weekly digests. The mails are returned without their addresses.
#pragma once

#include <string>
#include <vector>

#include "common/mail.h"
#include "model/report/savings.h"

namespace jobtop {

inline constexpr size_t kUsersForStaff = 10;

// What a digest is about.
struct DigestScope {
  std::string cluster;  // Empty if the cluster has no name.
  double since_time = 0;
  double until_time = 0;
  std::string help_url;
  std::string portal_url;
};

Mail UserDigest(const UserSavings& user, const DigestScope& scope);

// `users` must have the greatest waste first.
Mail StaffDigest(const std::vector<UserSavings>& users, const DigestScope& scope);

}  // namespace jobtop
