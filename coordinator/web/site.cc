#include "coordinator/web/site.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/steady_time.h"
#include "common/base/text.h"
#include "common/rpc/address.h"
#include "formats/reports/json.h"
#include "google/protobuf/struct.pb.h"

namespace gpugate {
namespace {

constexpr std::string_view kRpcPath = "/api/v1/";
constexpr std::string_view kCookie = "gpugate_session=";

int HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    default:
      return 500;
  }
}

std::string JsonObject(const std::map<std::string, std::string>& fields) {
  google::protobuf::Struct object;
  for (const auto& [name, value] : fields)
    (*object.mutable_fields())[Printable(name)].set_string_value(Printable(value));
  return CompactJson(object);
}

HttpServer::Response HtmlResponse(int status, std::string html) {
  return {.status = status, .content_type = "text/html; charset=utf-8", .body = std::move(html)};
}

HttpServer::Response SignInPage(const absl::Status& why, const std::string& path, bool has_tried) {
  Page page = {.outline = {.reason = "Sign in to gpugate",
                           .scope = "Paste a viewer's token, such as the one in viewer.token."},
               .sign_in_to = path};
  if (has_tried) page.outline.caveats = {absl::StrCat("That did not work: ", why.message(), ".")};
  return HtmlResponse(HttpStatusOf(why), PageHtml(page));
}

std::string SessionOf(const HttpServer::Request& request) {
  const std::string cookies = request.Header("cookie");
  for (std::string_view cookie : absl::StrSplit(cookies, ';')) {
    cookie = absl::StripAsciiWhitespace(cookie);
    if (absl::ConsumePrefix(&cookie, kCookie)) return std::string(cookie);
  }
  return "";
}

// "example.org:7422" for "https://example.org:7422/".
std::string_view AuthorityOf(std::string_view url) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(url, absl::MaxSplits("://", 1));
  return parts.second.substr(0, parts.second.find('/'));
}

// So that signing in can lead to no other site.
bool IsOwnPath(std::string_view path) {
  return path.starts_with('/') && !path.starts_with("//") && std::ranges::all_of(path, [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("/._-", c);
         });
}

}  // namespace

Site::Site(ViewerRpcs& rpcs, Access& access, Options options)
    : rpcs_(rpcs), access_(access), options_(std::move(options)), pages_(rpcs) {}

HttpServer::Response Site::Answer(const HttpServer::Request& request) {
  const absl::Status origin = CheckOrigin(request);
  HttpServer::Response response =
      origin.ok() ? Route(request)
                  : HttpServer::Response{.status = HttpStatusOf(origin),
                                         .body = Printable(origin.message()) + "\n"};
  response.headers.insert({{"Cache-Control", "no-store"},
                           {"Content-Security-Policy", "frame-ancestors 'none'; script-src 'none'"},
                           {"Referrer-Policy", "same-origin"},
                           {"X-Content-Type-Options", "nosniff"}});
  if (response.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

HttpServer::Response Site::Route(const HttpServer::Request& request) {
  if (request.path.starts_with(kRpcPath))
    return AnswerRpc(request.path.substr(kRpcPath.size()), request);
  if (request.method == "POST") {
    if (request.path == "/sign-in") return SignIn(request);
    if (request.path != "/sign-out") return {.status = 405, .body = "the pages are read-only\n"};
    sessions_.End(SessionOf(request));
    return Redirect("/", "");
  }
  absl::Status status = Admit(TokenOf(request));
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status))
    return SignInPage(status, request.path, /*has_tried=*/false);

  Page frame = {.menu = {{"Fleet", "/"},
                         {"Changes", "/changes"},
                         {"Verdicts", "/verdicts"},
                         {"Rollouts", "/rollouts"}},
                .may_sign_out = !sessions_.TokenOf(SessionOf(request), SteadyNow()).empty()};
  if (status.ok()) {
    absl::StatusOr<std::string> html = pages_.Render(request, frame);
    if (html.ok()) return HtmlResponse(200, *std::move(html));
    status = html.status();
  }
  frame.outline = {.reason = "This page cannot be shown",
                   .scope = absl::StrCat("The cause: ", status.message(), ".")};
  return HtmlResponse(HttpStatusOf(status), PageHtml(frame));
}

