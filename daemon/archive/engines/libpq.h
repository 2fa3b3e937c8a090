#pragma once

#include <libpq-fe.h>

#include "absl/status/statusor.h"

namespace jobtop {

#define JOBTOP_LIBPQ_FUNCTIONS(X)                                                                  \
  X(PQclear)                                                                                       \
  X(PQcmdTuples) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQerrorMessage)       \
      X(PQexec) X(PQfinish) X(PQftype) X(PQgetisnull) X(PQgetlength) X(PQgetResult) X(PQgetvalue)  \
          X(PQntuples) X(PQprepare) X(PQresultErrorField) X(PQresultStatus) X(PQsendQueryPrepared) \
              X(PQsetNoticeProcessor) X(PQsetSingleRowMode) X(PQstatus) X(PQtransactionStatus)

// The functions of PostgreSQL's client library. Every node runs the same program as the archive,
// and should neither need that library nor map it and its Kerberos and LDAP, so it is loaded on
// demand.
struct Libpq {
  // Loads the library once, for good. Thread-safe.
  static absl::StatusOr<const Libpq*> Load();

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is declared.
#define JOBTOP_DECLARE(function) decltype(&::function) function = nullptr;
  JOBTOP_LIBPQ_FUNCTIONS(JOBTOP_DECLARE)
#undef JOBTOP_DECLARE
};

}  // namespace jobtop
