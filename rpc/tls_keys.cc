#include "rpc/tls_keys.h"

#include <openssl/pem.h>

#include <memory>

#include <ctime>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/status.h"

namespace jobtop {
namespace {

absl::StatusOr<std::string> ReadPem(const std::string& path, const char* key) {
  if (path.empty()) return absl::InvalidArgumentError(absl::StrCat("TLS needs the setting ", key));
  ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(path, key));
  return std::string(absl::StripPrefix(text, "\xef\xbb\xbf"));
}

template <typename T>
std::shared_ptr<T> ParsePem(const std::string& text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
                            void (*release)(T*)) {
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                    BIO_free);
  // Without this, OpenSSL would ask for a passphrase on the terminal.
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return {read(source.get(), nullptr, no_passphrase, nullptr), release};
}

}  // namespace

absl::StatusOr<TlsKeys> LoadTlsKeys(const Config::Tls& config) {
  TlsKeys keys;
  ASSIGN_OR_RETURN(keys.certificate, ReadPem(config.cert_file, "tls.cert_file"));
  ASSIGN_OR_RETURN(keys.key, ReadPem(config.key_file, "tls.key_file"));
  const std::shared_ptr<X509> certificate =
      ParsePem(keys.certificate, PEM_read_bio_X509, X509_free);
  const std::shared_ptr<EVP_PKEY> key = ParsePem(keys.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (certificate == nullptr)
    return absl::InvalidArgumentError("tls.cert_file holds no certificate in PEM format");
  if (key == nullptr)
    return absl::InvalidArgumentError(
        "tls.key_file holds no key in PEM format, or its key has a passphrase");
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return absl::InvalidArgumentError(
        "tls.key_file is not the key of the certificate in tls.cert_file");
  std::tm expiry{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry);
  keys.expiry_time = static_cast<double>(timegm(&expiry));
  if (config.client_ca_file.empty()) return keys;
  ASSIGN_OR_RETURN(keys.client_ca, ReadPem(config.client_ca_file, "tls.client_ca_file"));
  if (ParsePem(keys.client_ca, PEM_read_bio_X509, X509_free) == nullptr)
    return absl::InvalidArgumentError("tls.client_ca_file holds no certificate in PEM format");
  return keys;
}

}  // namespace jobtop
