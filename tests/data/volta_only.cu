// Built for sm_70 alone, to stand for a NCCL that was compiled for one architecture.

extern "C" __global__ void Nothing() {}

extern "C" const char* Banner() { return "NCCL version 2.18.5+cuda12.2"; }
