#include "schedulers/slurm/slurm_accounting.h"

#include "schedulers/slurm/sacct_json.h"
#include "schedulers/slurm/sacct_table.h"
#include "schedulers/slurm/seff_text.h"

namespace jobtop {

AccountingFormat SlurmAccounting() {
  return {.make_readers = {MakeSacctJsonReader, MakeSeffReader, MakeSacctTableReader},
          .commands = {"sacct", "seff"},
          .hint =
              "if it is the output of 'sacct -P' without a header line, name its columns with "
              "--columns",
          .check_columns = CheckSacctColumns};
}

}  // namespace jobtop
