// CUB's DeviceScan as a peer, for bench/scan_peers.py. It is C++ because CUB is.
#include <cub/device/device_scan.cuh>

// With no `scratch`, sets `*bytes` to what it needs.
extern "C" int cub_cumsum(void *scratch, size_t *bytes, const float *x, float *out, int count,
                          cudaStream_t stream) {
    return cub::DeviceScan::InclusiveSum(scratch, *bytes, x, out, count, stream);
}
