// How numbers, times and places are written for people.

#ifndef GPUGATE_FORMATS_REPORTS_VALUES_H_
#define GPUGATE_FORMATS_REPORTS_VALUES_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/phrases.h"
#include "common/model/units.h"
#include "google/protobuf/timestamp.pb.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// In the local time zone.
std::string FormatTime(const google::protobuf::Timestamp& time);

// "8 x NVIDIA H200", or "none".
std::string FormatGpus(const google::protobuf::RepeatedPtrField<v1::Gpu>& gpus);

// Sorted by key.
std::string FormatFacts(const google::protobuf::Map<std::string, std::string>& facts,
                        std::string_view equals, std::string_view separator);

// The first block of a UUID, which is enough to find it in nvidia-smi -L.
std::string ShortUuid(std::string_view uuid);

// "gpu-17 GPU-3b54600d". Empty for a model as a whole.
std::string FormatPlace(const v1::Subject& subject);

// "(none)" in place of nothing.
std::string OrNone(const std::string& value);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VALUES_H_
