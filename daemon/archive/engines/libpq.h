#pragma once

#include <libpq-fe.h>

#include "absl/status/statusor.h"

namespace jobtop {

// clang-format off
#define JOBTOP_LIBPQ_FUNCTIONS(X) \
  X(PQclear) X(PQcmdTuples) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) \
  X(PQconsumeInput) X(PQerrorMessage) X(PQfinish) X(PQflush) X(PQftype) X(PQgetisnull) \
  X(PQgetlength) X(PQgetResult) X(PQgetvalue) X(PQisBusy) X(PQresultErrorField) \
  X(PQresultStatus) X(PQsendPrepare) X(PQsendQuery) X(PQsendQueryPrepared) X(PQsetnonblocking) \
  X(PQsetNoticeProcessor) X(PQsetSingleRowMode) X(PQsocket) X(PQstatus) X(PQtransactionStatus)
// clang-format on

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
