// Users' text, made to stay text.

#ifndef GPUGATE_FORMATS_REPORTS_MARKUP_H_
#define GPUGATE_FORMATS_REPORTS_MARKUP_H_

#include <string>
#include <string_view>

namespace gpugate {

// Printable, and without the two characters that XML has no way to write. It escapes no markup:
// inja and pugixml do.
std::string XmlPrintable(std::string_view text);

// For a line or a table cell of GitHub's Markdown.
std::string EscapeMarkdown(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_MARKUP_H_