absl::Status Site::CheckOrigin(const HttpServer::Request& request) const {
  const std::string host = request.Header("host");
  const auto is_named = [&](std::string_view authority) {
    return !options_.url.empty() && absl::EqualsIgnoreCase(authority, AuthorityOf(options_.url));
  };
  // Any site can point a name of its own at loopback, and so reach this port from a browser.
  const bool is_local = !host.starts_with("unix:") &&
                        (IsLocal(host + ":0") || (CheckAddress(host).ok() && IsLocal(host)));
  if (options_.on_loopback && !is_local && !is_named(host)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "\"", host, "\" is not a name of this machine; if a proxy uses it, pass --http-url"));
  }
  const std::string origin = request.Header("origin");
  if (origin.empty() || AuthorityOf(origin) == host || is_named(AuthorityOf(origin)))
    return absl::OkStatus();
  return absl::PermissionDeniedError("the request comes from a page of another site");
}

absl::Status Site::Admit(const std::string& token) {
  const absl::StatusOr<Caller> caller = access_.Authorise(token, Role::kViewer);
  if (caller.ok()) return access_.Admit(*caller, SteadyNow());
  if (!token.empty()) return caller.status();
  return absl::UnauthenticatedError(
      "the coordinator wants a token, as in \"Authorization: Bearer TOKEN\"");
}

std::string Site::TokenOf(const HttpServer::Request& request) const {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header = request.Header("authorization");
  if (absl::StartsWithIgnoreCase(header, kScheme)) return header.substr(kScheme.size());
  return sessions_.TokenOf(SessionOf(request), SteadyNow());
}

HttpServer::Response Site::AnswerRpc(const std::string& name, const HttpServer::Request& request) {
  absl::StatusOr<std::string> answer;
  if (const absl::Status admitted = Admit(TokenOf(request)); !admitted.ok()) {
    answer = admitted;
  } else {
    answer =
        rpcs_.CallAsJson(name, request.body.empty() ? JsonObject(request.fields) : request.body);
  }
  if (answer.ok()) return {.content_type = "application/json", .body = *std::move(answer)};
  const absl::Status& error = answer.status();
  return {.status = HttpStatusOf(error),
          .content_type = "application/json",
          .body = JsonObject({{"code", absl::StatusCodeToString(error.code())},
                              {"message", std::string(error.message())}}) +
                  "\n"};
}

HttpServer::Response Site::SignIn(const HttpServer::Request& request) {
  const std::string next = IsOwnPath(request.Field("next")) ? request.Field("next") : "/";
  // A token in the address would be kept in histories and logs, so only the form's counts.
  std::string token = absl::StrContains(request.body, "token=") ? request.Field("token") : "";
  absl::StripAsciiWhitespace(&token);
  if (const absl::Status admitted = Admit(token); !admitted.ok())
    return SignInPage(admitted, next, /*has_tried=*/true);
  return Redirect(next, sessions_.Begin(token, SteadyNow()));
}

// An empty `session` removes the cookie. It is Lax, so that a link in an alert needs no new
// sign-in.
HttpServer::Response Site::Redirect(const std::string& path, const std::string& session) const {
  const bool is_secure = options_.has_tls || options_.url.starts_with("https:");
  return {.status = 303,
          .headers = {{"Location", path},
                      {"Set-Cookie",
                       absl::StrCat(kCookie, session, "; Path=/; HttpOnly; SameSite=Lax; Max-Age=",
                                    session.empty() ? 0 : absl::ToInt64Seconds(Sessions::kLifetime),
                                    is_secure ? "; Secure" : "")}}};
}

}  // namespace gpugate
