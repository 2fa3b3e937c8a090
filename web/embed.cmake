# Writes the bundle in the current folder as two C++ strings.
file(READ main.js script)
file(READ main.css style)
file(WRITE bundle.cc
  "extern \"C\" const char kJobtopPagesScript[] = R\"end_of_bundle(${script})end_of_bundle\";\n"
  "extern \"C\" const char kJobtopPagesStyle[] = R\"end_of_bundle(${style})end_of_bundle\";\n")
