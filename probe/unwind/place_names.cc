#include "probe/unwind/place_names.h"

#include <dwarf.h>

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "collectors/perf/code_map.h"
#include "probe/unwind/function_names.h"
#include "probe/unwind/module_file.h"

namespace jobtop {
namespace {

// Where the module is put. libdw moves any file there, even a program with fixed addresses.
constexpr Dwarf_Addr kModuleStart = Dwarf_Addr{1} << 32;

void SetFunction(absl::string_view symbol, v1::Frame& frame) {
  frame.set_function(ReadableFunctionName(symbol).substr(0, kMaxNameBytes));
}

// Returns the symbol that covers `address`, and not merely the nearest one, or else "".
const char* SymbolAt(Dwfl_Module* module, Dwarf_Addr address) {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return name != nullptr && offset < symbol.st_size ? name : "";
}

void SetSource(const char* path, Dwarf_Word line, v1::Frame& frame) {
  if (path == nullptr || line == 0) return;
  frame.set_file(std::string(ModuleName(path).substr(0, kMaxNameBytes)));
  frame.set_line(line);
}

const char* TextOf(Dwarf_Die& entry, int name) {
  Dwarf_Attribute attribute{};
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word NumberOf(Dwarf_Die& entry, int name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

// Appends the functions below `parent` that hold `address`: the one that was called, and then each
// that was inlined into the last. dwarf_getscopes would not look into Fortran's modules.
bool FindFunctions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child{};
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if (is_function && dwarf_haspc(&child, address) == 1) {
      functions.push_back(child);
      FindFunctions(child, address, functions);
      return true;
    }
    const bool may_hold_functions = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                    tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                    tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    if (may_hold_functions && FindFunctions(child, address, functions)) return true;
  }
  return false;
}

// Only the symbol of a C++ function has its class. Any other function's own name is better.
void NameByEntry(Dwarf_Die& function, v1::Frame& frame) {
  const char* symbol = TextOf(function, DW_AT_linkage_name);
  if (symbol == nullptr || !absl::StartsWith(symbol, "_Z")) symbol = TextOf(function, DW_AT_name);
  if (symbol != nullptr && !absl::StrContains(frame.function(), "::")) SetFunction(symbol, frame);
}

// `place` has one frame, from the symbol table.
void AddDebugInformation(Dwarf_Die& unit, Dwarf_Addr address, probe::Names::Place& place) {
  std::vector<Dwarf_Die> functions;
  FindFunctions(unit, address, functions);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  std::vector<v1::Frame> outermost_first = {place.frames(0)};
  for (Dwarf_Die& function : functions) {
    if (dwarf_tag(&function) == DW_TAG_inlined_subroutine) {
      SetSource(dwarf_filesrc(files, NumberOf(function, DW_AT_call_file), nullptr, nullptr),
                NumberOf(function, DW_AT_call_line), outermost_first.back());
      outermost_first.emplace_back();
    }
    NameByEntry(function, outermost_first.back());
  }
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  if (int line = 0; dwarf_lineno(row, &line) == 0)
    SetSource(dwarf_linesrc(row, nullptr, nullptr), line, outermost_first.back());
  place.mutable_frames()->Assign(outermost_first.rbegin(), outermost_first.rend());
}

// Clang writes no index of addresses, so every unit is asked.
void AddDebugInformation(Dwfl_Module* module, probe::Names& names) {
  Dwarf_Addr bias = 0;
  Dwarf* information = dwfl_module_getdwarf(module, &bias);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die top{};
  std::set<uint64_t> done;
  while (dwarf_get_units(information, unit, &unit, nullptr, nullptr, &top, nullptr) == 0) {
    for (auto& [offset, place] : *names.mutable_place_of_offset()) {
      const Dwarf_Addr address = kModuleStart + offset - bias;
      if (dwarf_haspc(&top, address) == 1 && done.insert(offset).second)
        AddDebugInformation(top, address, place);
    }
  }
}

struct WantedFile {
  pid_t pid;
  const probe::Module& module;
};

int FindWantedFile(Dwfl_Module* /*module*/, void** data, const char* /*name*/, Dwarf_Addr /*base*/,
                   char** file_name, Elf** elf) {
  const auto& wanted = *static_cast<WantedFile*>(*data);
  return OpenModuleFile(wanted.pid, wanted.module, file_name, elf);
}

}  // namespace

void NamePlaces(pid_t pid, const probe::Module& module, const std::set<uint64_t>& offsets,
                const std::function<void(const probe::Names&)>& publish) {
  // In a library of a known kind, only the public function that the program called is of interest.
  const bool is_own_code = KindOfModule(ModuleName(module.path())) == v1::CODE_KIND_UNSPECIFIED;
  const Dwfl_Callbacks callbacks{
      .find_elf = FindWantedFile,
      .find_debuginfo = is_own_code ? dwfl_standard_find_debuginfo : FindNoDebugFile};
  const DwflSession session(dwfl_begin(&callbacks));
  Dwfl_Module* opened = dwfl_report_module(session.get(), module.path().c_str(), kModuleStart,
                                           kModuleStart + module.length());
  dwfl_report_end(session.get(), nullptr, nullptr);
  WantedFile wanted{pid, module};
  void** data = nullptr;
  if (dwfl_module_info(opened, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
      nullptr)
    return;
  *data = &wanted;

  probe::Names names;
  for (const uint64_t offset : offsets) {
    SetFunction(SymbolAt(opened, kModuleStart + offset),
                *(*names.mutable_place_of_offset())[offset].add_frames());
  }
  publish(names);
  if (!is_own_code) return;
  AddDebugInformation(opened, names);
  publish(names);
}

}  // namespace jobtop
