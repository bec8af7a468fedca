// A library under cuDNN's name. A test makes versions of it by editing the text in the built file.

extern "C" const char* Speed() { return "speed 000"; }
