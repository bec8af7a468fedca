#include "coordinator/access/certificates.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/files.h"
#include "common/model/names.h"

namespace gpugate {
namespace {

template <auto kFree>
struct Deleter {
  void operator()(auto* object) const { kFree(object); }
};
using Key = std::unique_ptr<EVP_PKEY, Deleter<EVP_PKEY_free>>;
using Certificate = std::unique_ptr<X509, Deleter<X509_free>>;
using Buffer = std::unique_ptr<BIO, Deleter<BIO_free>>;
using Extensions = std::vector<std::pair<int, std::string>>;

absl::Status Check(bool succeeded) {
  if (succeeded) return absl::OkStatus();
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return absl::InternalError(absl::StrCat("OpenSSL: ", reason == nullptr ? "failed" : reason));
}

struct Signer {
  Certificate certificate;
  Key key;
};

absl::StatusOr<Signer> Read(const Identity& identity) {
  const auto open = [](const std::string& pem) {
    return Buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  };
  // Otherwise OpenSSL would ask the terminal for one.
  const auto no_password = [](char*, int, int, void*) { return 0; };
  Signer signer = {
      Certificate(
          PEM_read_bio_X509(open(identity.certificate).get(), nullptr, no_password, nullptr)),
      Key(PEM_read_bio_PrivateKey(open(identity.key).get(), nullptr, no_password, nullptr))};
  if (!signer.certificate || !signer.key) {
    return absl::InvalidArgumentError("the certificate or its key is damaged, or has a password");
  }
  if (X509_check_private_key(signer.certificate.get(), signer.key.get()) != 1) {
    return absl::InvalidArgumentError("the key is not the certificate's");
  }
  return signer;
}

std::string Contents(const Buffer& buffer) {
  std::string text(BIO_ctrl_pending(buffer.get()), '\0');
  BIO_read(buffer.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

// It signs itself if there is no `issuer`.
absl::StatusOr<Identity> Issue(const std::string& name, const Extensions& extensions,
                               absl::Duration lifetime, const Signer* issuer) {
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate owned(X509_new());
  X509* certificate = owned.get();
  uint64_t serial = 0;
  RETURN_IF_ERROR(Check(
      key && owned && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof(serial)) == 1));
  X509* parent = issuer == nullptr ? certificate : issuer->certificate.get();
  const auto days = static_cast<int>(lifetime / absl::Hours(24));
  RETURN_IF_ERROR(
      Check(X509_set_version(certificate, X509_VERSION_3) == 1 &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1U) == 1 &&
            // Backdated, because the clock of a node that has just booted may be behind.
            X509_time_adj_ex(X509_getm_notBefore(certificate), -7, 0, nullptr) != nullptr &&
            X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) != nullptr &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                       reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                       0) == 1 &&
            X509_set_issuer_name(certificate, X509_get_subject_name(parent)) == 1 &&
            X509_set_pubkey(certificate, key.get()) == 1));
  X509V3_CTX context;
  X509V3_set_ctx(&context, parent, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, Deleter<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    RETURN_IF_ERROR(Check(extension && X509_add_ext(certificate, extension.get(), -1) == 1));
  }
  const Buffer certificate_pem(BIO_new(BIO_s_mem()));
  const Buffer key_pem(BIO_new(BIO_s_mem()));
  RETURN_IF_ERROR(Check(
      X509_sign(certificate, issuer == nullptr ? key.get() : issuer->key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_pem.get(), certificate) == 1 &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1));
  return Identity{.certificate = Contents(certificate_pem), .key = Contents(key_pem)};
}

absl::StatusOr<std::string> AlternativeName(const std::string& host) {
  std::array<char, sizeof(in6_addr)> address = {};
  if (inet_pton(AF_INET, host.c_str(), address.data()) == 1 ||
      inet_pton(AF_INET6, host.c_str(), address.data()) == 1) {
    return "IP:" + host;
  }
  RETURN_IF_ERROR(CheckName("host", absl::StripPrefix(host, "*.")));
  return "DNS:" + host;
}

}  // namespace

absl::StatusOr<Identity> MakeAuthority(absl::Duration lifetime) {
  return Issue("gpugate authority",
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign"},
                {NID_subject_key_identifier, "hash"}},
               lifetime, nullptr);
}

absl::StatusOr<Identity> Certify(const Identity& authority, const std::vector<std::string>& hosts,
                                 absl::Duration lifetime) {
  ASSIGN_OR_RETURN(const Signer issuer, Read(authority));
  Extensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, hosts.empty() ? "clientAuth" : "serverAuth"},
                           {NID_authority_key_identifier, "keyid"}};
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    ASSIGN_OR_RETURN(names.emplace_back(), AlternativeName(host));
  }
  if (!names.empty()) extensions.emplace_back(NID_subject_alt_name, absl::StrJoin(names, ","));
  return Issue(hosts.empty() ? "gpugate client" : "gpugate coordinator", extensions, lifetime,
               &issuer);
}

absl::Status CheckKeyPair(const std::string& certificate_file, const std::string& key_file) {
  Identity identity;
  ASSIGN_OR_RETURN(identity.certificate, ReadFile(certificate_file));
  ASSIGN_OR_RETURN(identity.key, ReadFile(key_file));
  return Read(identity).status();
}

absl::StatusOr<absl::Time> ReadExpiry(const std::string& certificate_file) {
  ASSIGN_OR_RETURN(const std::string pem, ReadFile(certificate_file));
  const Buffer chain(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  absl::Time earliest = absl::InfiniteFuture();
  while (const Certificate next{PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr)}) {
    std::tm end = {};
    RETURN_IF_ERROR(Check(ASN1_TIME_to_tm(X509_get0_notAfter(next.get()), &end) == 1));
    earliest = std::min(earliest, absl::FromTM(end, absl::UTCTimeZone()));
  }
  ERR_clear_error();  // To OpenSSL, the end of the file is one.
  if (earliest != absl::InfiniteFuture()) return earliest;
  return absl::InvalidArgumentError(certificate_file + " holds no certificate");
}

absl::StatusOr<std::string> MakeToken() {
  std::string bytes(32, '\0');
  RETURN_IF_ERROR(Check(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()),
                                   static_cast<int>(bytes.size())) == 1));
  return absl::BytesToHexString(bytes);
}

}  // namespace gpugate
