// Users' text, made to stay text.

#ifndef GPUGATE_FORMATS_REPORTS_MARKUP_H_
#define GPUGATE_FORMATS_REPORTS_MARKUP_H_

#include <string>
#include <string_view>

namespace gpugate {

// For HTML and XML, in an element or a quoted attribute.
std::string EscapeXml(std::string_view text);

// For a line or a table cell of GitHub's Markdown.
std::string EscapeMarkdown(std::string_view text);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_MARKUP_H_
