#include "accounting/text_decoder.h"

#include <cstdint>

namespace jobtop {

TextDecoder::~TextDecoder() {
  if (ok()) iconv_close(state_);
}

bool TextDecoder::ok() const { return reinterpret_cast<intptr_t>(state_) != -1; }

absl::string_view TextDecoder::Decode(absl::string_view bytes) {
  waiting_.append(bytes.data(), bytes.size());
  text_.resize(3 * waiting_.size());
  char* in = waiting_.data();
  char* out = text_.data();
  size_t in_left = waiting_.size();
  size_t out_left = text_.size();
  // iconv returns early after it has left something out.
  for (size_t before = 0; in_left > 0 && in_left != before;) {
    before = in_left;
    iconv(state_, &in, &in_left, &out, &out_left);
  }
  waiting_.erase(0, waiting_.size() - in_left);
  return {text_.data(), text_.size() - out_left};
}

}  // namespace jobtop
