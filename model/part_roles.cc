#include "model/part_roles.h"

namespace jobtop {

bool SpansAttempt(v1::Role role) { return role == v1::ROLE_MEMBER || role == v1::ROLE_LEADER; }

v1::Role StrongerRole(v1::Role a, v1::Role b) {
  for (const v1::Role role : {v1::ROLE_LEADER, v1::ROLE_MEMBER, v1::ROLE_VISITOR}) {
    if (a == role || b == role) return role;
  }
  return v1::ROLE_UNSPECIFIED;
}

}  // namespace jobtop
