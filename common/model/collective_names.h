// The names and arithmetic of NCCL benchmarks, which the runner, the reports and the reader of
// nccl-tests logs must agree on.

#ifndef GPUGATE_COMMON_MODEL_COLLECTIVE_NAMES_H_
#define GPUGATE_COMMON_MODEL_COLLECTIVE_NAMES_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/model/collective.h"
#include "gpugate/v1/catalogue.pb.h"

namespace gpugate {

// In the order of their enums, and as nccl-tests spells them.
inline constexpr std::array<std::string_view, 7> kPatternNames = {
    "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "alltoall", "sendrecv"};
inline constexpr std::array<std::string_view, 12> kElementNames = {
    "int8", "uint8", "int32",  "uint32",   "int64",  "uint64",
    "half", "float", "double", "bfloat16", "f8e4m3", "f8e5m2"};
inline constexpr std::array<std::string_view, 5> kOperatorNames = {"sum", "prod", "max", "min",
                                                                   "avg"};

std::string_view NameOf(Collective::Pattern pattern);
std::string_view NameOf(Collective::Element element);
std::string_view NameOf(Collective::Operator op);

std::optional<Collective::Pattern> ParsePattern(std::string_view name);
std::optional<Collective::Element> ParseElement(std::string_view name);
std::optional<Collective::Operator> ParseOperator(std::string_view name);

// "nccl/PATTERN/SIZE[/ELEMENT][/OPERATOR][/rootN][/in_place]", without what is the default or does
// not apply. SIZE is in the largest of B, KiB, MiB and GiB that divides it.
std::string NameOf(const Collective& collective);

// Nothing unless `name` is exactly what NameOf gives for a collective that can be run.
std::optional<Collective> ParseCollective(std::string_view name);

// Its unit, noise, tolerance and revision.
v1::CatalogueEntry Describe(const Collective& collective);

// Both in bytes a second, as nccl-tests defines them.
double AlgorithmBandwidth(const Collective& collective, int ranks, double seconds);
double BusBandwidth(const Collective& collective, int ranks, double seconds);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_COLLECTIVE_NAMES_H_
