#include "rpc/own_certificate.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "absl/strings/str_cat.h"

namespace jobtop {
namespace {

std::shared_ptr<EVP_PKEY> NewEllipticKey() {
  const std::shared_ptr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_id(EVP_PKEY_EC, nullptr),
                                              EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (context != nullptr && EVP_PKEY_keygen_init(context.get()) > 0 &&
      EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context.get(), NID_X9_62_prime256v1) > 0) {
    EVP_PKEY_keygen(context.get(), &key);
  }
  return {key, EVP_PKEY_free};
}

bool SignOwnName(X509* certificate, EVP_PKEY* key) {
  const std::shared_ptr<X509_EXTENSION> host(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name,
                          absl::StrCat("DNS:", kCertificateName).c_str()),
      X509_EXTENSION_free);
  const std::shared_ptr<X509_NAME> name(X509_NAME_new(), X509_NAME_free);
  constexpr int kVersion3 = 2;
  // The dates cover all time, so that no clock can make a call fail. MUNGE sees to freshness.
  return host != nullptr && name != nullptr &&
         X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(kCertificateName), -1,
                                    -1, 0) == 1 &&
         X509_set_version(certificate, kVersion3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         X509_set_subject_name(certificate, name.get()) == 1 &&
         X509_set_issuer_name(certificate, name.get()) == 1 &&
         ASN1_TIME_set_string(X509_getm_notBefore(certificate), "700101000000Z") == 1 &&
         ASN1_TIME_set_string(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
         X509_add_ext(certificate, host.get(), -1) == 1 && X509_set_pubkey(certificate, key) == 1 &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

std::string TakeText(BIO* memory) {
  std::string text(BIO_ctrl_pending(memory), '\0');
  BIO_read(memory, text.data(), static_cast<int>(text.size()));
  return text;
}

absl::StatusOr<TlsKeys> NewCertificate() {
  const std::shared_ptr<EVP_PKEY> key = NewEllipticKey();
  const std::shared_ptr<X509> certificate(X509_new(), X509_free);
  const std::shared_ptr<BIO> certificate_pem(BIO_new(BIO_s_mem()), BIO_free);
  const std::shared_ptr<BIO> key_pem(BIO_new(BIO_s_mem()), BIO_free);
  if (key == nullptr || certificate == nullptr || certificate_pem == nullptr ||
      key_pem == nullptr || !SignOwnName(certificate.get(), key.get()) ||
      PEM_write_bio_X509(certificate_pem.get(), certificate.get()) != 1 ||
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) !=
          1) {
    return absl::FailedPreconditionError(
        "jobtopd cannot encrypt, because OpenSSL could not make a P-256 key and its certificate; "
        "tell the cluster's administrators");
  }
  return TlsKeys{.certificate = TakeText(certificate_pem.get()), .key = TakeText(key_pem.get())};
}

}  // namespace

const absl::StatusOr<TlsKeys>& OwnCertificate() {
  static const absl::StatusOr<TlsKeys> keys = NewCertificate();
  return keys;
}

}  // namespace jobtop
