// Comes before Abseil's own header in sanitized builds. Abseil and protobuf lay their classes out
// differently once they see a sanitizer, and their libraries were built without one.

#include_next <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
