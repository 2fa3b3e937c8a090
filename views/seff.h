#pragma once

#include "model/report/report.h"
#include "views/text_sink.h"

namespace jobtop {

// The summary in the layout of Slurm's seff, with jobtop's figures. A line whose figure is unknown
// is left out.
void WriteSummarySeff(const AssessedRunReader& runs, const TextSink& out);

}  // namespace jobtop
