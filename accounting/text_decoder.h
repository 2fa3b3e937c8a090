#pragma once

#include <iconv.h>

#include <string>

#include "absl/strings/string_view.h"

namespace jobtop {

// Turns a stream of bytes in one encoding into UTF-8, with the C library's iconv.
class TextDecoder {
 public:
  // `encoding` is a name that iconv knows, such as "UTF-16".
  explicit TextDecoder(const char* encoding) : state_(iconv_open("UTF-8//IGNORE", encoding)) {}
  ~TextDecoder();
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;

  // False if the system lacks iconv's module for the encoding. Decode must not be called then.
  bool ok() const;

  // Returns the text of `bytes`, which is valid until the next call. A character that `bytes` holds
  // only the start of comes with the next call. Bytes that stand for no character are left out.
  absl::string_view Decode(absl::string_view bytes);

 private:
  iconv_t state_;
  std::string waiting_;
  std::string text_;
};

}  // namespace jobtop
